"""Troubles that are no visitor: hard-edged light, and things on or near the lens.

Each takes frames of (N, height, width, 3), floats from 0 to 255, and changes them in place.
"""

import cv2
import numpy as np

from training import distractors
from training.variations import Rng, field


def _soft(layer: np.ndarray, pixels: float) -> np.ndarray:
    return cv2.GaussianBlur(layer, (0, 0), max(pixels, 0.3))[..., None]


def _tint(rng: Rng) -> np.ndarray:
    return 1 + np.float32(rng.uniform(-0.05, 0.25)) * np.float32([1, 0.4, -1])


def sun_patches(frames: np.ndarray, rng: Rng) -> None:
    """Light or shade through a gap, with straight edges. It wanders from frame to frame."""
    size = frames.shape[1:3]
    count, centre = rng.integers(1, 5), rng.uniform(0.1, 0.9, 2) * size[::-1]
    reach = size[1] * np.exp(rng.uniform(-3.2, -1.6))
    shape = (
        np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) @ (np.eye(2) + rng.normal(0, 0.45, (2, 2))) * reach / 2
    )
    spacing, drift = 1.2 * (shape[1] - shape[0]), rng.normal(0, rng.choice([0.01, 0.03, 0.1]), 2) * size[1]
    gain, edge = rng.choice([-0.55, 0.9, 1.6]) * rng.uniform(0.5, 1.2) * _tint(rng), rng.uniform(0.001, 0.01)
    for step, frame in enumerate(frames):
        layer = np.zeros(size, np.float32)
        for pane in range(count):
            cv2.fillPoly(
                layer, [np.int32(shape + (centre + step * drift) % size[::-1] + pane * spacing)], (1,)
            )
        frame *= 1 + _soft(layer, edge * size[1]) * gain.clip(-0.8).astype(np.float32)


def beams(frames: np.ndarray, rng: Rng) -> None:
    """A cone of light from outside the frame, as of a torch or a car."""
    size = frames.shape[1:3]
    rows, columns = np.indices(size, np.float32) / size[1]
    for frame in frames:
        source = complex(rng.choice([-0.2, 1.2]), rng.uniform(0.2, 0.9))
        ray = (columns + 1j * rows - source) / (complex(*rng.uniform(0.2, 0.7, 2)) - source)
        cone = np.exp(-(np.abs(np.angle(ray) / rng.uniform(0.03, 0.25)) ** rng.choice([2, 4, 10])))
        frame *= 1 + (cone * np.exp(-np.abs(ray) * rng.uniform(0, 1)))[..., None] * rng.uniform(1, 7) * _tint(
            rng
        )


def insects(frames: np.ndarray, rng: Rng) -> None:
    """Close to the lamp they are overexposed, out of focus and drawn out along their flight."""
    size = frames.shape[1:3]
    for frame in frames:
        layer, radius = np.zeros(size, np.float32), size[1] * np.exp(rng.uniform(-5.6, -3.7))
        for _ in range(rng.choice([1, 1, 1, 2, 4])):
            along = np.linspace(0, 1, 80)
            heading = np.exp(1j * (rng.uniform(0, 7) + along * rng.normal(0, 1)))
            path = np.cumsum(heading) / 80 * size[1] * rng.uniform(0.02, 0.4) + complex(
                *rng.random(2) * size[::-1]
            )
            beats = 1 + rng.uniform(0, 0.8) * np.sin(along * rng.uniform(8, 50))
            for place, beat in zip(path, beats, strict=True):
                cv2.circle(layer, (int(place.real), int(place.imag)), round(radius * beat), (1,), -1)
        frame += _soft(layer, radius * rng.uniform(0.3, 1)) * rng.uniform(0.4, 1) * (255 - frame)


