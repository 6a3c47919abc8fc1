"""Sun, cloud, night and the seasons, each a smooth function of time."""

from dataclasses import dataclass
from datetime import datetime

import cv2
import numpy as np

from rpca_cli.core.maps import resized
from sample_data.drawing import Canvas, mixed, noise, rgb
from sample_data.landscape import HORIZON, SHADOW_CASTERS, View

_COARSE = (90, 120)
"""Shadows and clouds are soft, so they are worked out at this size."""


def seconds(when: datetime) -> float:
    """Seconds since the year 1, the same in every time zone."""
    return (when - datetime.min).total_seconds()


def drift(when: datetime, period: float, seed: tuple[int, ...]) -> float:
    """A value from -1 to 1 that forgets itself in about `period` seconds."""
    step, part = divmod(seconds(when) / period, 1)
    before, after = (np.random.default_rng((*seed, int(step) + i)).uniform(-1, 1) for i in (0, 1))
    return float(before + (after - before) * part * part * (3 - 2 * part))


def winter(when: datetime) -> float:
    """1 in mid-January, 0 in mid-July."""
    return float(0.5 + 0.5 * np.cos(2 * np.pi * (when.timetuple().tm_yday - 15) / 365))


@dataclass(frozen=True)
class Sun:
    side: float
    """-1 in the morning, on the left, to 1 in the evening."""
    height: float
    """1 at noon, negative at night."""

    @classmethod
    def at(cls, when: datetime, *, sets: bool, seasons: bool) -> "Sun":
        angle = 2 * np.pi * (seconds(when) / 86400 % 1 - 0.5)
        height = float(np.cos(angle)) + 0.3 - (0.5 * winter(when) if seasons else 0)
        return cls(float(np.sin(angle)), min(height, 1) if sets else min(max(height, 0.3), 1))

    @property
    def daylight(self) -> float:
        return float(np.clip(0.5 + 4 * self.height, 0, 1))

    @property
    def warmth(self) -> float:
        return float(np.clip(1 - self.height / 0.7, 0, 1))


def in_season(view: View, when: datetime) -> np.ndarray:
    """The land's colour, with leaves that turn in autumn, and grass that fades and frosts in winter."""
    cold = winter(when)
    autumn = float(np.exp(-(((when.timetuple().tm_yday - 295) / 30) ** 2)))
    colour = mixed(view.colour, view.colour * rgb(1.2, 0.85, 1.2), cold * (view.grass + view.leaves))
    colour = mixed(colour, view.colour * rgb(2.3, 1.1, 0.7), autumn * view.leaves)
    return mixed(colour, (226, 230, 238), max(0.0, 4 * (cold - 0.85)) * view.grass)


def illumination(view: View, sun: Sun, when: datetime, seed: int) -> np.ndarray:
    """What each pixel's own colour is multiplied by."""
    size = (view.sky.shape[0], view.sky.shape[1])
    clear = 0.7 + 0.3 * drift(when, 1500, (seed, 1))
    sunlit = resized(1 - 0.8 * _clouds(when, seed + 1, (4, 14)), size)
    sunlit *= 1 - 0.8 * resized(_shadows(view, sun), size) * view.ground
    direct = 0.55 * clear * sunlit * (1 + 0.7 * sun.side * view.facing)
    sunlight = rgb(1.05 + 0.3 * sun.warmth, 1, 0.88 - 0.35 * sun.warmth)
    day = rgb(0.6, 0.63, 0.7) + direct[..., None] * sunlight
    if sun.daylight == 1:
        return day
    y, x = np.ogrid[0 : 1 : size[0] * 1j, 0 : 1 : size[1] * 1j]
    lamp = np.exp(-(((x + view.origin[0] - 0.62) / 0.5) ** 2) - ((y + view.origin[1] - 0.72) / 0.26) ** 2)
    glow = (0.42 * lamp + 3 * view.windows).astype(np.float32)
    night = rgb(0.13, 0.15, 0.22) + glow[..., None] * rgb(1.2, 0.9, 0.45)
    return mixed(night, day, sun.daylight)


def sky(view: View, sun: Sun, when: datetime, seed: int) -> np.ndarray:
    low = np.clip((np.linspace(0, 1, _COARSE[0]) + view.origin[1]) / HORIZON, 0, 1)[:, None]
    haze = mixed(rgb(204, 220, 234), (246, 206, 168), sun.warmth)
    colour = mixed(np.full((*_COARSE, 3), (104, 152, 216), np.float32), haze, low)
    colour = mixed(colour, (238, 238, 240), 0.3 * _clouds(when, seed + 2, (12, 16)))
    colour = mixed(0.09 * colour + rgb(0, 2, 10), colour, sun.daylight)
    return resized(colour, (view.sky.shape[0], view.sky.shape[1]))


def _clouds(when: datetime, seed: int, cells: tuple[int, int]) -> np.ndarray:
    """Cover from 0 to 1: a window on a long band of cloud that the wind carries past and back."""
    band = noise(np.random.default_rng(seed), (_COARSE[0], 6 * _COARSE[1]), cells, 3)
    left = abs(seconds(when) / 4 % (10 * _COARSE[1]) - 5 * _COARSE[1])
    window = cv2.getRectSubPix(band, _COARSE[::-1], (left + _COARSE[1] / 2, (_COARSE[0] - 1) / 2))
    return 0.5 + 0.5 * np.tanh(1.5 * window - 0.7)


def _shadows(view: View, sun: Sun) -> np.ndarray:
    canvas = Canvas(_COARSE, _COARSE[::-1], view.origin)
    reach = -sun.side * (0.6 + sun.warmth)
    for x, y, radius in SHADOW_CASTERS:
        canvas.ellipse((x + 0.6 * reach * radius, y), (radius * (1 + 0.4 * abs(reach)), 0.22 * radius), (1,))
    return cv2.GaussianBlur((canvas.material > 0).astype(np.float32), (0, 0), 1)
