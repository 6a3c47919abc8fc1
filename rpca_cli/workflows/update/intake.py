"""Judging the frames that have arrived, and folding them into the model."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from itertools import chain, islice
from typing import TypeVar

import numpy as np

from rpca_cli.background import DEFAULT_HALF_LIFE
from rpca_cli.execution import Executor
from rpca_cli.frames import InputOptions, Reader
from rpca_cli.frames.picture import Layout
from rpca_cli.model import Model, advance, decode_size, judge
from rpca_cli.records import Judgement, Observation, Verdict
from rpca_cli.store.tables import FrameResult
from rpca_cli.workflows.detect import Detection
from rpca_cli.workflows.judging import judgement_files
from rpca_cli.workflows.moves import marking_moves
from rpca_cli.workflows.update.arrivals import Arrival, Received, receive
from rpca_cli.workflows.update.recorder import Outcome, Recorder

Item = TypeVar("Item")

# The most frames, and the most pixels, in one step of the model and in one task for a thread.
_STEP = 48, 48_000_000
_TASK = 16, 2_000_000
_BYTES_PER_PIXEL = 20
# However long the camera was silent, one frame must not wipe out what the model knows.
_MOST_HALF_LIVES = 1.0


class Intake:
    """Threads decode ahead. Frames are screened, learnt from and recorded in order, on the calling thread."""

    def __init__(
        self,
        model: Model,
        reading: InputOptions,
        detection: Detection,
        recorder: Recorder,
        executor: Executor,
    ) -> None:
        self.model = model
        self._reading, self._detection, self._recorder, self._executor = (
            reading,
            detection,
            recorder,
            executor,
        )
        self._with_evidence = detection.output.needs_evidence(model.shape)
        self._prepare_reading()

    def judge_only(self, arrivals: Iterable[Arrival]) -> None:
        """For the frames that the model was just learnt from: on all cores, as `detect-outliers` does it."""
        waiting: list[FrameResult] = []
        with_moves = marking_moves(iter(waiting.pop, None))
        with (
            self._received(arrivals) as received,
            self._executor.map(
                self._judged, self._batches(received, *_TASK), task_bytes=self._bytes
            ) as judged,
        ):
            for outcome in chain.from_iterable(judged):
                if outcome.result:
                    waiting.append(outcome.result)
                    outcome = replace(outcome, result=next(with_moves))
                self._recorder.record(outcome)
                self._recorder.commit_if_due()

    def follow(self, arrivals: Iterable[Arrival], half_life: timedelta | float | None) -> None:
        """Judge each frame by the model as it then stands, and fold it in."""
        with self._received(arrivals) as received:
            for batch in self._batches(map(self._up_to_date, received), *_STEP):
                frames = {at: seen for at, one in enumerate(batch) if (seen := self._learnable(one))}
                elapsed = self._elapsed([batch[at] for at in frames], half_life)
                judged = dict(zip(frames, self._advance(list(frames.values()), elapsed), strict=True))
                for at, one in enumerate(batch):
                    self._recorder.record(self._outcome(one, judged.get(at)))
                self._recorder.commit_if_due()

    def _advance(self, frames: list[Observation], elapsed: list[float]) -> list[Judgement]:
        if not frames:
            return []
        before = self.model.shape, decode_size(self.model)
        self.model, judgements, notices = advance(
            self.model, frames, elapsed, self._detection.sensitivity, self._with_evidence
        )
        self._recorder.keep(self.model)
        for notice in notices:
            self._recorder.feedback.warn(notice)
        if before != (self.model.shape, decode_size(self.model)):
            self._prepare_reading()
        return judgements

    def _prepare_reading(self) -> None:
        layout = Layout(self.model.shape, np.dtype(self._recorder.ledger.state.dtype or np.uint8))
        self._decoding = Reader(layout, self._reading), decode_size(self.model)
        self._bytes = math.prod(self.model.shape[:2]) * _BYTES_PER_PIXEL

    @contextmanager
    def _received(self, arrivals: Iterable[Arrival]) -> Iterator[Iterator[Received]]:
        def decoded(batch: Sequence[Arrival]) -> list[Received]:
            return [receive(arrival, *self._decoding) for arrival in batch]

        with self._executor.map(decoded, self._batches(arrivals, *_TASK), task_bytes=self._bytes) as batches:
            yield map(self._recorder.screened, chain.from_iterable(batches))

    def _up_to_date(self, one: Received) -> Received:
        """Decode again what was read ahead for a frame shape that the model has since left behind."""
        if one.reader is self._decoding[0] or not one.wanted:
            return one
        again = receive(one.arrival, *self._decoding)
        return replace(again, wanted=again.key is not None)

    def _batches(self, items: Iterable[Item], most_frames: int, most_pixels: int) -> Iterator[list[Item]]:
        rest = iter(items)
        size = max(1, min(most_frames, most_pixels // math.prod(self.model.shape[:2])))
        while batch := list(islice(rest, size)):
            yield batch

    def _learnable(self, one: Received) -> Observation | None:
        """Images of another aspect are included, since the model takes up a new shape that lasts."""
        seen = one.frame.observation
        comparable = seen and (len(seen.shape) == 1) == (len(self.model.shape) == 1)
        return seen if one.wanted and comparable else None

    def _elapsed(self, frames: Sequence[Received], half_life: timedelta | float | None) -> list[float]:
        """Half-lives since the frame before. A clock that was set back counts as standing still."""
        if not isinstance(half_life, timedelta):
            return [min(1 / (half_life or DEFAULT_HALF_LIFE), _MOST_HALF_LIVES)] * len(frames)
        times = [one.taken for one in frames]
        seconds = np.diff([self._recorder.ledger.state.taken or min(times, default=0), *times])
        return np.clip(seconds / half_life.total_seconds(), 0, _MOST_HALF_LIVES).tolist()

    def _judged(self, batch: Sequence[Received]) -> list[Outcome]:
        frames = {
            at: seen
            for at, one in enumerate(batch)
            if (seen := self._learnable(one)) and not one.frame.verdict
        }
        options = self._detection.sensitivity, self._with_evidence
        judgements = judge(self.model, list(frames.values()), *options) if frames else []
        judged = dict(zip(frames, judgements, strict=True))
        return [self._outcome(one, judged.get(at)) for at, one in enumerate(batch)]

    def _outcome(self, one: Received, judgement: Judgement | None) -> Outcome:
        if not one.wanted:
            return Outcome(one)
        result = FrameResult.of(one.frame, judgement)
        if judgement is None or judgement.verdict == Verdict.SKIPPED:
            return Outcome(one, replace(result, reason=one.frame.reason or result.reason))
        return Outcome(
            one, result, list(judgement_files(one.frame, judgement, one.reader, self._detection.output))
        )
