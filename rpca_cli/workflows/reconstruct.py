"""`reconstruct`: every frame rebuilt by the model, or corrected by what is rebuilt."""

import time
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rpca_cli.core import disk
from rpca_cli.core.errors import InputError
from rpca_cli.core.execution import Executor, open_executor
from rpca_cli.core.records import Criteria, Restoration
from rpca_cli.frames import Frame, FrameRef, FrameSet, calibration_of
from rpca_cli.models import Model
from rpca_cli.results import pipeline
from rpca_cli.results.catalogue import Results, sync_queries
from rpca_cli.results.eigenimages import require_room_for_eigenimages, write_eigenimages
from rpca_cli.results.store import pictures, reconstructions
from rpca_cli.results.store.documents import MODEL, RECONSTRUCTIONS, describe_run, encode_document
from rpca_cli.results.store.model_file import drop_successor, encode_model
from rpca_cli.results.store.names import with_writable_names
from rpca_cli.results.store.originals import Originals
from rpca_cli.results.store.ownership import RECONSTRUCT, Ownership
from rpca_cli.results.store.sequence_files import write_film, write_tiff_stack
from rpca_cli.results.store.staging import replacing_outputs, write_staged
from rpca_cli.results.stored_masks import StoredMasks
from rpca_cli.workflows.feedback import Feedback
from rpca_cli.workflows.job import Job
from rpca_cli.workflows.learn import fits, given_model, weights_of
from rpca_cli.workflows.parts import Part, learn_parts
from rpca_cli.workflows.rendering import ReconstructOptions, Renderer

# Frames wait here for their turn in a single file, so that workers neither hold nor send pixels.
_SPOOL = "spool"
_FILM_RATES = (5, 60)


def reconstruct(job: Job, options: ReconstructOptions, feedback: Feedback) -> dict[str, Any]:
    """Lock the output, list the frames, refuse any clash, and only then learn any model that is needed."""
    started = time.perf_counter()
    with open_executor(job.jobs, job.scheduler) as executor, job.holding_output():
        given = given_model(job)
        job = replace(job, reading=job.reading.for_model(given.meta)) if given else job
        frames = job.open_frames(given.shape if given else None, feedback)
        frames = replace(frames, refs=with_writable_names(frames.refs, job.output))
        originals, ownership = job.originals(frames), _ownership(job)
        _require_room(job, options, frames, originals, ownership)
        model, parts = _learn(job, options, frames, given, feedback)
        with replacing_outputs(
            job.output, RECONSTRUCT, originals, marker=RECONSTRUCTIONS, lasting=[MODEL], ownership=ownership
        ) as staged:
            executor.require_shared([*frames.roots, frames.refs[0].path, *job.map_paths(), staged])
            skipped = _Rebuilding(job, options, frames, staged, feedback).run(parts, executor)
            if job.eigenimages:
                write_eigenimages({"": model}, job.eigenimages, originals)
            if not given:
                disk.write(staged / MODEL, encode_model(model), sync=True)
            summary = {
                **describe_run(RECONSTRUCT, job.output, frames.roots, job.model or job.output / MODEL),
                "method": model.method,
                "rank": model.rank,
                "shape": list(model.shape),
                "settings": job.settings() | asdict(options),
                "frames": len(frames),
                "counts": {"reconstructed": len(frames) - len(skipped), "skipped": len(skipped)},
                "skipped": skipped,
                "seconds": round(time.perf_counter() - started, 3),
            }
            disk.write(staged / RECONSTRUCTIONS, encode_document(summary), sync=True)
        if not given:
            drop_successor(job.output / MODEL)
    return summary


def _ownership(job: Job) -> Ownership:
    """A new model may also replace the one that `detect-outliers` left in the folder."""
    is_ours = False
    if not job.model and (job.output / MODEL).exists():
        with suppress(InputError), Results.open(job.output) as results:
            is_ours = sync_queries.is_output(results.catalogue, MODEL)
    return Ownership(job.output, RECONSTRUCT, lambda name: is_ours and name == MODEL)


def _require_room(
    job: Job, options: ReconstructOptions, frames: FrameSet, originals: Originals, ownership: Ownership
) -> None:
    options.require_fit(frames)
    format = "npz" if len(frames.shape) == 1 else options.format
    suffixes = ["png", "tif"] if format == "png" else [format]
    each = (f"{reconstructions.FOLDER}/{ref.name}.{suffix}" for ref in frames.refs for suffix in suffixes)
    files = [options.single_file] if options.single_file else list(each)
    others = [RECONSTRUCTIONS] if job.model else [RECONSTRUCTIONS, MODEL]
    # The commit checks every file against the inputs; this catches the usual mistake.
    for name in (*others, files[0]):
        originals.require_replaceable(job.output / name)
    ownership.require_free([*files, *others])
    if job.eigenimages:
        require_room_for_eigenimages(job.eigenimages)


def _learn(
    job: Job, options: ReconstructOptions, frames: FrameSet, given: Model | None, feedback: Feedback
) -> tuple[Model, list[Part]]:
    """The main model, and each camera's frames with its model. A film or stack leaves out other aspects."""
    weights = weights_of(frames, None if given else job.frame_weights)
    names = (ref.frame for ref in frames.refs)
    by_frame = None if weights is None else dict(zip(names, weights.tolist(), strict=True))
    refs = frames.refs
    if options.single_file:
        refs = [ref if fits(ref, frames.shape) else ref._replace(origin=None) for ref in refs]
    parts = learn_parts(job, refs, given, by_frame, feedback)
    assert parts[0].model is not None
    place = {ref.name: at for at, ref in enumerate(refs)}
    return parts[0].model, sorted(parts, key=lambda part: place[part.refs[0].name])


