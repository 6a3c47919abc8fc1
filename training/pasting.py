"""Pasting objects into a frame and its neighbours, blended in so many ways that the pasting gives no clue."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from benchmarks.labelled import OBJECT, UNSCORED
from sample_data.figures import FIGURES, sprite
from training.variations import Rng, field

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


class Gait(NamedTuple):
    """How a kind of object is drawn.

    `log_side` is a mean and a deviation. `speeds` are in sides a frame, and `wobble` in degrees. `camouflage`
    is a chance. An object under `least_contrast` times the noise is left unscored. `largest`
    is in the frame's longer sides.
    """

    log_side: tuple[float, float]
    speeds: tuple[float, ...]
    wobble: float = 3
    camouflage: float = 0
    least_contrast: float = 1.1
    largest: float = 1.2


ROAMING = Gait((3.25, 0.85), (0, 0.05, 0.2, 0.6, np.inf, np.inf))
CREEPING = Gait((2.35, 0.45), (0.25, 0.5, 1, np.inf), camouflage=0.6)
# A faint thing that stays is as likely a turned leaf.
RESTING = Gait((3.5, 0.5), (0, 0, 0.02), wobble=0.3, least_contrast=3)


@dataclass(frozen=True)
class Cutouts:
    """RGBA pictures as floats from 0 to 1, in groups that are drawn from equally, and frames for texture.

    `disguised` is the share of the objects that get another coat, and perhaps a plain outline.
    """

    groups: list[list[np.ndarray]]
    textures: list[np.ndarray]
    disguised: float = 0.4

    @classmethod
    def of(cls, folders: list[list[Path]], textures: list[np.ndarray]) -> "Cutouts":
        groups = [[read_cutout(path) for path in paths] for paths in folders]
        # A large folder is drawn from twice as often.
        groups += [group for group in groups if len(group) > 50]
        return cls([*groups, [_figure(kind, look) for kind in FIGURES for look in range(12)]], textures)

    def draw(self, rng: Rng, side: float) -> np.ndarray:
        """An object whose longer side is about `side` pixels, as RGBA."""
        group = self.groups[rng.integers(len(self.groups))]
        picture = group[rng.integers(len(group))][:, :: rng.choice([-1, 1])]
        scale, squash = side / max(picture.shape), np.exp(rng.normal(0, 0.2))
        size = (
            max(3, round(picture.shape[1] * scale * squash)),
            max(3, round(picture.shape[0] * scale / squash)),
        )
        picture = cv2.resize(picture, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR)
        kind = rng.random()
        if kind < 0.625 * self.disguised or side < 12:
            picture[..., 3] = _blob(rng, picture.shape[:2])
        if kind < self.disguised or side < 12:
            picture[..., :3] = self._coat(rng, picture.shape[:2])
        return picture

    def _coat(self, rng: Rng, size: tuple[int, ...]) -> np.ndarray:
        frame = self.textures[rng.integers(len(self.textures))]
        height, width = (int(rng.integers(6, side // 2)) for side in frame.shape[:2])
        y, x = rng.integers(frame.shape[0] - height), rng.integers(frame.shape[1] - width)
        cloth = cv2.resize(frame[y : y + height, x : x + width], size[::-1]) + np.float32(20)
        cloth = (cloth / cloth.mean()) ** np.float32(rng.choice([0.1, 0.4, 0.7, 1]))
        shading = np.exp(rng.uniform(0, 0.3) * field(rng, size, 3))[..., None]
        return 0.4 * cloth * shading * np.exp(rng.normal(0, rng.choice([0.03, 0.15, 0.5]), 3))


def read_cutout(path: Path) -> np.ndarray:
    """RGBA from 0 to 1. A picture without transparency is taken to show its object on black."""
    picture = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
    if np.atleast_3d(picture).shape[2] < 4:
        picture = cv2.imread(str(path))
        picture = np.dstack([picture, np.uint8(255) * (cv2.medianBlur(picture.max(2), 5) > 20)])
    return cv2.cvtColor(picture, cv2.COLOR_BGRA2RGBA) / np.float32(255)


def _figure(kind: str, look: int) -> np.ndarray:
    colour, cover = sprite(kind, 1000 + look, look / 2, 40)
    x, y, width, height = cv2.boundingRect((cover > 0.5).view(np.uint8))
    colour = colour / (cover[..., None] + 1e-3)
    return np.dstack([colour / colour.max(), cover])[y : y + height, x : x + width].astype(np.float32)


def _blob(rng: Rng, size: tuple[int, ...]) -> np.ndarray:
    """An ellipse or a box with a rough outline."""
    rows, columns = np.abs(np.meshgrid(*(np.linspace(-1, 1, side) for side in size), indexing="ij"))
    power = rng.choice([2, 2, 3, 20])
    radius = (rows**power + columns**power) ** (1 / power) + rng.uniform(0, 0.2) * np.abs(field(rng, size, 4))
    return np.clip((1 - radius) * min(size) / 2 + 0.5, 0, 1)


def paste(
    frames: np.ndarray,
    labels: np.ndarray,
    noise: np.ndarray,
    cutouts: Cutouts,
    rng: Rng,
    gait: Gait = ROAMING,
    beside: np.ndarray | None = None,
) -> None:
    """Add one object to `frames[1]` and its labels, in place. In the neighbours it has moved, or is absent.

    frames: (3, height, width, 3), floats from 0 to 255. labels and the scene's `noise` in log
    brightness: (height, width). It touches, or nearly, the object that `beside` marks.
    """
    size = labels.shape
    side = np.exp(rng.normal(*gait.log_side)).clip(6, gait.largest * max(size))
    centre = rng.uniform(0.0, 1.0, 2) * size[::-1]
    if beside is not None:
        other = np.array(cv2.boundingRect(beside.view(np.uint8)))
        side = max(other[2:].max() * np.exp(rng.normal(-0.1, 0.3)), 6)
        away = rng.choice([-1, 1]) * rng.uniform(0.55, 1.05), rng.normal(0, 0.3)
        centre = (other[:2] + other[2:] * (0.5 + np.array(away))).clip(0, np.array(size[::-1]) - 1)
    picture = cutouts.draw(rng, side)
    if side > 30 and rng.random() < 0.1:
        # A trunk or a post stands in front, and leaves two pieces.
        first = int(picture.shape[1] * rng.uniform(0.25, 0.65))
        picture[:, first : first + int(picture.shape[1] * rng.uniform(0.04, 0.14)), 3] = 0
    x, y, reach = *centre.astype(int), int(side / 2) + 4
    around = frames[1, max(y - reach, 0) : y + reach, max(x - reach, 0) : x + reach]
    if rng.random() < gait.camouflage:
        coat = cv2.resize(around[::-1, ::-1], picture.shape[1::-1]) * np.exp(rng.normal(0, 0.25))
        picture[..., :3] = coat * picture[..., 3:]
    else:
        _light(picture, around, frames[1, ::8, ::8], rng)
    turn = rng.normal(0, 12) if rng.random() < 0.85 else rng.uniform(0, 360)
    speed = rng.choice(gait.speeds) * side
    step = rng.normal(0, 1, 2) * (1, 0.4) * min(speed, 1e4)
    softness, shadow = rng.choice([0, 0, 0.5, 0.8, 1.3]) * min(1, side / 25), rng.choice([0, 0, 0, 0.25, 0.5])
    hidden = _foreground_plants(frames[1], rng) if rng.random() < 0.2 and side > 20 else 0
    if rng.random() < 0.12:
        # As seen through a misted lens, or beyond the reach of the flash.
        opacity, softness = rng.uniform(0.12, 0.5), max(softness, rng.uniform(0, side / 20))
    else:
        opacity = 1
    grain = rng.uniform(0, 3)
    for frame, when in zip(frames, (-1, 0, 1), strict=True):
        middle = np.array(picture.shape[1::-1]) / 2
        matrix = cv2.getRotationMatrix2D(middle.tolist(), turn + when * rng.normal(0, gait.wobble), 1)
        matrix[:, 2] += centre + when * step - middle
        layer = cv2.warpAffine(picture, matrix, size[::-1])
        left, top, width, height = cv2.boundingRect((layer[..., 3] > 0.01).view(np.uint8))
        if not width:
            continue
        if shadow:
            matrix[:, 2] += side * rng.normal((0, 0.08), (0.08, 0.03))
            frame *= (
                1 - shadow * cv2.blur(cv2.warpAffine(picture[..., 3], matrix, size[::-1]), (3, 3))[..., None]
            )
        box = np.s_[max(top - 3, 0) : top + height + 3, max(left - 3, 0) : left + width + 3]
        layer = cv2.GaussianBlur(layer[box], (0, 0), softness) if softness else layer[box]
        shown = 1 - (hidden[box][..., None] if np.ndim(hidden) else 0)
        paint = layer[..., :3] + grain * layer[..., 3:] * rng.standard_normal(
            (*layer.shape[:2], 1), np.float32
        )
        change = (paint - layer[..., 3:] * frame[box]) * shown * opacity
        if when == 0:
            cover = layer[..., 3] > 0.5
            seen = cover.sum() > 8 and np.abs(change[cover]).mean() > gait.least_contrast * noise[box][
                cover
            ].mean() * (frame[box][cover].mean() + 20)
            labels[box][cover] = OBJECT if seen else UNSCORED
        frame[box] += change


def _light(picture: np.ndarray, around: np.ndarray, scene: np.ndarray, rng: Rng) -> None:
    """Give the object the scene's exposure and tint, and premultiply it by its cover, in place."""
    colour, cover = picture[..., :3], picture[..., 3:]
    tone = (around if rng.random() < 0.7 else scene).mean((0, 1)) + 3
    is_grey = (
        np.abs(scene / (scene.mean((0, 1)) + 1) - (scene @ _LUMA / (scene.mean() + 1))[..., None]).mean()
        < 0.035
    )
    saturation = 0 if is_grey else rng.choice([0, 0.5, 1, 1, 1])
    grey = (colour @ _LUMA)[..., None]
    colour[:] = (np.maximum(grey + saturation * (colour - grey), 0) + 0.02) ** rng.uniform(0.35, 1.1)
    colour *= (tone / tone.mean()) ** (1 if is_grey else rng.uniform(0.2, 1))
    colour *= (
        tone.mean() * np.exp(rng.normal(-0.03, 0.45)) * cover.sum() * 3 / ((colour * cover).sum() + 1e-6)
    )
    colour[:] = np.minimum(colour, 255) * cover


def _foreground_plants(frame: np.ndarray, rng: Rng) -> np.ndarray:
    """Where the scene stays in front of the object: its bright, thin structures."""
    grey = frame @ _LUMA
    detail = grey - cv2.blur(grey, (9, 9))
    return np.clip(detail / (detail.std() + 1e-3) - rng.uniform(0.2, 1), 0, 1)
