"""One camera's results as its page tells of them."""

import hashlib
from collections.abc import Callable
from datetime import datetime
from typing import Any

from rpca_cli.models import Model, axis_images
from rpca_cli.outputs.people import PeopleMode
from rpca_cli.outputs.report.drawing import data_uri, drawn_at, fitted
from rpca_cli.outputs.report.frame_images import FrameImages
from rpca_cli.outputs.report.priority import appeals
from rpca_cli.outputs.report.privacy import PathHider, last_part
from rpca_cli.outputs.survey.cameras import Camera
from rpca_cli.results.catalogue import Results, StoredFrame, review_queries
from rpca_cli.results.catalogue.review_queries import ShownFrame
from rpca_cli.results.eigenimages import axis_picture, mean_picture

_SETTINGS = ("sensitivity", "channel", "min_size", "event_gap", "half_life", "roi", "ignore", "scale")
_MOST_EIGENIMAGES = 11
_MOST_SHARES = 64
_FIGURE_SIDE = 320


class CameraReport:
    """`name` is blank outside a survey. `told` makes a text fit for the page's readers.

    `omitted` has the frames that `--people omit` took out of the results.
    """

    def __init__(
        self,
        results: Results,
        name: str = "",
        people: PeopleMode = "show",
        is_passed_on: bool = True,
        warn: Callable[[str], None] = lambda warning: None,
    ) -> None:
        self.results = results
        self.name, self.prefix, self.title = name, name and f"{name}/", name or title_of(results)
        self.catalogue, self.images = self.results.catalogue, FrameImages(self.results, people, warn)
        self.clock = Camera("", self.results).clock
        self.told: Callable[[str], str] = PathHider(self.results.run, results.folder) if is_passed_on else str
        self.omitted: list[StoredFrame] = []
        self.key = digest(str(self.results.folder.resolve()))

    def time_of(self, frame: ShownFrame) -> datetime | None:
        """The true local time of its capture."""
        return self.clock.true_time(frame.time, frame.frame) if frame.is_timed else None

    def span(self) -> tuple[datetime, datetime] | None:
        times = [time for frame in review_queries.timed_ends(self.catalogue) if (time := self.time_of(frame))]
        return (min(times), max(times)) if times else None

    def cover(self) -> int | None:
        """The id of the frame that stands for the camera: the most appealing, or else the last."""
        appeal = appeals(review_queries.every_best_frame(self.catalogue))
        ids = list(appeal) or review_queries.every_id(self.catalogue)[-1:]
        return max(ids, key=lambda id: (not self.images.to_hide(id), appeal.get(id)), default=None)

    def warnings(self) -> list[str]:
        return [self.told(warning) for warning in self.results.warnings]

    def model_view(self, with_figures: bool = True) -> dict[str, Any]:
        """What scripts/model.js shows."""
        settings, model = self.results.run.get("settings", {}), self.images.model
        facts = [
            (key.replace("_", "-"), "; ".join(map(last_part, value if isinstance(value, list) else [value])))
            for key in _SETTINGS
            if (value := settings.get(key)) not in (None, [])
        ]
        if model is None:
            return {"facts": facts, "note": "The model could not be read, so frames have no background."}
        size = " × ".join(map(str, model.shape[:2][::-1]))
        facts = [("method", model.method), ("rank", str(model.rank)), ("frame size", size), *facts]
        if model.meta.get("converged") is False:
            facts.append(("converged", "no"))
        if not self.images.shown_model:
            return {
                "facts": facts,
                "note": "The model's pictures and the backgrounds may show people, and were left out.",
            }
        if not with_figures:
            return {"facts": facts, "note": "The model's pictures were left out, to keep this file small."}
        note = (
            "A frame's background is the mean plus a mix of the eigenimages, the ways in which the scene "
            "varies. They should show light and shade. An object in one is being learnt as background."
        )
        return {"facts": facts, "note": note, **_figures(model)}


def _figures(model: Model) -> dict[str, Any]:
    size, eigenvalues = fitted(model.shape, _FIGURE_SIDE), model.eigenvalues.astype(float)
    axes = axis_images(model)[:_MOST_EIGENIMAGES]
    return {
        "mean": data_uri(drawn_at(mean_picture(model), size)),
        "eigenimages": [data_uri(drawn_at(axis_picture(axis), size)) for axis in axes],
        "shares": (eigenvalues[:_MOST_SHARES] / (eigenvalues.sum() or 1)).tolist(),
    }


def title_of(results: Results) -> str:
    """The input's name and no more, since the folder above it may bear a person's."""
    first, *others = results.run["inputs"] or [results.folder.resolve()]
    return f"{last_part(first)} and {len(others)} more" if others else last_part(first)


def digest(facts: object) -> str:
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:16]
