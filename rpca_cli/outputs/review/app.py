"""The addresses that the review answers. A file is reached only through a frame's id in the catalogue."""

import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

from flask import Blueprint, Flask, Response, abort, g, request, send_file, send_from_directory
from werkzeug.exceptions import HTTPException

from rpca_cli.core.errors import InputError, RpcaError, UsageError
from rpca_cli.core.sequence.crossings import CountingLine
from rpca_cli.frames.formats import IMAGES, VIDEOS, suffix_of
from rpca_cli.frames.naming import as_text
from rpca_cli.outputs.counting import totals
from rpca_cli.outputs.report.camera import title_of
from rpca_cli.outputs.report.drawing import jpeg
from rpca_cli.outputs.report.frame_images import Sides
from rpca_cli.outputs.report.glance import counts_of, rows_of
from rpca_cli.outputs.report.page import SCRIPTS, CameraCard, camera_body, survey_body, whole_page
from rpca_cli.outputs.review.desk import Answer, Desk
from rpca_cli.outputs.review.door import guard
from rpca_cli.outputs.review.session import Review

_SIDES = {
    "small": Sides(560, 0),
    "large": Sides(1600, 0),
    "full": Sides(8192, 0),
    "background": Sides(1280, 1280),
}
_OUTLINE_SIDE = 1600
_LARGEST_REQUEST = 64 << 20
_ID = "<int(max=9007199254740991):id>"
_CACHED = {"Cache-Control": "private, max-age=3600"}


def create_app(review: Review, token: str) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = _LARGEST_REQUEST
    guard(app, token)
    home = f"/{token}/"
    cameras = _camera_routes(review, home)
    app.register_blueprint(cameras, url_prefix=f"{home}cameras/<int:camera>" if review.top.cameras else home)
    for failure in (RpcaError, HTTPException):
        app.register_error_handler(failure, _explained)

    @app.get(f"{home}scripts/<name>")
    def script(name: str) -> Response:
        # Windows may have another type for .js in its registry, and a module is then refused.
        return send_from_directory(SCRIPTS, name, mimetype="text/javascript")

    if review.top.cameras:
        app.get(home, endpoint="index")(lambda: _index(review, home))
        app.get(f"{home}glance", endpoint="glance")(lambda: review.glance())
        app.post(f"{home}pauses", endpoint="pauses")(lambda: _posted(review.overrule))
    return app


def _explained(error: Exception) -> Response:
    """The page takes 400 as final, and asks again after any other failure."""
    if isinstance(error, HTTPException):
        return Response(error.description, error.code, mimetype="text/plain")
    return Response(str(error), 400 if isinstance(error, UsageError) else 503, mimetype="text/plain")


def _posted(action: Callable[..., Answer | None], *first: Any) -> Answer:
    """Call it with the request's JSON as its further arguments."""
    try:
        return action(*first, **request.get_json()) or {}
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise UsageError("That is not a request of this page; reload it.") from error


def _index(review: Review, home: str) -> bytes:
    cards, failed = [], dict(review.top.run.get("failed", {}))
    for number, name in enumerate(review.names):
        try:
            review.desk(name).refresh()
        except InputError as error:
            failed[name] = str(error)
            continue
        camera = review.desk(name).camera
        row = camera.catalogue.frame(camera.cover() or 0)
        cover = {"status": "gone" if row else "unreadable"}
        if row and camera.results.locate(row):
            cover = {"status": "found", "frame": f"cameras/{number}/frames/{row.id}/small.jpg"}
        cards.append(CameraCard.of(camera, f"cameras/{number}/", cover))
    title = title_of(review.top)
    return whole_page(title, survey_body(title, cards, failed, {"isLive": True}), f"{home}scripts/")


