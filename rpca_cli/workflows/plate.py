"""`reconstruct --plate`: one picture of the scene without its passers-by."""

import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from rpca_cli.core import disk
from rpca_cli.core.errors import UsageError
from rpca_cli.core.execution import single_threaded
from rpca_cli.frames import FrameSet, frame_set, split_by_camera
from rpca_cli.frames.picture import white
from rpca_cli.frames.views import find_views, with_views
from rpca_cli.models.plate import make_plate
from rpca_cli.results.store import pictures
from rpca_cli.workflows.feedback import Feedback
from rpca_cli.workflows.job import Job
from rpca_cli.workflows.learn import WatchedFrames

_JPEG_QUALITY = 95
_ENCODERS = {
    ".png": pictures.encode_png,
    **dict.fromkeys((".tif", ".tiff"), pictures.encode_tiff),
    **dict.fromkeys(
        (".jpg", ".jpeg"), lambda one: pictures.encode_jpeg(pictures.viewable(one), _JPEG_QUALITY)
    ),
}
_MUCH_UNSEEN = 0.05


def write_plate(job: Job, feedback: Feedback) -> dict[str, Any]:
    started, suffix = time.perf_counter(), job.output.suffix.lower()
    if suffix not in _ENCODERS:
        raise UsageError(
            f"with --plate, -o names a picture; give a .png, .jpg or .tif file, not {job.output}"
        )
    disk.require_writable(job.output.parent)
    listed = job.open_frames(feedback=feedback)
    _require_room(job, listed)
    frames = _main_camera(job, listed, feedback)
    assert frames.reader.usual is not None
    dtype = frames.reader.usual.dtype
    if len(frames.shape) == 1:
        raise UsageError(f"--plate is for images, and {frames.refs[0].path} holds feature vectors")
    if dtype.kind == "f" and suffix == ".png":
        raise UsageError(f"the frames hold floats, which {job.output} cannot; name a .tif file")
    source = WatchedFrames(**vars(frames if job.reading.missing else frames.for_sampling()))
    with single_threaded():
        plate = make_plate(source, feedback.progress)
    source.name_skipped(feedback)
    pixels, unseen = plate.pixels, float(plate.unseen.mean())
    if dtype.kind == "u":
        pixels = np.rint(pixels, out=pixels).clip(0, white(dtype), out=pixels).astype(dtype)
    disk.write_atomically(job.output, _ENCODERS[suffix](pixels))
    if unseen >= _MUCH_UNSEEN:
        feedback.warn(
            f"{unseen:.0%} of the scene was never seen clear, and may show passers-by; add more frames"
        )
    return {
        "plate": job.output,
        "shape": list(frames.shape),
        "frames": len(frames),
        "sampled": plate.sampled,
        "used": plate.used,
        "never_seen": round(unseen, 4),
        "seconds": round(time.perf_counter() - started, 3),
    }


def _require_room(job: Job, frames: FrameSet) -> None:
    job.originals(frames).require_replaceable(job.output)
    # `-o *.jpg` makes the first frame the output, and so no input.
    folders = {ref.path.rpartition("/")[0] for ref in frames.refs if ref.index is None}
    if job.output.exists() and any(Path(folder or "/").samefile(job.output.parent) for folder in folders):
        raise UsageError(
            f"{job.output} lies among the frames and may be one; remove it, or choose another output"
        )


def _main_camera(job: Job, listed: FrameSet, feedback: Feedback) -> FrameSet:
    main, *others = split_by_camera(with_views(listed.refs, find_views(listed.refs, job.reading.channel)))
    for other in others:
        if other.layout:
            feedback.warn(
                f"the plate leaves out the frames of another camera or shape, such as {other.refs[0].frame}"
            )
        for ref in () if other.layout else other.refs:
            feedback.warn(f"{ref.frame}: {listed.reader.read(ref, (1, 1)).reason}")
    return replace(frame_set(main.refs, job.reading), jobs=listed.jobs)
