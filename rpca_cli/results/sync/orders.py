"""What a command asks of the driver, and what one run of `update` leaves for the next."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

from rpca_cli.core.records import Progress
from rpca_cli.core.sequence.freshness import Freshness
from rpca_cli.frames import FrameRef, InputOptions
from rpca_cli.models import Model
from rpca_cli.results.catalogue import Catalogue
from rpca_cli.results.catalogue.notes import Collecting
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
    """What one run is to do.

    `learn` is given frames and the main model, if there is one yet, and finds or learns their models.
    `shared` are the paths that workers must be able to see. `weights` gives frames' weights by `frame`.
    With an `upkeep` the models go on learning from each new frame. Without one, the input is judged anew.
    """

    reading: InputOptions
    judge: Judge
    rank: int | None
    event_gap: float | None
    collect: Collecting | None
    progress: Progress
    learn: Callable[[Sequence[FrameRef], Model | None], Learnt]
    shared: Sequence[str | Path] = ()
    weights: Callable[[Sequence[FrameRef]], Mapping[str, float] | None] = lambda refs: None
    upkeep: Upkeep | None = None


@dataclass
class State(Freshness):
    """What one run of `update` leaves for the next.

    `offered` counts the frames for --every, and `dtype` is the type of their pixels. `has_news` is set from
    a commit until its run has finished. `names_folders` is set once two input folders have had a path in
    common. `judged_by` stands for the settings under which the user was last told of outdated rows.
    """

    offered: int = 0
    dtype: str = ""
    has_news: bool = False
    names_folders: bool = False
    judged_by: str = ""

    @classmethod
    def stored_in(cls, catalogue: Catalogue) -> "State":
        stored = catalogue.notes.update
        return cls(**{one.name: stored[one.name] for one in fields(cls) if one.name in stored})

    def offer(self) -> int:
        """Count a frame. Returns how many came before it."""
        self.offered += 1
        return self.offered - 1
