"""Result folders whose verdicts, boxes and masks are known, for testing what reads them."""

import re
from dataclasses import replace
from datetime import datetime
from itertools import zip_longest

import numpy as np

from rpca_cli.core.records import Blob, Verdict
from rpca_cli.core.sequence.lines import Timing
from rpca_cli.frames import FrameRef
from rpca_cli.results.catalogue import Results, entering
from rpca_cli.results.sync.publish import publish, write_run
from rpca_cli.results.sync.session import syncing
from rpca_cli.tables.writing import encode_rows
from sample_data.generate import save_image
from tests.running import QUICK, copy_frames, rpca

SCORES = (0.1, 0.6, 0.7, 0.2, 0.9, 0.0, 0.05, 0.8, 0.3, 0.0)
"""Over 0.5 is `objects`, so the events, best first, are rows 4, 7 and 1 to 2."""


def judged_folder(captures, tmp_path):
    """results/ for ten frames in cam/, with the verdicts of SCORES."""
    folder = tmp_path / "results"
    rpca("detect-outliers", copy_frames(captures, tmp_path / "cam", len(SCORES)), "-o", folder, *QUICK)
    set_scores(folder, SCORES)
    return folder


def set_scores(folder, scores):
    """Row i gets a square of 20 pixels at (5i, 20) if its score is over 0.5, and no object otherwise."""
    frames = []
    for row, (frame, score) in enumerate(zip(frames_of(folder), scores, strict=True)):
        mask = np.zeros((frame.height, frame.width), bool)
        mask[20:40, 5 * row : 5 * row + 20] = score > 0.5
        save_image(folder / f"masks/{frame.name}.png", mask)
        blobs = (Blob(5 * row, 20, 20, 20, 400, score),) if mask.any() else ()
        verdict = Verdict.OBJECTS if blobs else Verdict.EMPTY
        changes = {"score": score, "blobs": blobs, "near_misses": (), "outlier_fraction": mask.mean()}
        frames.append(replace(frame, verdict=verdict, **changes))
    rewrite_tables(folder, frames)


def frames_of(folder):
    return list(Results.open(folder).frames())


def rewrite_tables(folder, frames):
    """Give the folder's rows these judgements, in order."""
    with syncing(folder, print) as sync:
        stored = list(sync.catalogue.frames())
        with sync.commit(None):
            masks = sync.catalogue.select("SELECT * FROM outputs")
            for row, changed in zip_longest(stored, frames):
                if changed is None:
                    entering.drop_file(sync.catalogue, row.file_id)
                else:
                    enter(sync.catalogue, changed, row and row.root, row and row.file_id)
            sync.catalogue.execute_many("REPLACE INTO outputs VALUES (?, ?, ?)", masks)
            sync.catalogue.execute(
                "DELETE FROM events WHERE id NOT IN (SELECT event FROM frames WHERE event)"
            )
        publish(sync.results, print, writes_run=True)


def enter(catalogue, row, root=None, file=None):
    """Enter a row, timed by its `time`. The caller is `writing`, and derives."""
    path, _, index = row.frame.rpartition("#") if re.search(r"#\d+$", row.frame) else (row.frame, "", "")
    path, index = ("", path) if path.isdecimal() else (path, index)
    root, content = root or getattr(row, "root", ""), row.content or f"?{row.name}"
    if index and not file:
        file = catalogue.value("SELECT id FROM files WHERE path = ?", path.encode())
    (file,) = entering.put_files(catalogue, [entering.FileEntry(file, FrameRef(root, path), content)])
    seconds = datetime.fromisoformat(row.time).timestamp() if row.time else 0.0
    entering.put_frames(
        catalogue, [entering.FrameEntry(file, int(index) if index else None, replace(row, timestamp=seconds))]
    )
    line = (
        ""
        if row.verdict == Verdict.UNREADABLE
        else "copied"
        if row.time_source in ("modified", "order")
        else "timed"
    )
    entering.time_files(catalogue, {file: Timing(line, line == "timed", seconds - (row.offset or 0))})


def change_rows(folder, changes):
    """`changes` has the new fields of some rows."""
    rewrite_tables(
        folder, [replace(own, **changes.get(row, {})) for row, own in enumerate(frames_of(folder))]
    )


def change_run(folder, **changes):
    with Results.open(folder, live=True) as results:
        write_run(results, results.run | changes)


def survey_folder(captures, tmp_path, scores):
    """results/ for the cameras in survey/. `scores` has each one's by its name; a camera `broken` fails."""
    for camera, own in scores.items():
        copy_frames(captures, tmp_path / "survey" / camera, len(own))
    (tmp_path / "survey/broken").mkdir()
    (tmp_path / "survey/broken/a.jpg").write_text("not a picture")
    rpca("detect-outliers", tmp_path / "survey", "--per-camera", "-o", tmp_path / "results", *QUICK)
    for camera, own in scores.items():
        set_scores(tmp_path / "results" / camera, own)
    return tmp_path / "results"


def write_video(path, frames, rate=5):
    import av

    path.parent.mkdir(exist_ok=True)
    with av.open(path, "w") as container:
        stream = container.add_stream("ffv1", rate=rate, width=80, height=60, pix_fmt="bgr0")
        for frame in [*(av.VideoFrame.from_ndarray(pixels, "rgb24") for pixels in frames), None]:
            container.mux(stream.encode(frame))
    return path


def write_labels(path, labels):
    path.write_bytes(encode_rows([("frame", "label"), *labels.items()]))
    return path
