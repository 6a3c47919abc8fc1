"""`detect-outliers` for one camera: judge the whole input anew, and commit it all at once."""

import errno
import hashlib
import json
import time
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, field, replace
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple

from rpca_cli import pipeline
from rpca_cli.catalogue import Results, entering
from rpca_cli.catalogue import sync_queries as queries
from rpca_cli.errors import RpcaError
from rpca_cli.execution import Executor, open_executor
from rpca_cli.frames import FrameSet, InputFile, list_files
from rpca_cli.frames.views import find_views, with_views
from rpca_cli.labels.lessons import learn_lesson
from rpca_cli.model import Model
from rpca_cli.records import DEFAULT_SENSITIVITY, Verdict
from rpca_cli.sequence.ordered import OrderedStage
from rpca_cli.store import disk
from rpca_cli.store.documents import FORMAT_VERSION, MODEL
from rpca_cli.store.eigenimages import require_room_for_eigenimages, write_eigenimages
from rpca_cli.store.frame_files import MaskOutput
from rpca_cli.store.model_file import drop_successor, encode_model
from rpca_cli.store.names import with_writable_names
from rpca_cli.store.ownership import DETECT, RESULT_FILES, claim_model
from rpca_cli.store.results import describe_run
from rpca_cli.sync.alerts import News
from rpca_cli.sync.judge import Journal, Judge, Judged, unjudged
from rpca_cli.sync.rerun import Rerun
from rpca_cli.sync.scan import stamped
from rpca_cli.sync.session import Entry, Sync, syncing
from rpca_cli.workflows.collect import check_collect_folder, mark_collect_folder
from rpca_cli.workflows.feedback import Feedback
from rpca_cli.workflows.job import Job
from rpca_cli.workflows.learn import given_model, weights_of
from rpca_cli.workflows.parts import Part, learn_parts

# One camera is not re-aimed this often.
_MOST_MOVES, _MOST_SHARE_OF_MOVES = 5, 0.1


@dataclass(frozen=True)
class DetectOptions:
    """`event_gap` is in seconds; without it, it follows from the frames' times.

    `alert_for` holds the classes and kinds that alert. With `pictures`, the summary's events each have one.
    """

    sensitivity: float = DEFAULT_SENSITIVITY
    output: MaskOutput = field(default_factory=MaskOutput)
    event_gap: float | None = None
    collect_events: bool = False
    alert_for: Sequence[str] = ()
    pictures: bool = False
    replaces: bool = False

    def settings(self, job: Job) -> dict[str, Any]:
        events = {
            "event_gap": self.event_gap and f"{self.event_gap:.15g}s",
            "collect_events": self.collect_events,
        }
        return {
            **job.settings(),
            "sensitivity": self.sensitivity,
            **asdict(self.output),
            **events,
            "collect": job.collect,
        }

    def notes(self, job: Job, holds: bool = False) -> dict[str, Any]:
        """What the catalogue keeps of these, so that a later label is followed in the same way."""
        collect = {"folder": job.collect, "events": self.collect_events, "channel": job.reading.channel}
        return {
            "event_gap": self.event_gap,
            "collect": job.collect and collect | {"holds": holds and self.collect_events},
        }


class Learnt(NamedTuple):
    parts: list[Part]
    views: Mapping[str, str]


def detect_outliers(job: Job, options: DetectOptions, feedback: Feedback) -> dict[str, Any]:
    """Returns what run.json says, with the `alerts`."""
    started = time.perf_counter()
    with open_executor(job.jobs, job.scheduler) as executor, opening(job, feedback) as (sync, feedback):
        model = given_model(job)
        job = replace(job, reading=job.reading.for_model(model.meta)) if model else job
        frames, key = job.open_frames(model.shape if model else None, feedback), fingerprint(job, options)
        pipeline.get_ready(executor, model.method if model else job.learning.method, frames)
        batch = Batch(sync, job, options, frames, feedback)
        weights = weights_of(frames, None if model else job.frame_weights)
        news = batch.run(learn(job, frames, model, weights, feedback, key), key, executor, started)
        return {**sync.catalogue.note("run"), "alerts": news.alerts(), "alerting_frames": news.alerting}


