"""Who may talk to the server: a browser on this machine that has the token, and no other site in it.

The token is the first part of every path. A cookie would also go to every other server on 127.0.0.1.
"""

from hmac import compare_digest

from flask import Flask, Response, abort, redirect, request
from werkzeug.wrappers import Response as BaseResponse

HOST = "127.0.0.1"
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; style-src 'unsafe-inline'; object-src 'none'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def guard(app: Flask, token: str) -> None:
    """Refuse every request that is not below `/TOKEN/`, and send `/?token=TOKEN` there."""

    @app.before_request
    def admit() -> BaseResponse | None:
        # The port is not checked, since an SSH tunnel may bring the server to another one.
        host = request.headers.get("Host", "")
        if host.partition(":")[0] not in (HOST, "localhost"):
            abort(403, f"This server answers only as {HOST}.")
        is_reading = request.method in ("GET", "HEAD")
        if request.headers.get("Origin", f"http://{host}" if is_reading else "") != f"http://{host}":
            abort(403, "This server answers only its own pages.")
        given = request.path.split("/")[1] or request.args.get("token", "")
        if not compare_digest(given.encode(errors="replace"), token.encode()):
            abort(403, "Open the whole address that `rpca review` printed. It changes at each start.")
        return redirect(f"/{token}/") if request.path == "/" else None

    @app.after_request
    def restrict(response: Response) -> Response:
        response.headers.update(_HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response
