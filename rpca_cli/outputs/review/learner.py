"""Learning from the labels and publishing, in the background, once the user pauses."""

import threading
import time
from collections.abc import Callable

_PAUSE, _LONGEST_WAIT = 1.0, 10.0


def waits_after(seconds: float) -> tuple[float, float]:
    """The pause in labelling that starts a round, and the longest wait for one, after a round this long.

    A round on a large card competes with the labels for the catalogue, so it comes less often there.
    """
    return max(_PAUSE, seconds / 2), max(_LONGEST_WAIT, 5 * seconds)


class BackgroundTeaching:
    """Calls `learn` after `nudge`. It returns the `account` of what changed, and whether to go on."""

    def __init__(self, learn: Callable[[], tuple[str, bool]]) -> None:
        self.account, self.rounds, self._is_working = "", 0, False
        self._learn = learn
        self._changed = threading.Condition()
        self._first_nudge: float | None = None
        self._last_nudge, self._is_closing = 0.0, False
        self._pause, self._longest_wait = waits_after(0)
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    @property
    def is_learning(self) -> bool:
        return self._is_working or self._first_nudge is not None

    def nudge(self) -> None:
        with self._changed:
            self._last_nudge = time.monotonic()
            self._first_nudge = self._first_nudge or self._last_nudge
            self._changed.notify()

    def close(self) -> None:
        """Returns once the last labels have been learnt from."""
        with self._changed:
            self._is_closing = True
            self._changed.notify()
        self._thread.join()

    def _work(self) -> None:
        while self._await_turn():
            began = time.monotonic()
            try:
                self.account, has_more = self._learn()
                if has_more and not self._is_closing:
                    self.nudge()
            finally:
                self._pause, self._longest_wait = waits_after(time.monotonic() - began)
                self.rounds, self._is_working = self.rounds + 1, False

    def _await_turn(self) -> bool:
        """False if there is nothing left to do."""
        with self._changed:
            self._changed.wait_for(lambda: self._first_nudge or self._is_closing)
            while self._first_nudge and not self._is_closing:
                due = min(self._last_nudge + self._pause, self._first_nudge + self._longest_wait)
                if not self._changed.wait(due - time.monotonic()):
                    break
            self._is_working, self._first_nudge = self._first_nudge is not None, None
            return self._is_working