def snow(frames: np.ndarray, rng: Rng) -> None:
    """Flakes or dust at many distances: the nearer, the larger and fainter."""
    size, count, fall = (
        frames.shape[1:3],
        np.exp(rng.uniform(1, 5.7)),
        rng.choice([0, 0, 2, 5]) * rng.normal((0, 1), 0.3),
    )
    for frame in frames:
        for nearness in 1, 2.5, 6:
            layer, radius = np.zeros(size, np.float32), nearness * size[1] / 350
            for start in rng.random((rng.poisson(count / nearness**2), 2)) * size[::-1]:
                ends = np.int32([start, start + fall * radius]).tolist()
                cv2.line(
                    layer, *ends, (rng.uniform(0.3, 1),), max(1, round(2 * radius * rng.uniform(0.5, 1.3)))
                )
            frame += _soft(layer, 0.35 * radius) * nearness**-0.25 * (250 - frame)


def drops(frames: np.ndarray, rng: Rng) -> None:
    """Water on the lens blurs and bends the scene behind it, and has a darker or brighter rim."""
    size = frames.shape[1:3]
    rows, columns = np.indices(size, np.float32)
    for index, frame in enumerate(frames):
        if not index or rng.random() < 0.4:
            layer, radius = np.zeros(size, np.float32), size[1] * np.exp(rng.uniform(-4, -2.2))
            for centre in rng.random((rng.integers(1, 12), 2)) * size[::-1]:
                axes = tuple(2 * radius * np.exp(rng.normal(0, 0.3, 2)))
                cv2.ellipse(layer, (tuple(centre), axes, 0), (1,), -1)
            cover, dome = _soft(layer, radius * rng.uniform(0.05, 0.35)), _soft(layer, radius / 2)[..., 0]
            down, across = (np.float32(rng.uniform(0, 4) * radius**2) * slope for slope in np.gradient(dome))
            rim, lift, haze = rng.normal(-0.15, 0.2), rng.uniform(0, 35), rng.uniform(0.05, 0.5) * radius
        bent = cv2.remap(
            frame, columns + across, rows + down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT
        )
        frame += cover * (cv2.GaussianBlur(bent, (0, 0), haze) + lift - frame)
        frame *= 1 + rim * 4 * cover * (1 - cover)


def flare(frames: np.ndarray, rng: Rng) -> None:
    """A low sun: a veil around it, rays, and coloured discs on the line through the frame's middle."""
    size = frames.shape[1:3]
    rows, columns = np.indices(size, np.float32)
    middle = complex(size[1], size[0]) / 2
    for frame in frames:
        sun = complex(rng.uniform(-0.1, 1.1) * size[1], rng.uniform(-0.15, 0.35) * size[0])
        offset = (columns + 1j * rows - sun) / size[1]
        rays = 1 + rng.uniform(0, 0.4) * np.sin(np.angle(offset) * rng.integers(5, 30))
        light = (
            (np.exp(-np.abs(offset) / rng.uniform(0.08, 0.5)) * rays)[..., None]
            * _tint(rng)
            * rng.uniform(80, 350)
        )
        discs = np.zeros((*size, 3), np.float32)
        for share in rng.uniform(0.3, 1.8, rng.integers(5)):
            centre, colour = sun + share * (middle - sun), rng.uniform(15, 70) * np.exp(rng.normal(0, 0.5, 3))
            cv2.circle(
                discs,
                (int(centre.real), int(centre.imag)),
                int(size[1] * rng.uniform(0.015, 0.09)),
                colour.tolist(),
                -1,
            )
        frame += light.astype(np.float32) + cv2.GaussianBlur(discs, (0, 0), rng.uniform(0.7, 5))


def night_vision(frames: np.ndarray, rng: Rng) -> None:
    """The switch to infrared: grey, lit from the camera, with plants lighter than by day."""
    size = frames.shape[1:3]
    rows, columns = np.indices(size, np.float32) / np.reshape(size, (2, 1, 1))
    reach = ((rows - rng.uniform(0.5, 0.9)) ** 2 + (columns - 0.5) ** 2) / rng.uniform(0.1, 0.6)
    flash = (rng.uniform(0.05, 0.3) + np.exp(0.2 * field(rng, size, 12) - reach)) * rng.uniform(0.4, 1)
    mix = np.float32([0.3, 0.5, 0.2]) + rng.uniform(0, 1.2) * np.float32([-0.2, 1, -0.8])
    for frame in frames:
        frame[:] = ((frame @ mix.astype(np.float32)).clip(0) * flash + rng.normal(0, 3, size))[..., None]


