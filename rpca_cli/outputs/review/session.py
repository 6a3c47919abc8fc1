"""A result folder under review, and what concerns all of its cameras: the kinds, the rates and the pauses."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from typing import Any

from rpca_cli.core.errors import InputError, UsageError
from rpca_cli.outputs.report.glance import glance_of
from rpca_cli.outputs.review.desk import Answer, Desk, kind_from
from rpca_cli.outputs.review.learner import BackgroundTeaching
from rpca_cli.outputs.survey.rates import census
from rpca_cli.results.catalogue import Results, labels, review_queries, survey_queries


class Review:
    """`names` are the cameras', and the one name is blank outside a survey."""

    def __init__(self, top: Results, learner: BackgroundTeaching) -> None:
        self.top, self.learner, self.names = top, learner, top.cameras or [""]
        self._desks: dict[str, Desk] = {}
        self._kinds: list[str] = []
        self._turn = threading.RLock()

    def close(self) -> None:
        for desk in self._desks.values():
            desk.close()

    def desk(self, name: str) -> Desk:
        with self._turn:
            if name not in self._desks:
                self._desks[name] = Desk(self.top.camera(name) if name else self.top, name)
                if not review_queries.has_current_tables(self._desks[name].catalogue):
                    self.learner.nudge()
            return self._desks[name]

    def state(self, desk: Desk, since: int | None = None) -> Answer:
        """A round of learning also makes a new `version`: it numbers the events and makes the copies."""
        learnt = {"isLearning": self.learner.is_learning, "account": self.learner.account}
        rounds, state = self.learner.rounds, desk.state(since)
        return state | learnt | {"version": f"{state['version']}.{rounds}", "kinds": self.kinds()}

    def save(self, desk: Desk, changes: Sequence[Mapping[str, Any]]) -> Answer:
        saved = desk.save(changes)
        self.learner.nudge()
        return saved | {"state": self.state(desk)}

    def kinds(self) -> list[str]:
        """Those of every camera. A new one comes last, so that no key changes its meaning."""
        with self._turn:
            known = (kind for desk in self._each_desk() for kind in labels.known_kinds(desk.catalogue))
            self._kinds = list(dict.fromkeys([*self._kinds, *known]))
            return self._kinds

    def rename(self, old: str, new: str) -> None:
        """If another kind has the new name, however it is capitalised, the two become one."""
        if not (new := kind_from(new)):
            raise UsageError("Type the kind's new name.")
        with self._turn, ExitStack() as transactions:
            new = next(
                (kind for kind in self.kinds() if kind != old and kind.casefold() == new.casefold()), new
            )
            for desk in self._each_desk():
                transactions.enter_context(desk.catalogue.writing())
                labels.rename(desk.catalogue, old, new)
            self._kinds = [
                new if kind == old else kind for kind in self._kinds if kind != old or new not in self._kinds
            ]
        self.learner.nudge()

    def glance(self, camera: str = "") -> Answer:
        """Cameras can share a station, so even one camera's rates are counted over the whole survey."""
        desks = list(self._each_desk())
        for desk in desks:
            desk.refresh()
        return glance_of(census((desk.camera.prefix, desk.camera.results) for desk in desks), str, camera)

    def overrule(self, camera: str, key: str, counts: bool) -> None:
        """Whether the pause that a frame lies in `counts` as effort."""
        if self.top.cameras and camera not in self.names:
            raise UsageError("The survey has no such camera; reload the page.")
        survey_queries.overrule_pause(self.desk(camera if self.top.cameras else "").catalogue, key, counts)

    def _each_desk(self) -> Iterator[Desk]:
        for name in self.names:
            with suppress(InputError):  # The index names a camera that does not open.
                yield self.desk(name)
