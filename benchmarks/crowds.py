"""Made-up passers-by with known paths, and the boxes that a detector with the usual faults would give."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rpca_cli.core.records import Blob, FrameResult, Verdict
from rpca_cli.core.sequence.boxes import around, shared_area
from rpca_cli.core.sequence.lines import TIMED, Timing
from rpca_cli.frames import FrameRef
from rpca_cli.results.catalogue import Catalogue, Results, entering
from rpca_cli.results.catalogue.derive import derive, renumber

WIDTH, HEIGHT = 640, 360
LINE = 320, 0, 320, 360
START = datetime(2025, 6, 1, 8)


class Crowd(NamedTuple):
    """`arrivals` are a second. `faults` is the chance, in each frame, of a miss, a split and a false box."""

    rate: float = 15
    arrivals: float = 0.3
    faults: float = 0.05
    speed: float = 80
    has_post: bool = True


def walks(crowd: Crowd, seconds: float, seed: int) -> tuple[list[list[Blob]], dict[str, int]]:
    """Each frame's boxes, and the true crossings of `LINE`. One in five stops on the way."""
    rng, times = np.random.default_rng(seed), np.arange(0, seconds, 1 / crowd.rate)
    frames: list[list[tuple[float, ...]]] = [[] for _ in times]
    true = {"left": 0, "right": 0}
    for start in rng.uniform(0, seconds - 1.7 * WIDTH / crowd.speed - 5, round(crowd.arrivals * seconds)):
        foot, speed, way = rng.uniform(120, 350), crowd.speed * rng.uniform(0.7, 1.3), rng.choice(list(true))
        height, stop, rest = 30 + foot / 5, rng.uniform(100, 540), rng.uniform(1, 5) * (rng.random() < 0.2)
        moments = start + np.cumsum([0, (stop + 40) / speed, rest, (WIDTH + 40 - stop) / speed])
        true[way] += 1
        for at in np.flatnonzero((times > moments[0]) & (times < moments[-1])):
            x = np.interp(times[at], moments, [-40, stop, stop, WIDTH + 40])
            width = height * (0.4 + 0.08 * np.sin(x / 9))
            frames[at].append(
                ((x if way == "right" else WIDTH - x) - width / 2, foot - height, width, height)
            )
    return [list(_detected(boxes, crowd, rng)) for boxes in frames], true


def _detected(boxes: list[tuple[float, ...]], crowd: Crowd, rng: np.random.Generator) -> Iterator[Blob]:
    found: list[tuple[float, ...]] = []
    if rng.random() < crowd.faults:
        boxes = [*boxes, (rng.uniform(0, WIDTH), rng.uniform(0, HEIGHT), 12, 12)]
    for box in boxes:
        touching = [other for other in found if shared_area(box, other)]
        found = [*(other for other in found if other not in touching), tuple(around([box, *touching]))]
    for x, y, width, height in (box + rng.normal(0, 1, 4) for box in found if rng.random() > crowd.faults):
        layers = [(0, 0.45), (0.55, 1)] if rng.random() < crowd.faults else [(0, 1)]
        for start, end in [(0, 200), (230, WIDTH)] if crowd.has_post else [(0, WIDTH)]:
            left, right = round(max(x, start)), round(min(x + width, end))
            for top, bottom in layers if right - left > 4 else ():
                sides = right - left, max(round(height * (bottom - top)), 1)
                yield Blob(left, round(y + top * height), *sides, sides[0] * sides[1], 0.9, "person")


def enter_video(catalogue: Catalogue, frames: list[list[Blob]], rate: float, first: int = 0) -> None:
    """Enter the frames from `first` on, as those of one video. The caller is `writing`, and derives."""
    known = catalogue.value("SELECT id FROM files")
    (file,) = entering.put_files(catalogue, [entering.FileEntry(known, FrameRef("cam", "a.mp4"), "1-1")])
    entries = []
    for at, blobs in enumerate(frames[first:], first):
        time = START + timedelta(seconds=at / rate)
        verdict, shown = Verdict.OBJECTS if blobs else Verdict.EMPTY, time.isoformat(timespec="milliseconds")
        about = {"width": WIDTH, "height": HEIGHT, "timestamp": time.timestamp(), "offset": at / rate}
        row = FrameResult(
            f"a.mp4#{at}", f"a-{at}", shown, verdict, 0, 0.9 * bool(blobs), tuple(blobs), **about
        )
        entries.append(entering.FrameEntry(file, at, row))
    entering.put_frames(catalogue, entries)
    entering.time_files(catalogue, {file: Timing(TIMED, True, START.timestamp())})


def results_of(folder: Path, frames: list[list[Blob]], rate: float) -> Results:
    """The results of a video with these boxes. Nothing is written until their catalogue is stored."""
    catalogue = Catalogue.empty(folder)
    with catalogue.writing():
        enter_video(catalogue, frames, rate)
        derive(catalogue)
        renumber(catalogue)
        catalogue.notes.run = {"inputs": [], "model": None, "output": str(folder)}
    return Results(folder, catalogue)