@contextmanager
def opening(job: Job, feedback: Feedback) -> Iterator[tuple[Sync, Feedback]]:
    with job.holding_output(), syncing(job.output, feedback.warn) as sync:
        yield sync, replace(feedback, warn=sync.warn)


def learn(
    job: Job, frames: FrameSet, model: Model | None, weights: Any, feedback: Feedback, key: str
) -> Learnt:
    """It opens no catalogue, so a worker can do it. weights: (frames,), or None."""
    views = {} if model else find_views(frames.refs, job.reading.channel)
    by_frame = (
        None if weights is None else dict(zip((ref.frame for ref in frames.refs), weights, strict=True))
    )
    staged = Sync.staged_at(job.output, key)
    return Learnt(learn_parts(job, with_views(frames.refs, views), model, by_frame, feedback, staged), views)


def fingerprint(job: Job, options: DetectOptions, *more: object) -> str:
    """Changes with the settings, the version, and the name, size or time of any file that is read."""
    from importlib.metadata import version

    settings = [version("rpca-cli"), FORMAT_VERSION, options.settings(job), job.eigenimages, *more]
    others = (InputFile(str(path.absolute().parent), path.name) for path in job.side_files())
    files = filter(None, map(stamped, chain(list_files(job.inputs, job.reading, job.written), others)))
    return hashlib.sha256(
        json.dumps([settings, sorted(one.stamp for one in files)], default=str).encode()
    ).hexdigest()[:24]


def news_of(results: Results, options: DetectOptions) -> News:
    """Of the frames that the last batch judged."""
    places = results.catalogue.note("batch", [])
    rows = (row for span in places for row in queries.frames_with_objects(results.catalogue, *span))
    return News(results, rows, options.alert_for, options.pictures)


