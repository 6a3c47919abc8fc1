"""What a command asks of the driver, and what one run of `update` leaves for the next."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from datetime import timedelta
from pathlib import Path
from typing import Any, NamedTuple

from rpca_cli.core.records import Progress
from rpca_cli.core.sequence.freshness import Freshness
from rpca_cli.frames import FrameRef, InputOptions
from rpca_cli.models import Model
from rpca_cli.results.catalogue import Catalogue
from rpca_cli.results.sync.judge import Judge
from rpca_cli.results.sync.models import Part


class Learnt(NamedTuple):
    """The frames by their models, and the cameras that `find_views` told apart among them."""

    parts: list[Part]
    views: Mapping[str, str]


@dataclass(frozen=True)
class Upkeep:
    """How `update` keeps its `model` learning. `half_life` is a time, or a number of frames."""

    model: Path
    half_life: timedelta | float | None = None
    stale_after: timedelta | None = None
    reprocess: bool = False

    def settings(self) -> dict[str, str | float | None]:
        given = {"half_life": self.half_life, "stale_after": self.stale_after}
        return {
            name: f"{value.total_seconds():.15g}s" if isinstance(value, timedelta) else value
            for name, value in given.items()
        }


@dataclass(frozen=True)
class Orders:
    """`learn` gives some frames their models, beside the main one if there is one already.

    `notes` are stored with each commit. `shared` are the paths that workers must see. `weights` gives some
    frames' weights by `frame`. Without `upkeep`, the models stay as they were learnt.
    """

    reading: InputOptions
    judge: Judge
    rank: int | None
    notes: Mapping[str, Any]
    progress: Progress
    learn: Callable[[Sequence[FrameRef], Model | None], Learnt]
    shared: Sequence[str | Path] = ()
    weights: Callable[[Sequence[FrameRef]], Mapping[str, float] | None] = lambda refs: None
    upkeep: Upkeep | None = None


@dataclass
class State(Freshness):
    """With the frames `offered` to --every so far, and the type of their pixels.

    It `has_news` until a run finishes. `names_folders` once two input folders have had a path in common.
    `judged_by` is that of the last run, which has said whether any rows are out of date.
    """

    offered: int = 0
    dtype: str = ""
    has_news: bool = False
    names_folders: bool = False
    judged_by: str = ""

    @classmethod
    def stored_in(cls, catalogue: Catalogue) -> "State":
        stored = catalogue.note("update", {})
        return cls(**{one.name: stored[one.name] for one in fields(cls) if one.name in stored})

    def offer(self) -> int:
        """Count a frame. Returns how many came before it."""
        self.offered += 1
        return self.offered - 1
