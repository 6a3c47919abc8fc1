"""Entering what became of each frame in the ledger, and committing as the run goes."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from rpca_cli.model import Model
from rpca_cli.records import Verdict
from rpca_cli.store.collection import Collection
from rpca_cli.store.ledger import Ledger
from rpca_cli.store.model_file import encode_model
from rpca_cli.store.tables import FrameResult
from rpca_cli.workflows.feedback import Feedback
from rpca_cli.workflows.update.arrivals import Received, name_key
from rpca_cli.workflows.update.freshness import note_picture

_COMMIT_FRAMES = 2000
_COMMIT_SECONDS = 15


@dataclass(frozen=True)
class Outcome:
    """A frame's table rows, and its mask and overlay as relative paths with bytes; none if unwanted."""

    received: Received
    result: FrameResult | None = None
    files: Sequence[tuple[str, bytes]] = ()


class Recorder:
    """Until the run has finished, each model that it commits is dated `model_modified`, for Make's sake."""

    def __init__(
        self,
        ledger: Ledger,
        every: int,
        model_modified: float,
        collection: Collection | None,
        feedback: Feedback,
    ) -> None:
        self.ledger, self.feedback = ledger, feedback
        self._model_modified, self._collection = model_modified, collection
        self._every, self._offered = every, ledger.state.offered
        self._model: Model | None = None
        self._screened: set[int] = set()
        self._unsettled: set[int] = set()
        self._committed_at = time.monotonic()

    def screened(self, one: Received) -> Received:
        """Say whether a frame is wanted. This may run well ahead of `record`, so it notes nothing."""
        if one.key is None or one.key in self._screened or one.key in self.ledger:
            return one
        self._screened.add(one.key)
        if one.frame.observation is None:
            return replace(one, wanted=True)
        self._offered += 1
        return replace(one, wanted=(self._offered - 1) % self._every == 0)

    def record(self, outcome: Outcome) -> None:
        """Called for every frame that was screened, in order. It is handled from the next commit on."""
        one = outcome.received
        stamp, content = one.arrival.source.stamp, one.arrival.content
        if one.key is None:
            self._unsettled.add(stamp)
        elif one.key not in self.ledger:
            self.ledger.note([one.key])
            self.ledger.state.offered += one.frame.observation is not None
        # After its last frame a file is never opened again, unless one of its frames has to wait.
        if one.arrival.is_last and content is not None and stamp not in self._unsettled:
            self.ledger.note(key for key in (stamp, content) if key not in self.ledger)
        if outcome.result:
            self._enter(one, outcome.result, outcome.files)

    def _enter(self, one: Received, result: FrameResult, files: Sequence[tuple[str, bytes]]) -> None:
        frame, state = one.frame, self.ledger.state
        if result.verdict in (Verdict.UNREADABLE, Verdict.SKIPPED):
            self.feedback.warn(f"{result.frame}: {result.reason}")
        if frame.observation:
            self.ledger.note([name_key(result.name)])
            state.taken = one.taken
            note_picture(state, frame.observation, result.verdict, one.arrival.source.modified)
        if self._collection and result.verdict == Verdict.OBJECTS:
            self._collection.add(frame.ref)
        for name, content in files:
            self.ledger.journal.stage(name, content)
        self.ledger.add(result)

    def keep(self, model: Model) -> None:
        """Save this model with the next commit."""
        self._model = model

    def commit_if_due(self) -> None:
        waited = time.monotonic() - self._committed_at
        if self.ledger.uncommitted >= _COMMIT_FRAMES or waited > _COMMIT_SECONDS:
            self.commit()

    def commit(self) -> None:
        if self._model is not None:
            self.ledger.journal.stage_model(encode_model(self._model), self._model_modified)
            self.ledger.state.has_news = True
        self.ledger.commit()
        self._model, self._committed_at = None, time.monotonic()