class Batch:
    """Making one scans the input and refuses any clash, so that this is done before anything is learnt."""

    def __init__(
        self, sync: Sync, job: Job, options: DetectOptions, frames: FrameSet, told: Feedback
    ) -> None:
        self._sync, self._job, self._options = sync, job, options
        self._frames, self._feedback, self._originals = frames, told, job.originals(frames)
        sync.require_one_camera()
        self._rerun = Rerun(sync.catalogue, frames.refs, options.replaces)
        refs = with_writable_names(frames.refs, job.output, self._rerun.kept_names)
        self._names = {(ref.path, ref.index): ref.name for ref in refs}
        planned = [*RESULT_FILES, *([] if job.model else [MODEL])]
        planned += [file for ref in refs for file in options.output.possible_files(ref.name, frames.shape)]
        for name in (name for name in queries.outputs(sync.catalogue) if name != MODEL):
            self._originals.require_replaceable(job.output / name)
        sync.require_free(planned)
        check_collect_folder(job, frames.roots)
        if job.eigenimages:
            require_room_for_eigenimages(job.eigenimages)

    def run(self, learnt: Learnt, key: str, executor: Executor, started: float) -> News:
        sync, job, options, parts = self._sync, self._job, self._options, learnt.parts
        main, models = parts[0].model, {part.file: part.model for part in parts if part.file and part.model}
        assert main is not None
        for part in parts:
            part.refs = [ref._replace(name=self._names[ref.path, ref.index]) for ref in part.refs]
        judge = Judge(staged := sync.stage(key), options.output, options.sensitivity, job.learning.min_size)
        # The names are part of the rows, and may differ if another run came in between.
        journal = Journal(staged / hashlib.sha256(ascii(self._names).encode()).hexdigest()[:16])
        with self._keeping_progress(staged):
            sync.require_free(models)
            executor.require_shared([*self._frames.roots, parts[0].refs[0].path, *job.map_paths(), staged])
            for file in (file for file in models if not (staged / file).exists()):
                disk.write_atomically(staged / file, encode_model(models[file]))
            shows_cameras = self._judge(parts, judge, journal, executor)
            if job.eigenimages:
                write_eigenimages({"": main}, job.eigenimages, self._originals)
            mark_collect_folder(job, self._frames.roots)
            run = describe_run(DETECT, job.output, self._frames.roots, job.model or job.output / MODEL)
            run.update(method=main.method, rank=main.rank, shape=main.shape, settings=options.settings(job))
            run.update(judged=len(self._frames), seconds=round(time.perf_counter() - started, 3))
            notes = dict(options.notes(job), run=run, views=learnt.views, fingerprint=key, settled=0)
            others = [part.listed() for part in parts if part.file not in ("", MODEL)]
            notes.update(models=others, model_camera=parts[0].camera)
            with sync.commit(staged, replaces_run=True, warnings=[], **notes):
                self._rerun.enter(sync, self._entries(parts, journal, shows_cameras))
                entering.put_models(sync.catalogue, list(models), replaces_others=True)
        if not job.model:
            claim_model(job.output)
            drop_successor(job.output / MODEL)
        if not sync.catalogue.note("lesson") and queries.labelled_frames(sync.catalogue):
            # These labels came when their frames had no features to learn from.
            learn_lesson([sync.catalogue])
        sync.publish()
        with sync.catalogue.writing():
            sync.keep_warnings()
            (news := news_of(sync.results, options)).acknowledge()
        disk.discard(staged)
        return news

    @contextmanager
    def _keeping_progress(self, staged: Path) -> Iterator[None]:
        """What was judged stays staged for the next run, unless it fills the disk or the run was refused."""
        try:
            yield
        except RpcaError as error:
            is_full = getattr(error.__cause__, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
            is_committed = self._sync.catalogue.is_stored and self._sync.catalogue.note("staged")
            if (is_full or error.exit_code in (2, 3)) and not is_committed:
                disk.discard(staged)
            raise

    def _judge(self, parts: Sequence[Part], judge: Judge, journal: Journal, executor: Executor) -> bool:
        """Fill the journal. Returns whether the views alternate, and so are those of several cameras."""
        done, total, feedback = journal.resume(), len(self._frames), self._feedback
        said, views, strange = set[object](), list[int](), 0

        def fresh(ahead: int) -> Generator[Judged, None, None]:
            for part in parts:
                if part.model and ahead < len(part.refs):
                    with judge.apply(part.model, part.reader, part.refs, executor, ahead) as judged:
                        yield from judged
                else:
                    yield from (unjudged(ref, part.reader, part.why) for ref in part.refs[ahead:])
                ahead = max(ahead - len(part.refs), 0)

        feedback.progress("finding outliers", done, total)
        with closing(fresh(done)) as judged, closing(journal.recording(judged)) as recorded:
            refs, rows = (ref for part in parts for ref in part.refs), chain(islice(journal, done), recorded)
            for number, (ref, (row, *_)) in enumerate(zip(refs, rows, strict=True), 1):
                # A clip that is skipped gets one warning, not one for each of its frames.
                about = (ref.path, row.fault) if row.fault else row.advice
                if about and about not in said:
                    said.add(about)
                    feedback.warn(f"{row.frame}: {row.fault}" if row.fault else row.advice)
                strange += row.verdict == Verdict.CAMERA_MOVED
                views += [] if row.view is None else [row.view]
                feedback.progress("finding outliers", max(number, done), total)
        if strange > total / 2 and (model := self._job.model):
            feedback.warn(f"most frames do not show the scene of {model}; leave out -m to learn theirs")
        elif strange > total / 2:
            feedback.warn("most frames show other scenes; give each camera a folder, and use --per-camera")
        moves = sum(one != other for one, other in pairwise(views))
        return moves > max(_MOST_MOVES, _MOST_SHARE_OF_MOVES * len(views))

    def _entries(self, parts: Sequence[Part], journal: Journal, shows_cameras: bool) -> Iterator[Entry]:
        rows = iter(journal)
        for part in parts:
            stage, camera = OrderedStage(self._sync.warn, tell_moves=True), self._sync.camera_of(part.refs[0])
            for ref, judged in zip(part.refs, rows, strict=False):
                row, seen_by = judged.row, camera
                if not shows_cameras:
                    row = stage.follow(replace(row, advice="") if row.advice else row)
                elif row.view:
                    seen_by = f"{camera} view {row.view}"
                if found := self._rerun.found.get(ref.path):
                    yield Entry(found, ref, judged._replace(row=row), seen_by)
