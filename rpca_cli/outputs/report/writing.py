"""What the single file and the site share: pages that hold every frame's facts, and need no server."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from markupsafe import Markup

from rpca_cli.core.errors import InputError
from rpca_cli.core.execution import Executor
from rpca_cli.core.records import Progress, Verdict
from rpca_cli.outputs.people import PeopleMode
from rpca_cli.outputs.report.camera import CameraReport, title_of
from rpca_cli.outputs.report.drawing import data_uri
from rpca_cli.outputs.report.frame_images import Sides, Status
from rpca_cli.outputs.report.glance import counts_of, glance_of
from rpca_cli.outputs.report.page import CameraCard, camera_body, survey_body
from rpca_cli.outputs.report.priority import by_priority
from rpca_cli.outputs.report.privacy import PathHider, omit_frames, withhold_names
from rpca_cli.outputs.report.table import packed, packed_table
from rpca_cli.outputs.survey.rates import census
from rpca_cli.results.catalogue import Results, labels, review_queries

Pictures = dict[int, dict[str, str]]
"""By a frame's id: its `status`, and the address of each layer that it has."""


class Workers(NamedTuple):
    """What draws the pictures, and how it tells of its progress and of trouble."""

    executor: Executor
    progress: Progress
    warn: Callable[[str], None]


@dataclass
class Contents:
    """What a report holds. `pictures` counts the frames of each `Status`, and `others` those kept unshown.

    `people` counts the pictures that may show a person, or would if they were not hidden or left out.
    """

    frames: int = 0
    events: int = 0
    size: int = 0
    others: int = 0
    people: int = 0
    pictures: Counter[str] = field(default_factory=Counter)


class Report:
    """A result folder, which may be a survey."""

    def __init__(self, results: Results, workers: Workers, people: PeopleMode) -> None:
        self.results, self.workers, self.people = results, workers, people
        self.title, self.contents = title_of(results), Contents()
        self._told, self._failed = PathHider(results.run, results.folder), dict(results.run.get("failed", {}))
        self.cameras = list(self._opened())
        if people != "show":
            withhold_names([camera.results for camera in self.cameras])
        # The rates come first, since the effort and the pauses depend on every frame.
        self.census = census(
            ((camera.prefix, camera.results) for camera in self.cameras), progress=workers.progress
        )
        for camera in self.cameras if people == "omit" else ():
            camera.omitted = omit_frames(camera.results, camera.images.with_people)

    def _opened(self) -> Iterator[CameraReport]:
        for name in self.results.cameras or [""]:
            try:
                results = self.results.camera(name) if name else self.results
                yield CameraReport(results, name, self.people, warn=self.workers.warn)
            except InputError as error:
                self._failed[name] = str(error)
                self.workers.warn(f"the report goes without the camera {name}: {error}")

    def index(self, cards: list[CameraCard], embedded: Sequence[Markup] = ()) -> Markup:
        failed = {name: self._told(reason) for name, reason in self._failed.items()}
        page = {"isLive": False, "glance": glance_of(self.census, self._told)}
        left_out = self.contents.pictures[Status.LEFT_OUT]
        people = {"rule": self.people, "pictures": self.contents.people}
        return survey_body(
            self.title, cards, failed, page, left_out=left_out, people=people, embedded=embedded
        )


class CameraPage:
    """`index` is the address of the survey's index, if there is one."""

    def __init__(
        self, report: Report, camera: CameraReport, index: str, table_room: float, with_figures: bool
    ) -> None:
        if camera.images.model is None and (path := camera.results.model):
            report.workers.warn(f"the report goes without the model, since {path} does not open")
        frames = list(review_queries.every_frame(camera.catalogue))
        self.camera, self.priority = camera, by_priority(frames)
        self._ranks = {id: rank for rank, id in enumerate(self.priority.events + self.priority.wanted)}
        self._has_model = camera.images.shown_model is not None
        self._contents, self._index = report.contents, index
        self._with_objects = [frame.id for frame in frames if frame.event]
        self._table = packed_table(camera, frames, table_room)
        self._backdrop = data_uri(camera.images.backdrop()) if with_figures else ""
        self._page = {
            "isLive": False,
            "kinds": labels.known_kinds(camera.catalogue),
            "counts": counts_of(camera, "DIR"),
            "model": camera.model_view(with_figures),
            "glance": glance_of(report.census, camera.told, camera.name),
        }

    def sides(self, id: int, largest: Sides, backgrounds: int) -> Sides:
        """A background costs several times the rest of a frame, so only the most wanted get one."""
        has_one = self._has_model and self._ranks.get(id, backgrounds) < backgrounds
        return largest if has_one else largest._replace(background=0)

    def body(self, pictures: Pictures, pack: bool = False) -> Markup:
        """`pack` compresses the pictures' addresses, which is of no use where they are data URIs."""
        return camera_body(
            self.camera,
            self._index,
            self._page,
            table=self._table,
            backdrop=self._backdrop,
            pictures=packed(pictures) if pack else pictures,
            people={"rule": self.camera.images.people, "pictures": self._with_people(pictures)},
            statuses=self._statuses(pictures),
            objects_left_out=sum(id not in pictures for id in self._with_objects),
        )

    def count(self, pictures: Pictures) -> None:
        counts = self.camera.catalogue.counts()
        self._contents.frames += counts.frames
        self._contents.events += counts.events
        self._contents.people += self._with_people(pictures)
        self._contents.pictures += self._statuses(pictures)

    def _with_people(self, pictures: Pictures) -> int:
        shown = (id for id, one in pictures.items() if "frame" in one)
        return len(self.camera.images.with_people.keys() & shown) + len(self.camera.omitted)

    def _statuses(self, pictures: Pictures) -> Counter[str]:
        counts, statuses = self.camera.catalogue.counts(), Counter(one["status"] for one in pictures.values())
        statuses[Status.LEFT_OUT] = counts.frames - counts.verdicts[Verdict.UNREADABLE] - len(pictures)
        statuses[Status.OMITTED] += len(self.camera.omitted)
        return statuses