class _Restored(NamedTuple):
    """What became of one frame: its staged `file`, or else the `fault` for which it has none."""

    fault: str = ""
    file: str = ""
    is_other_scene: bool = False
    has_gaps: bool = False


@dataclass
class _Rebuilding:
    """One pass over the frames, whose files go into `staged`."""

    job: Job
    options: ReconstructOptions
    frames: FrameSet
    staged: Path
    feedback: Feedback
    skipped: list[dict[str, str]] = field(default_factory=list)

    def run(self, parts: Sequence[Part], executor: Executor) -> list[dict[str, str]]:
        """Returns the frames that were skipped, each with its reason."""
        with closing(self._restored(parts, executor)) as results:
            files = self._reported((ref for part in parts for ref in part.refs), results)
            if self.options.single_file:
                self._join(files, self.staged / self.options.single_file)
            else:
                deque(files, maxlen=0)
        return self.skipped

    def _restored(self, parts: Sequence[Part], executor: Executor) -> Generator[_Restored, None, None]:
        frames, options, criteria = self.frames, self.options, Criteria(min_size=self.job.learning.min_size)
        # The frames of one file share their type and their levels.
        shared = Renderer.of(options, frames, self.feedback) if options.single_file else None
        stored = None
        if self.job.model and not (criteria.min_size or self.job.learning.rank):
            stored = StoredMasks.beside(self.job.model, self.job.reading)
        for part in parts:
            if part.model is None:
                yield from (
                    _Restored(part.why or frames.reader.read(ref, (1, 1)).reason) for ref in part.refs
                )
                continue
            members = replace(frames, refs=part.refs, reader=part.reader)
            keep = partial(_write, self.staged, shared or Renderer.of(options, members, self.feedback))
            read = partial(stored.read, part.reader) if stored else part.reader.read
            feed = pipeline.Feed(part.refs, read, part.model.shape)
            with pipeline.restore(part.model, feed, options.fill, criteria, keep, executor) as results:
                yield from results

    def _reported(self, refs: Iterable[FrameRef], results: Iterable[_Restored]) -> Iterator[str]:
        """Pass on the staged files, with progress and warnings."""
        feedback, total, said, other_scenes, has_gaps = self.feedback, len(self.frames), None, 0, False
        feedback.progress("reconstructing", 0, total)
        for done, (ref, result) in enumerate(zip(refs, results, strict=True), 1):
            # A clip of another shape gets one warning, not one for each of its frames.
            if result.fault and said != (ref.path, result.fault):
                feedback.warn(f"{ref.frame}: {result.fault}")
                said = ref.path, result.fault
            feedback.progress("reconstructing", done, total)
            other_scenes += result.is_other_scene
            has_gaps |= result.has_gaps
            if result.file:
                yield result.file
            else:
                self.skipped.append({"frame": ref.frame, "reason": result.fault})
        if self.job.model and other_scenes > total / 2:
            feedback.warn(
                f"most frames do not show the scene of {self.job.model}; leave out -m to learn theirs"
            )
        if self.options.fill == "missing" and not has_gaps:
            feedback.warn("no pixel is missing, so nothing was filled; mark the gaps with --missing")

    def _join(self, spooled: Iterator[str], path: Path) -> None:
        """Move the spooled frames into one file, each as soon as it is ready."""

        def taken(file: str) -> np.ndarray:
            with np.load(self.staged / file) as saved:
                pixels = saved["pixels"]
            disk.discard(self.staged / file)
            return pixels

        if (first := next(spooled, None)) is None:
            raise InputError(f"none of the frames could be rebuilt, so there is nothing for {path.name}")
        pixels = map(taken, chain([first], spooled))
        calibration = calibration_of(self.frames.refs, self.job.reading.channel)
        calibration = calibration._replace(interval=self.job.reading.interval or calibration.interval)
        if self.options.format == "mp4":
            # A video keeps its pace. Slower frames are a time-lapse.
            rate = 1 / (calibration.interval or np.inf)
            write_film(path, pixels, rate if _FILM_RATES[0] <= rate <= _FILM_RATES[1] else None)
        else:
            interval = calibration.interval and calibration.interval * self.job.reading.every
            write_tiff_stack(path, pixels, calibration._replace(interval=interval))
        disk.discard(self.staged / _SPOOL)


def _write(staged: Path, renderer: Renderer, frame: Frame, restoration: Restoration | None) -> _Restored:
    if restoration is None or frame.observation is None:
        return _Restored(frame.reason)
    options = renderer.options
    if options.format == "npz" or restoration.pixels.ndim == 1:
        file, content = reconstructions.arrays_file(frame, restoration, options.show)
    elif options.single_file:
        file = f"{_SPOOL}/{frame.ref.name}.npz"
        content = pictures.encode_npz({"pixels": renderer.pixels(frame, restoration)})
    else:
        encode = reconstructions.jpeg_file if options.format == "jpg" else reconstructions.lossless_file
        file, content = encode(frame, renderer.pixels(frame, restoration))
    write_staged(staged, file, content)
    has_gaps = frame.observation.missing is not None and bool(frame.observation.missing.any())
    return _Restored("", file, restoration.is_other_scene, has_gaps)