def _camera_routes(review: Review, home: str) -> Blueprint:
    routes = Blueprint("camera", __name__)

    @routes.url_value_preprocessor
    def note_camera(endpoint: str | None, values: dict[str, Any] | None) -> None:
        g.camera = (values or {}).pop("camera", 0)

    def desk() -> Desk:
        return review.desk(review.names[g.camera]) if g.camera < len(review.names) else abort(404)

    @routes.get("/")
    def page() -> bytes:
        desk().refresh()
        camera, about = desk().camera, {"isLive": True, "state": review.state(desk())}
        body = camera_body(camera, camera.name and home, about, backdrop="backdrop.jpg")
        return whole_page(camera.title, body, f"{home}scripts/")

    @routes.get("/state")
    def state() -> Answer:
        return review.state(desk(), request.args.get("since", type=int))

    @routes.get("/crossings")
    def crossings() -> list[Answer]:
        found = totals(desk().camera.results, [CountingLine.parse(request.args["line"])])
        return rows_of(row for row in found if row.count)

    actions: dict[str, Callable[[], Answer]] = {
        "labels": lambda: _posted(review.save, desk()),
        "queue": lambda: _posted(desk().queue),
        "crops": lambda: _posted(desk().crops),
        "card": lambda: _posted(desk().card, review.learner.is_learning),
        "rename": lambda: _posted(review.rename),
        "pauses": lambda: _posted(review.overrule),
    }
    for name, action in actions.items():
        routes.post(f"/{name}", endpoint=name)(action)

    views: dict[str, Callable[[], Any]] = {
        "counts": lambda: counts_of(desk().camera, shlex.quote(as_text(str(desk().camera.results.folder)))),
        "table": lambda: desk().table(),
        "warnings": lambda: desk().camera.warnings(),
        "model": lambda: desk().camera.model_view(),
        "glance": lambda: review.glance(desk().camera.name),
    }
    for name, view in views.items():
        routes.get(f"/{name}", endpoint=name)(view)

    @routes.get("/backdrop.jpg")
    def backdrop() -> Response:
        return _picture(jpeg(desk().camera.images.backdrop()), "image/jpeg")

    @routes.get(f"/frames/{_ID}/around")
    def around(id: int) -> Answer:
        return desk().around(id)

    @routes.route(f"/frames/{_ID}/marks", methods=["GET", "POST"])
    def marks(id: int) -> Answer:
        if request.method == "POST":
            _posted(desk().mark, id)
            review.learner.nudge()
        return desk().marks(id)

    @routes.get(f"/frames/{_ID}/crop.jpg")
    def crop(id: int) -> Response:
        row = desk().catalogue.frame(id)
        image = desk().camera.images.crop(row) if row else None
        return _picture(None if image is None else jpeg(image), "image/jpeg")

    @routes.get(f"/frames/{_ID}/<any({', '.join(_SIDES)}):size>.jpg")
    def picture(id: int, size: str) -> Response:
        layers = desk().camera.images.layers(id, _SIDES[size], with_outline=False)
        image = layers.background if size == "background" else layers.frame
        return _picture(None if image is None else jpeg(image), "image/jpeg")

    @routes.get(f"/frames/{_ID}/outline.svg")
    def outline(id: int) -> Response:
        row = desk().catalogue.frame(id)
        return _picture(desk().camera.images.outline(row, _OUTLINE_SIDE) if row else None, "image/svg+xml")

    @routes.get(f"/frames/{_ID}/original")
    def original(id: int) -> Response:
        row = desk().catalogue.frame(id)
        ref = row and desk().camera.results.locate(row)
        if not ref or suffix_of(ref.path) not in IMAGES | VIDEOS:
            abort(404, "This frame's file is no longer on disk, or is neither a picture nor a video.")
        return send_file(Path(ref.path).absolute(), download_name=as_text(Path(ref.path).name), etag=False)

    return routes


def _picture(content: bytes | None, mimetype: str) -> Response:
    """A frame that is gone is no error: the page shows a note in its place."""
    return Response(content, mimetype=mimetype, headers=_CACHED) if content else Response(status=204)
