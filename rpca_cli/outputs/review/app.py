"""The addresses that the review answers. A file is reached only through a frame's id in the catalogue."""

import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from flask import Blueprint, Flask, Response, abort, g, request, send_file, send_from_directory

from rpca_cli.core.errors import InputError, RpcaError, UsageError
from rpca_cli.frames.formats import IMAGES, VIDEOS, suffix_of
from rpca_cli.frames.naming import as_text
from rpca_cli.outputs.report.camera import title_of
from rpca_cli.outputs.report.drawing import jpeg
from rpca_cli.outputs.report.frame_images import Sides
from rpca_cli.outputs.report.glance import glance_of
from rpca_cli.outputs.report.page import SCRIPTS, CameraCard, camera_body, survey_body, whole_page
from rpca_cli.outputs.review.desk import Answer, Desk
from rpca_cli.outputs.review.door import guard
from rpca_cli.outputs.review.learner import BackgroundTeaching
from rpca_cli.outputs.survey import census
from rpca_cli.results.catalogue import Results, review_queries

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


class Review:
    """A result folder under review. A survey's cameras are opened when first asked for."""

    def __init__(self, top: Results, learner: BackgroundTeaching) -> None:
        self.top, self.learner, self.names = top, learner, top.cameras or [""]
        self._desks: dict[str, Desk] = {}
        self._opening = threading.Lock()

    def desk(self, name: str) -> Desk:
        with self._opening:
            if name not in self._desks:
                self._desks[name] = Desk(self.top.camera(name) if name else self.top, name)
                if not review_queries.is_published(self._desks[name].catalogue):
                    self.learner.nudge()
            return self._desks[name]

    def state(self, desk: Desk, since: int | None = None) -> Answer:
        """A round of learning also makes a new `version`: it numbers the events and makes the copies."""
        learnt, rounds = (
            {"isLearning": self.learner.is_learning, "account": self.learner.account},
            self.learner.rounds,
        )
        state = desk.state(since)
        return state | learnt | {"version": f"{state['version']}.{rounds}", "kinds": self.kinds(desk)}

    def kinds(self, desk: Desk) -> list[str]:
        """A camera's kinds, then those of the survey's other cameras that have been opened."""
        desks = [desk, *(other for other in list(self._desks.values()) if other is not desk)]
        return list(dict.fromkeys(kind for one in desks for kind in one.kinds()))


def create_app(review: Review, token: str) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = _LARGEST_REQUEST
    guard(app, token)
    home = f"/{token}/"
    cameras = _camera_routes(review, home)
    app.register_blueprint(cameras, url_prefix=f"{home}cameras/<int:camera>" if review.top.cameras else home)
    app.register_error_handler(RpcaError, _explained)

    @app.get(f"{home}scripts/<name>")
    def script(name: str) -> Response:
        # Windows may have another type for .js in its registry, and a module is then refused.
        return send_from_directory(SCRIPTS, name, mimetype="text/javascript")

    if review.top.cameras:
        app.get(home, endpoint="index")(lambda: _index(review, home))
        app.get(f"{home}glance", endpoint="glance")(lambda: _glance(review, ""))
    return app


def _explained(error: Exception) -> Response:
    """The page takes 400 as final, and asks again after any other failure."""
    return Response(str(error), 400 if isinstance(error, UsageError) else 503, mimetype="text/plain")


def _index(review: Review, home: str) -> bytes:
    cards, failed = [], dict(review.top.run.get("failed", {}))
    for number, name in enumerate(review.names):
        try:
            review.desk(name).refresh()
        except InputError as error:
            failed[name] = str(error)
            continue
        camera = review.desk(name).camera
        row = camera.catalogue.frame(review_queries.cover_frame(camera.catalogue) or 0)
        cover = {"status": "gone" if row else "unreadable"}
        if row and camera.results.locate(row):
            cover = {"status": "found", "frame": f"cameras/{number}/frames/{row.id}/small.jpg"}
        cards.append(CameraCard.of(camera, f"cameras/{number}/", cover))
    title = title_of(review.top)
    return whole_page(title, survey_body(title, cards, failed, {"isLive": True}), f"{home}scripts/")


def _glance(review: Review, camera: str) -> Answer:
    cameras = []
    for name in [camera] if camera else review.names:
        with suppress(InputError):  # The index names it.
            cameras.append(review.desk(name).camera)
    return glance_of(census((one.prefix, one.results) for one in cameras), str)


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

    @routes.post("/labels")
    def save() -> Answer:
        try:
            saved = desk().save(request.get_json()["changes"])
        except (KeyError, TypeError, AttributeError, OverflowError):
            raise UsageError("That is not a list of labels.") from None
        review.learner.nudge()
        return saved | {"state": review.state(desk())}

    @routes.route("/sample", methods=["GET", "POST"])
    def sample() -> Answer:
        if "relist" in request.args:
            desk().refresh()
        if request.method == "POST":
            desk().draw(anew=request.get_json() == {"isAnew": True})
        return desk().sample()

    views: dict[str, Callable[[], Any]] = {
        "queue": lambda: desk().queue(),
        "table": lambda: desk().table(),
        "copies": lambda: (
            {"isLearning": review.learner.is_learning} | desk().copies("restart" in request.args)
        ),
        "warnings": lambda: desk().camera.warnings(),
        "model": lambda: desk().camera.model_view(),
        "glance": lambda: _glance(review, desk().camera.name),
    }
    for name, view in views.items():
        routes.get(f"/{name}", endpoint=name)(view)

    @routes.get("/backdrop.jpg")
    def backdrop() -> Response:
        return _picture(jpeg(desk().camera.images.backdrop()), "image/jpeg")

    @routes.get(f"/frames/{_ID}/around")
    def around(id: int) -> Answer:
        return desk().around(id)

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
