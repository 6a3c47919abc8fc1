"""A simulated fixed camera. A shot depends on the camera's settings and its time alone."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from rpca_cli.core.maps import resized
from rpca_cli.core.records import Size
from sample_data import light
from sample_data.drawing import rgb
from sample_data.figures import sprite
from sample_data.landscape import View, track_y, view_of

START = datetime(2025, 6, 14, 7, 0)
_CROSSING_SECONDS = 47
"""How long a visitor takes to cross. A prime, so that regular shots catch it anywhere on its way."""
_REAIMED_ORIGIN = (0.24, 0.09)
_view_of = lru_cache(maxsize=4)(view_of)


@dataclass(frozen=True)
class Shot:
    """`frame` is uint8 RGB, `clean` the same without objects, and `mask` is True on objects."""

    when: datetime
    frame: np.ndarray = field(repr=False)
    mask: np.ndarray = field(repr=False)
    clean: np.ndarray = field(repr=False)

    @property
    def name(self) -> str:
        return f"{self.when:%Y-%m-%d_%H-%M-%S}"


class Visitor(NamedTuple):
    y: float
    x: float
    kind: str
    look: int
    leftwards: bool = False


@dataclass(frozen=True)
class Camera:
    size: Size = (240, 320)
    seed: int = 0
    objects: float = 0.7
    """The share of the time that something is passing; 0 for an empty scene."""
    noise: float = 2.0
    """The sensor's noise by day, in grey levels. It doubles at night."""
    night: bool = False
    """Whether the sun sets."""
    infrared: bool = False
    """Whether the sun sets and the camera then switches to grey infrared."""
    seasons: bool = False
    shake: float = 0.0
    """The spread of each frame's shift, in pixels."""
    reaimed_at: datetime | None = None
    shadows: bool = False
    """Whether objects cast shadows, which the mask leaves out."""
    clock: bool = False
    """Whether a strip with the time and temperature is burned in."""
    parked: tuple[datetime, datetime] | None = None
    """When a car arrives by the cottage and when it leaves. It is in the mask throughout."""

    def shots(
        self, count: int, every: timedelta = timedelta(minutes=10), start: datetime = START
    ) -> list[Shot]:
        return [self.shot(start + index * every) for index in range(count)]

    def shot(self, when: datetime) -> Shot:
        reaimed = self.reaimed_at is not None and when >= self.reaimed_at
        view = _view_of(self.size, _REAIMED_ORIGIN if reaimed else (0, 0), self.seed)
        sun = light.Sun.at(when, sets=self.night or self.infrared, seasons=self.seasons)
        in_infrared = self.infrared and sun.daylight < 0.5
        land = light.in_season(view, when) if self.seasons else view.colour
        if in_infrared:
            land = land * (1 + 0.5 * (view.grass + view.leaves))[..., None]  # plants shine in infrared
        lit = light.illumination(view, sun, when, self.seed)
        clean = land * lit + view.sky[..., None] * light.sky(view, sun, when, self.seed)
        frame, cover = clean.copy(), np.zeros(self.size, np.float32)
        for visitor in sorted(self.visitors(when)):
            self._draw(visitor, view, sun, lit, frame, cover)
        return self._exposed(when, sun, in_infrared, frame, cover, clean)

    def visitors(self, when: datetime) -> list[Visitor]:
        """What is in view at a time."""
        crossing, progress = divmod(light.seconds(when) / _CROSSING_SECONDS, 1)
        rng = np.random.default_rng((self.seed, 2, int(crossing)))
        present = []
        if self.parked and self.parked[0] <= when < self.parked[1]:
            present.append(Visitor(0.64, 0.45, "car", self.seed))
        for _ in range(rng.choice((1, 1, 2)) if rng.random() < self.objects else 0):
            kind = str(rng.choice(("walker", "walker", "deer", "deer", "fox", "car")))
            leftwards, start, stray = rng.random() < 0.5, rng.uniform(0.05, 0.35), rng.random()
            along = start + 0.6 * progress
            x = 1 - along if leftwards else along
            y = track_y(x) + 0.04 * stray if kind in ("walker", "car") else 0.84 + 0.13 * stray
            present.append(Visitor(y, x, kind, int(rng.integers(2**31)), leftwards))
        return present

    def _draw(
        self, who: Visitor, view: View, sun: light.Sun, lit: np.ndarray, frame: np.ndarray, cover: np.ndarray
    ) -> None:
        height, width = self.size
        colour, alpha = sprite(who.kind, who.look, 60 * who.x, 0.33 * (who.y - 0.4) * min(self.size))
        x, y = round((who.x - view.origin[0]) * width), round((who.y - view.origin[1]) * height)

        def placed(image: np.ndarray, lean: float = 0, rise: float = 1) -> np.ndarray:
            way, (down, across) = -1 if who.leftwards else 1, alpha.shape
            move = [[way, lean, x - way * (across // 2) - lean * down], [0, rise, y - rise * down]]
            return cv2.warpAffine(image, np.array(move, np.float32), (width, height))

        if self.shadows:
            shadow = cv2.blur(placed(alpha, lean=0.9 * sun.side + 0.2, rise=-0.3), (3, 3))
            frame *= (1 - 0.4 * sun.daylight * shadow * (1 - cover))[..., None]
        here = placed(alpha)
        frame *= (1 - here)[..., None]
        frame += placed(colour) * lit[np.clip(y, 0, height - 1), np.clip(x, 0, width - 1)]
        np.maximum(cover, here, out=cover)

    def _exposed(
        self,
        when: datetime,
        sun: light.Sun,
        in_infrared: bool,
        frame: np.ndarray,
        cover: np.ndarray,
        clean: np.ndarray,
    ) -> Shot:
        """What the lens and the sensor add: exposure, white balance, shake, noise and the clock."""
        rng = np.random.default_rng((self.seed, 3, round(1000 * light.seconds(when))))
        exposure, tint = (light.drift(when, 240, (self.seed, key)) for key in (4, 5))
        gain = rgb(1 + 0.07 * tint, 1, 1 - 0.07 * tint) * (0.95 + 0.17 * exposure)
        response = np.full((3, 3), 0.5 * gain[1]) if in_infrared else np.diag(gain)
        shift = np.column_stack([np.eye(2), rng.normal(0, self.shake, 2)])
        grain = rng.standard_normal((*self.size, 1 if in_infrared else 3), np.float32)
        grain *= self.noise * (2 - sun.daylight)

        def shaken(image: np.ndarray) -> np.ndarray:
            if not self.shake:
                return image
            return cv2.warpAffine(image, shift, self.size[::-1], borderMode=cv2.BORDER_REFLECT)

        frame, clean = (
            (cv2.transform(shaken(image), response) + grain).round().clip(0, 255).astype(np.uint8)
            for image in (frame, clean)
        )
        mask = shaken(cover) > 0.5
        if self.clock:
            strip = _clock_strip(when, round(12 + 9 * sun.height + 2 * tint), self.size)
            frame[-len(strip) :] = clean[-len(strip) :] = strip
            mask[-len(strip) :] = False
        return Shot(when, frame, mask, clean)


def _clock_strip(when: datetime, degrees: int, size: Size) -> np.ndarray:
    strip = np.zeros((36, 640, 3), np.uint8)
    text = f"CAM1   {degrees}C   {when:%Y-%m-%d   %H:%M:%S}"
    cv2.putText(strip, text, (10, 27), cv2.FONT_HERSHEY_SIMPLEX, 0.85, (255, 255, 255), 2, cv2.LINE_AA)
    return resized(strip, (max(2, round(0.07 * size[0])), size[1]))