def branch(frames: np.ndarray, rng: Rng) -> None:
    """A leafy branch reaches into the frame, and swings in the wind."""
    size = frames.shape[1:3]
    root = complex(rng.choice([0, 1]) * size[1], rng.uniform(0, 0.7) * size[0])
    twigs = (
        (complex(size[1], size[0]) / 2 - root)
        * rng.uniform(0.3, 0.9, (7, 1))
        * np.exp(rng.normal(0, 0.3, (7, 1)) * 1j)
    )
    leaves = twigs * rng.uniform(0.2, 1, (7, 14)) + rng.normal(0, size[1] / 70, (7, 14, 2)) @ (1, 1j)
    tones = frames.mean() * np.float32([0.75, 1, 0.5]) * np.exp(rng.normal(-0.2, 0.35, (leaves.size, 1)))
    side = size[1] * rng.uniform(0.015, 0.05)
    for frame in frames:
        layer, swing = np.zeros((*size, 4), np.float32), np.exp(1j * rng.normal(0, 0.12))
        for tip in twigs.ravel() * swing + root:
            cv2.line(
                layer, (int(root.real), int(root.imag)), (int(tip.real), int(tip.imag)), (35, 28, 20, 1), 2
            )
        for leaf, tone in zip(leaves.ravel() * swing + root, tones, strict=True):
            cv2.ellipse(
                layer,
                ((leaf.real, leaf.imag), (side, side / 2), rng.uniform(0, 180)),
                (*tone.tolist(), 1),
                -1,
            )
        layer = cv2.GaussianBlur(layer, (0, 0), 0.8)
        frame += layer[..., :3] - layer[..., 3:] * frame


def covered_lens(frames: np.ndarray, rng: Rng) -> None:
    """Snow, mud or a leaf on the lens hides part or all of the scene, far out of focus."""
    size = frames.shape[1:3]
    pattern, level = field(rng, size, rng.uniform(2, 5)), rng.choice([-3, -3, rng.uniform(-1, 0.7)])
    tone = rng.choice([20, 120, 200, 225]) * np.exp(rng.normal(0, 0.05, 3)).astype(np.float32)
    for frame in frames:
        cover = 0.5 + 0.5 * np.tanh(rng.uniform(2, 5) * (pattern + 0.2 * field(rng, size, 8) - level))
        shading = np.exp(rng.uniform(0.02, 0.2) * field(rng, size, rng.uniform(3, 9)))
        frame += cover[..., None] * (tone * shading[..., None] - frame)


def knocked(frames: np.ndarray, rng: Rng) -> None:
    """The camera points elsewhere."""
    size = frames.shape[1:3]
    matrix = cv2.getRotationMatrix2D(
        tuple(rng.random(2) * size[::-1]), rng.normal(0, 12), rng.uniform(1, 1.6)
    )
    mirror = rng.choice([-1, 1])
    for frame in frames:
        frame[:] = cv2.warpAffine(frame, matrix, size[::-1], borderMode=cv2.BORDER_REFLECT)[:, ::mirror]


def _on_each(change):
    """A distractor, which takes a frame between its neighbours, drawn anew for each frame."""

    def trouble(frames: np.ndarray, rng: Rng) -> None:
        for frame in frames:
            triple = np.stack([frame] * 3)
            change(triple, rng)
            frame[:] = triple[1]

    return trouble


BLINDING = covered_lens, knocked
"""The troubles under which a frame's objects are lost, or lie elsewhere."""
TROUBLES = {
    **{one.__name__: one for one in BLINDING},
    **{one.__name__: one for one in (sun_patches, beams, insects, snow, drops, flare, night_vision, branch)},
    "wind": distractors.wind,
    "stems": distractors.stems,
    **{
        one.__name__: _on_each(one)
        for one in (distractors.cast_light, distractors.precipitation, distractors.haze)
    },
}
