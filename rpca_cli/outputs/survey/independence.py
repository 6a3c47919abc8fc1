"""Independent records: one for each time that a kind came by a station, however many frames it gave."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta


@dataclass
class Record:
    """A frame with something in it, at its true local time, or such a frame and those that depend on it.

    `source` says who gave the `kind`: `label`, `learnt`, or `class` where that stands in for one.
    `count` is the most individuals that the user counted in a frame.
    """

    station: str
    camera: str
    file: str
    time: datetime
    kind: str
    source: str
    object_class: str = ""
    count: int | None = None
    event: int | None = None
    frames: int = 1
    since_last: timedelta = timedelta()


def independent(frames: Iterable[Record], interval: timedelta) -> Iterator[Record]:
    """Of a station's frames, in order of time, those `interval` or more after their kind's last record.

    This is camtrapR's `lastIndependentRecord`. Frames at one instant never give two records of a kind.
    """
    latest: dict[str, Record] = {}
    waiting: deque[Record] = deque()

    def is_over(record: Record, now: datetime) -> bool:
        return now - record.time >= interval and now > record.time

    for frame in frames:
        while waiting and is_over(waiting[0], frame.time):
            yield waiting.popleft()
        last = latest.get(frame.kind)
        if last is None or is_over(last, frame.time):
            frame.since_last = frame.time - last.time if last else timedelta()
            latest[frame.kind] = frame
            waiting.append(frame)
        else:
            last.frames += 1
            last.count = max(last.count or 0, frame.count or 0) or None
            if frame.source == "label":
                last.source = frame.source
    yield from waiting
