"""`--stale-after`: noticing that frames have stopped, or that the picture has frozen."""

import time
from dataclasses import dataclass

import numpy as np

from rpca_cli.core.records import FrameResult
from rpca_cli.core.sequence.zone import local_time

_SAMPLES = 1024
# Windows has no local time for 1970, which is the date of a camera whose clock was never set.
_DAY = 86_400
# Steps of the golden ratio cover a frame evenly, and fall in with no row or channel.
_SPREAD = np.arange(_SAMPLES) * (5**0.5 - 1) / 2 % 1
# Less than all, because a frozen camera's burnt-in clock may still tick.
_FROZEN_SHARE = 0.98


def sample_of(pixels: np.ndarray) -> bytes:
    """One byte for each of some values, whatever their type. A live sensor's noise changes many."""
    values = pixels.reshape(-1)
    chosen = np.ascontiguousarray(values[(_SPREAD * values.size).astype(np.intp)])
    return chosen.view(np.uint8).reshape(_SAMPLES, -1).sum(1, dtype=np.uint8).tobytes()


@dataclass
class Freshness:
    """When the last frame was taken and arrived, and likewise the last `picture` that differed from the one
    before it. Times are in seconds since 1970, and 0 where there is none yet."""

    taken: float = 0.0
    arrived: float = 0.0
    picture: str = ""
    picture_taken: float = 0.0
    picture_arrived: float = 0.0
    stale: bool = False

    def note(self, sample: bytes, row: FrameResult, arrived: float) -> None:
        before, now = np.frombuffer(bytes.fromhex(self.picture), np.uint8), np.frombuffer(sample, np.uint8)
        self.taken, same = (
            row.timestamp or time.time(),
            np.mean(now == before) if before.shape == now.shape else 0,
        )
        if same < (1 if row.has_objects else _FROZEN_SHARE):
            self.picture, self.picture_taken, self.picture_arrived = sample.hex(), self.taken, arrived

    def check(self, limit: float, now: float) -> str:
        """Say what is wrong when the camera turns stale. Then it is blank until the camera recovers."""
        self.arrived = self.arrived or now
        frozen_for = max(self.arrived - self.picture_arrived, self.taken - self.picture_taken)
        if now - self.arrived > limit:
            fault = f"no frame has arrived since {_when(self.arrived)}; check the camera and its upload"
        elif self.picture and frozen_for > limit:
            fault = f"the picture has been frozen since {_when(self.picture_taken)}; restart the camera"
        else:
            fault = ""
        was_stale, self.stale = self.stale, bool(fault)
        return "" if was_stale else fault


def _when(seconds: float) -> str:
    return local_time(max(seconds, _DAY)).isoformat(" ", "seconds")
