"""Filling in the templates: a camera's page, and the index of a survey."""

import re
from base64 import b64encode
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from markupsafe import Markup

from rpca_cli.outputs.report.camera import CameraReport
from rpca_cli.outputs.report.drawing import fitted
from rpca_cli.outputs.report.proposals import progress_of
from rpca_cli.results.catalogue.rows import Counts

SCRIPTS = Path(__file__).with_name("scripts")


class CameraCard(NamedTuple):
    """A camera in a survey's index. `cover` has its picture's `status`, and the address of each layer."""

    name: str
    key: str
    counts: Counts
    span: tuple[datetime, datetime] | None
    progress: Mapping[str, int]
    link: str
    cover: Mapping[str, str]

    @classmethod
    def of(cls, camera: CameraReport, link: str, cover: Mapping[str, str]) -> "CameraCard":
        return cls(
            camera.name,
            camera.key,
            camera.catalogue.counts(),
            camera.span(),
            progress_of(camera.catalogue),
            link,
            cover,
        )


def camera_body(camera: CameraReport, index: str, page: Mapping[str, Any], **parts: Any) -> Markup:
    """`index` is the address of the survey's index, if there is one, and `page` goes to scripts/page.js."""
    height, width = fitted(camera.images.shape, max(camera.images.shape))
    about = {"key": camera.key, "prefix": camera.prefix, "warnings": camera.warnings()}
    return _render(
        "camera.html",
        title=camera.title,
        index=index,
        counts=camera.catalogue.counts(),
        span=camera.span(),
        is_corrected=camera.clock.corrects,
        aspect=width / height,
        page={**about, **page},
        **parts,
    )


def survey_body(
    title: str,
    cards: Sequence[CameraCard],
    failed: Mapping[str, str],
    page: Mapping[str, Any],
    **parts: Any,
) -> Markup:
    """Among the `parts`, `embedded` has the bodies of the cameras' pages, where the survey is one file."""
    cameras = sorted(cards, key=lambda card: (-card.counts.with_objects, -card.counts.events, card.name))
    progress = {key: sum(card.progress[key] for card in cards) for key in ("events", "unnamed", "uncounted")}
    parts = {"left_out": 0, "people": None, "embedded": (), "failed": failed, "page": page, **parts}
    return _render("survey.html", title=title, cameras=cameras, progress=progress, **parts)


def whole_page(title: str, body: Markup, scripts: str | None = None) -> bytes:
    """`scripts` is the address of their folder. Without one, the page holds them."""
    page = _render("base.html", title=title, body=body, scripts=scripts or _inline_scripts())
    return page.encode(errors="backslashreplace")


@cache
def _inline_scripts() -> dict[str, str]:
    """An import map. A page opened from disk may import no file, and a data URI has no relative addresses."""

    def uri(path: Path) -> str:
        source = re.sub(rb'"\./(\w+\.js)"', rb'"rpca/\1"', path.read_bytes())
        return f"data:text/javascript;base64,{b64encode(source).decode()}"

    return {f"rpca/{path.name}": uri(path) for path in sorted(SCRIPTS.glob("*.js"))}


@cache
def _environment() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader([SCRIPTS.with_name(folder) for folder in ("templates", "styles")]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def _render(template: str, **parts: Any) -> Markup:
    """The result is markup, since whatever went into it was escaped."""
    return Markup(_environment().get_template(template).render(parts))
