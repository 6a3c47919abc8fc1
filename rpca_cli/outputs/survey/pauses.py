"""Stretches in which a camera could not see, as with snow on its lens. They are no effort."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

from rpca_cli.core.records import Verdict
from rpca_cli.outputs.survey.cameras import Camera
from rpca_cli.outputs.survey.deployments import Deployment
from rpca_cli.results.catalogue import StoredFrame, survey_queries

# Less than this may be a nose at the lens or a bank of fog. The frames of one burst or clip are one look.
_LEAST_LOOKS, _SHORTEST, _BETWEEN_LOOKS = 3, timedelta(hours=1), timedelta(minutes=2)


@dataclass(frozen=True)
class Pause:
    """`start` and `end` are true local times. `key` names one of its frames, by which it is overruled."""

    camera: str
    start: datetime
    end: datetime
    key: str
    is_overruled: bool


@dataclass
class _Blind:
    """Obstructed frames in a row. `before` and `after` are the times of the clear frames around them."""

    frame: StoredFrame
    before: datetime | None
    looks: list[datetime] = field(default_factory=list)
    after: datetime | None = None
    overruled: str = ""

    def period(self, deployment: Deployment, is_stated: bool) -> tuple[datetime, datetime]:
        """The pause reaches halfway to the clear frames, but at most half the spacing of its own frames.

        Where the camera never saw before or after, it reaches to that end of the deployment.
        """
        first, last = self.looks[0], self.looks[-1]
        spacing = (last - first) / (len(self.looks) - 1)
        start = min(deployment.period[0], first) if is_stated else first
        end = max(deployment.period[1], last) if deployment.end else last
        if self.before:
            start = first - min(first - self.before, spacing) / 2
        if self.after:
            end = last + min(self.after - last, spacing) / 2
        return start.replace(microsecond=0), end.replace(microsecond=0)


def pauses_of(camera: Camera) -> dict[Deployment, list[Pause]]:
    """In order of time."""
    catalogue, pauses = camera.results.catalogue, dict[Deployment, list[Pause]]()
    if not survey_queries.has_obstructed_frames(catalogue):
        return pauses
    for deployment, blind in _blind_stretches(camera):
        if len(blind.looks) >= _LEAST_LOOKS and blind.looks[-1] - blind.looks[0] >= _SHORTEST:
            period, key = blind.period(deployment, camera.is_stated), blind.overruled or blind.frame.key
            pause = Pause(camera.name, *period, key, bool(blind.overruled))
            pauses.setdefault(deployment, []).append(pause)
    return pauses


def is_clear(frame: StoredFrame) -> bool:
    """Whether it proves that the camera could see."""
    return frame.verdict in (Verdict.EMPTY, Verdict.OBJECTS) and not _is_obstructed(frame)


def _is_obstructed(frame: StoredFrame) -> bool:
    """People call a frame of snow empty, so only the label `occupied` says that the view was free."""
    return frame.model_verdict == Verdict.OBSTRUCTED and frame.label != "occupied"


def _blind_stretches(camera: Camera) -> list[tuple[Deployment, _Blind]]:
    overruled, stretches = survey_queries.overruled_pauses(camera.results.catalogue), []
    last_clear, current = dict[Deployment, datetime](), dict[Deployment, _Blind]()
    for frame in camera.results.frames("time"):
        if not (placed := camera.place(frame)):
            continue
        deployment, time = placed
        if _is_obstructed(frame):
            if deployment not in current:
                current[deployment] = _Blind(frame, last_clear.get(deployment), [time])
                stretches.append((deployment, current[deployment]))
            blind = current[deployment]
            blind.overruled = frame.key if frame.key in overruled else blind.overruled
            if time - blind.looks[-1] >= _BETWEEN_LOOKS:
                blind.looks.append(time)
        elif is_clear(frame):
            last_clear[deployment] = time
            if deployment in current:
                current.pop(deployment).after = time
    return stretches
