"""Harder versions of a labelled sequence, for fitting the detector and for finding where it is brittle."""

import zlib
from collections.abc import Callable

import cv2
import numpy as np

from benchmarks.labelled import OBJECT, UNSCORED, Labelled, evenly
from sample_data.figures import FIGURES, sprite
from training.sources import ANYWHERE

Rng = np.random.Generator
Change = Callable[[np.ndarray], np.ndarray]


def _mapped(sequence: Labelled, frame: Change, truth: Change = np.asarray) -> Labelled:
    masks = {place: truth(mask) for place, mask in sequence.truth.items()}
    return Labelled(sequence.name, [frame(one) for one in sequence.frames], masks)


def field(rng: Rng, size: tuple[int, ...], cells: float) -> np.ndarray:
    """Smooth noise with about `cells` bumps across."""
    knots = rng.standard_normal((max(2, round(cells * size[0] / size[1])), max(2, round(cells))), np.float32)
    return cv2.resize(knots, (size[1], size[0]), interpolation=cv2.INTER_CUBIC)


def _step(values: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(values)


def captured(picture: np.ndarray, rng: Rng, noise: float) -> np.ndarray:
    noisy = np.clip(picture + noise * rng.standard_normal(picture.shape, np.float32), 0, 255).astype(np.uint8)
    return cv2.imdecode(cv2.imencode(".jpg", noisy, [cv2.IMWRITE_JPEG_QUALITY, 88])[1], cv2.IMREAD_COLOR)


def grey(sequence: Labelled, rng: Rng) -> Labelled:
    return _mapped(sequence, lambda frame: cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY))


def flipped(sequence: Labelled, rng: Rng) -> Labelled:
    return _mapped(sequence, lambda frame: cv2.flip(frame, -1), lambda mask: cv2.flip(mask, -1))


def backwards(sequence: Labelled, rng: Rng) -> Labelled:
    return sequence.only(range(len(sequence))[::-1])


def thinned(sequence: Labelled, rng: Rng) -> Labelled:
    return sequence.only(evenly(sorted(sequence.truth), 10))


def _window(sequence: Labelled, rng: Rng, length: int) -> Labelled:
    start = int(np.clip(rng.choice(list(sequence.truth)) - length // 2, 0, max(len(sequence) - length, 0)))
    return sequence.only(range(start, min(start + length, len(sequence))))


def burst(sequence: Labelled, rng: Rng) -> Labelled:
    return _window(sequence, rng, int(rng.integers(5, 11)))


def brief(sequence: Labelled, rng: Rng) -> Labelled:
    """As a camera's first day would give."""
    return _window(sequence, rng, 24)


def stretch(sequence: Labelled, rng: Rng) -> Labelled:
    return _window(sequence, rng, 60)


def vacant(sequence: Labelled, rng: Rng) -> Labelled:
    """For a camera without labels that is known to show no object."""
    nothing = np.zeros(sequence.shape[:2], np.uint8)
    return Labelled(sequence.name, sequence.frames, dict.fromkeys(range(len(sequence)), nothing))


def _rescaled(sequence: Labelled, factor: float) -> Labelled:
    def resized(how: int) -> Change:
        return lambda image: cv2.resize(image, None, fx=factor, fy=factor, interpolation=how)

    return _mapped(
        sequence, resized(cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC), resized(cv2.INTER_NEAREST_EXACT)
    )


def smaller(sequence: Labelled, rng: Rng) -> Labelled:
    return _rescaled(sequence, 0.45)


def larger(sequence: Labelled, rng: Rng) -> Labelled:
    return _rescaled(sequence, 1.6)


def cropped(sequence: Labelled, rng: Rng) -> Labelled:
    height, width = (round(0.6 * side) for side in sequence.shape[:2])
    y, x = rng.integers(sequence.shape[0] - height), rng.integers(sequence.shape[1] - width)

    def crop(image: np.ndarray) -> np.ndarray:
        return image[y : y + height, x : x + width].copy()

    def crop_labels(labels: np.ndarray) -> np.ndarray:
        # An object whose place is unknown may be cut away.
        return np.where(crop(labels) == ANYWHERE, np.uint8(UNSCORED), crop(labels))

    return _mapped(sequence, crop, crop_labels)


def weather(sequence: Labelled, rng: Rng) -> Labelled:
    """Another exposure, white balance and cloud for each frame."""

    def relit(frame: np.ndarray) -> np.ndarray:
        gain = np.exp(rng.normal(-0.1, 0.3) + rng.normal(0, 0.07, 3)).astype(np.float32)
        cloud = 1 - rng.uniform(0, 0.5) * _step(1.5 * field(rng, frame.shape, 5))
        toned = 255 * (frame / np.float32(255)) ** np.float32(np.exp(rng.normal(0, 0.07)))
        return captured(toned * gain * cloud[..., None], rng, 2)

    return _mapped(sequence, relit)


def lamplit(sequence: Labelled, rng: Rng) -> Labelled:
    """A dim scene. In some frames a torch or a lamp lights a pool of it, and shows what the dark hid."""
    size, dim, noise = sequence.shape[:2], rng.uniform(0.1, 0.35), rng.uniform(1, 3)

    def relit(frame: np.ndarray) -> np.ndarray:
        reach = np.float32(np.exp(rng.normal(-1.4, 0.6, 2))) * size[0]
        pool = np.zeros(size, np.float32)
        centre = tuple(rng.uniform(0, 1, 2) * size[::-1])
        cv2.ellipse(pool, (centre, tuple(reach * (4, 1.5)), rng.normal(0, 35)), (1,), -1)
        pool = cv2.GaussianBlur(pool, (0, 0), size[0] * rng.uniform(0.005, 0.06))
        pool *= (rng.random() < 0.3) * rng.uniform(0.3, 1.1) * np.exp(0.3 * field(rng, size, 3))
        return captured(frame * (dim + pool[..., None] * np.exp(rng.normal(0, 0.1, 3))), rng, noise)

    return _mapped(sequence, relit)


def restless(sequence: Labelled, rng: Rng) -> Labelled:
    """Part of the scene ripples and glitters, as water and leaves do."""
    size = sequence.shape[:2]
    where = _step(3 * field(rng, size, 3))
    grain, glitter, sway = rng.uniform(25, 90), rng.uniform(0.05, 0.3), rng.uniform(0.002, 0.008) * size[1]
    rows, columns = np.indices(size, np.float32)

    def stirred(frame: np.ndarray) -> np.ndarray:
        wind = where * np.float32(np.exp(rng.normal(0, 0.4))) * (1 + 0.4 * field(rng, size, 6))
        moved = cv2.remap(
            frame,
            *(axis + sway * wind * field(rng, size, 20) for axis in (columns, rows)),
            cv2.INTER_LINEAR,
            borderMode=cv2.BORDER_REFLECT,
        )
        return captured(moved * np.exp(glitter * wind * field(rng, size, grain))[..., None], rng, 2)

    return _mapped(sequence, stirred)


def days(sequence: Labelled, rng: Rng) -> Labelled:
    """Days and nights: shadows that wander with the sun, lamps, and a band of sky with clouds."""
    size, period = sequence.shape[:2], rng.uniform(25, 60)
    relief = [field(rng, size, 9) + 0.6 * field(rng, size, 30) + 0.4 * field(rng, size, 80) for _ in range(4)]
    lamps = (0.25 + 1.6 * _step(field(rng, size, 8) - 1) * (1 + 0.2 * relief[3]))[..., None] * rng.uniform(
        0.7, 1, 3
    )
    sky = (np.linspace(0, 1, size[0])[:, None] + 0.03 * field(rng, size, 25)[:1] < rng.uniform(0, 0.4))[
        ..., None
    ]
    frames = []
    for place, frame in enumerate(sequence.frames):
        hour = 2 * np.pi * place / period
        day, sun = np.clip(3 * np.sin(hour) + 1.5, 0, 1), np.clip(rng.normal(0.5, 0.5), 0, 1)
        shade = _step(
            3 * (np.cos(hour) * relief[0] + np.sin(hour) * relief[1] + np.sin(2 * hour) * relief[2] - 0.6)
        )
        daylight = (1 - sun * shade[..., None] * (0.5, 0.46, 0.38)) * np.exp(rng.normal(0, 0.06, 3))
        picture = frame * (day * daylight + (1 - day) * lamps).astype(np.float32)
        clouds = _step(
            rng.choice([0.3, 0.3, 0.8, 2.5])
            * (
                field(rng, size, 9)
                + 0.6 * field(rng, size, 24)
                + 0.3 * field(rng, size, 60)
                + rng.normal(-0.5)
            )
        )
        heavens = (90, 140, 210) + clouds[..., None] * (rng.uniform(110, 245) - np.array((90, 140, 210)))
        picture = np.where(sky, heavens * (0.12 + 0.88 * day), picture).astype(np.float32)
        frames.append(captured(picture, rng, 4 - 2 * day))
    return Labelled(
        sequence.name, frames, {place: mask * ~sky[..., 0] for place, mask in sequence.truth.items()}
    )


def infrared(sequence: Labelled, rng: Rng) -> Labelled:
    """A stretch of frames, perhaps only one, is grey, noisy and lit by a flash that fades with distance."""
    size, count = sequence.shape[:2], max(1, round(rng.choice([0, 0.05, 0.15, 0.4, 0.7]) * len(sequence)))
    rows, columns = np.indices(size, np.float32) / np.reshape(size, (2, 1, 1))
    reach = ((rows - 0.8) ** 2 + (columns - 0.5) ** 2) / rng.uniform(0.15, 0.6)
    flash = rng.uniform(0.05, 0.4) + np.exp(0.25 * field(rng, size, 12) - reach)
    mix, start = rng.dirichlet([1, 1, 1]) * 1.6 - 0.2, rng.choice(list(sequence.truth))
    noise, frames = rng.uniform(2, 6), list(sequence.frames)
    for place in range(start, start + count):
        lit = frames[place % len(frames)] @ mix * flash * np.exp(rng.normal(0, 0.1))
        frames[place % len(frames)] = captured(lit, rng, noise)
    return Labelled(sequence.name, frames, sequence.truth)


def misted(sequence: Labelled, rng: Rng) -> Labelled:
    """Through a wet lens: a veil of scattered light, with little of the scene left."""
    size, clear, spread = sequence.shape[:2], rng.uniform(0.08, 0.3), rng.uniform(0.001, 0.006)
    veil = rng.uniform(70, 150) * np.exp(0.12 * field(rng, size, 3) + 0.02 * field(rng, size, 12))[..., None]

    def through(frame: np.ndarray) -> np.ndarray:
        return captured(veil + clear * cv2.GaussianBlur(frame, (0, 0), spread * size[1]), rng, 1)

    return _mapped(sequence, through)


def looming(sequence: Labelled, rng: Rng) -> Labelled:
    """Now and then an object comes so close that it fills much of the frame."""
    frames, truth = list(sequence.frames), {place: mask.copy() for place, mask in sequence.truth.items()}
    for place in list(truth)[2::5]:
        picture, side = frames[place].astype(np.float32), rng.uniform(0.55, 0.98) * min(sequence.shape[:2])
        truth[place][_paste(picture, *_visitor(rng, int(side), sequence.frames[0]), rng, 0)] = OBJECT
        frames[place] = captured(picture, rng, 1)
    return Labelled(sequence.name, frames, truth)


def distant(sequence: Labelled, rng: Rng) -> Labelled:
    """Only small objects, as on a wide view."""
    return visited(sequence, rng, (0.04, 0.08))


def visited(sequence: Labelled, rng: Rng, heights: tuple[float, float] = (0.08, 0.25)) -> Labelled:
    """More objects: figures and plain shapes, some dim, some with a shadow."""
    frames, truth = [], {place: mask.copy() for place, mask in sequence.truth.items()}
    usual, shadow = rng.uniform(*heights) * sequence.shape[0], rng.choice([0, 0, 0.3, 0.45, 0.6])
    for place, frame in enumerate(sequence.frames):
        picture = frame.astype(np.float32)
        for _ in range(rng.integers(3)):
            side = int(np.clip(usual * np.exp(rng.normal(0, 0.45)), 7, 0.7 * min(frame.shape[:2])))
            cover = _paste(picture, *_visitor(rng, side, sequence.frames[0]), rng, shadow)
            if place in truth:
                truth[place][cover] = OBJECT
        frames.append(captured(picture, rng, 1))
    return Labelled(sequence.name, frames, truth)


def _visitor(rng: Rng, side: int, cloth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A colour image about 1 in brightness, and its cover."""
    size = side, round(side * rng.uniform(0.45, 1.3))
    colour, cover = sprite(rng.choice(list(FIGURES)), int(rng.integers(1 << 30)), rng.uniform(0, 6), 40)
    x, y, width, height = cv2.boundingRect((cover > 0.5).view(np.uint8))
    colour, cover = (
        cv2.resize(a[y : y + height, x : x + width], size[::-1], interpolation=cv2.INTER_AREA)
        for a in (colour, cover)
    )
    colour /= cover[..., None] + 1e-3
    if rng.random() < 0.6:
        rows, columns = np.abs(np.indices(size, np.float32).T / (np.array(size) - 1) * 2 - 1).T
        power = rng.choice([2, 3, 20])
        radius = (rows**power + columns**power) ** (1 / power) + rng.uniform(0, 0.15) * np.abs(
            field(rng, size, 4)
        )
        cover = np.clip((1 - radius) * side / 2, 0, 1).astype(np.float32)
        y, x = (rng.integers(length // 2) for length in cloth.shape[:2])
        pattern = cv2.resize(
            cloth[y : y + cloth.shape[0] // 3, x : x + cloth.shape[1] // 3], size[::-1]
        ) + np.float32(20)
        colour = pattern[::-1] ** np.float32(rng.choice([0, 0.3, 0.7, 1]))
    colour = colour * np.exp(rng.normal(0, rng.choice([0.03, 0.2, 0.5]), 3))
    return colour / (colour[cover > 0.5].mean() + 1e-6), cover


def _paste(picture: np.ndarray, colour: np.ndarray, cover: np.ndarray, rng: Rng, shadow: float) -> np.ndarray:
    (height, width), size = cover.shape, picture.shape[:2]
    y, x = rng.integers(size[0] - height + 1), rng.integers(max(size[1] - width, 0) + 1)
    brightness = (picture.mean() + 10) * np.exp(rng.normal(-0.1, 0.6))
    if rng.random() < 0.25:
        brightness = (picture[y : y + height, x : x + width].mean() + 3) * np.exp(
            rng.choice([-1, 1]) * rng.uniform(0.1, 0.3)
        )
    upright = np.array([[1, 0, x], [0, 1, y]], np.float32)
    lying = np.array([[1, -1.2, x + 1.2 * height], [0, 0.35, y + 0.65 * height]], np.float32)
    picture *= 1 - shadow * cv2.blur(cv2.warpAffine(cover, lying, size[::-1]), (3, 3))[..., None]
    alpha, paint = (cv2.warpAffine(a.astype(np.float32), upright, size[::-1]) for a in (cover, colour))
    picture += alpha[..., None] * (np.minimum(paint * brightness, 255) - picture)
    return alpha > 0.5


def bare(seed: int) -> Labelled:
    """An empty scene with little to go by, as under a microscope: a slope of light, perhaps some grain."""
    rng, size = np.random.default_rng(seed), (120, 160)
    grain = sum(rng.choice([0, 0.02, 0.2]) * field(rng, size, cells) for cells in (4, 20, 160))
    scene = (rng.uniform(50, 170) * np.exp(0.1 * field(rng, size, 2) + grain))[..., None] * np.exp(
        rng.normal(0, 0.15, 3)
    )
    flicker, noise = rng.choice([0, 0.1, 0.25]), rng.choice([0, 1, 3, 8])
    frames = [captured(scene * np.exp(rng.normal(0, flicker)), rng, noise) for _ in range(40)]
    return Labelled(f"bare-{seed}", frames, {place: np.zeros(size, np.uint8) for place in range(0, 40, 2)})


def pattern(rng: Rng) -> np.ndarray:
    """A picture that no camera took: blocks, bars, discs and lettering, as on a test card."""
    size = [(240, 320), (384, 512), (120, 160)][rng.integers(3)]
    cells = rng.choice([1, 4, 12, 40]), rng.choice([7, 16, 50])
    levels = [(0, 256), (60, 160)][rng.integers(2)]
    picture = rng.integers(*levels, (*cells, 3), np.uint8)
    picture = cv2.resize(
        picture, size[::-1], interpolation=int(rng.choice([cv2.INTER_NEAREST, cv2.INTER_CUBIC]))
    )
    for _ in range(rng.choice([0, 3, 10])):
        place, colour = rng.integers(size[::-1]).tolist(), rng.integers(0, 256, 3).tolist()
        if rng.random() < 0.6:
            cv2.circle(picture, place, int(rng.integers(4, size[0] // 3)), colour, int(rng.choice([-1, 2])))
        else:
            cv2.putText(
                picture, str(rng.integers(10_000)), place, cv2.FONT_HERSHEY_SIMPLEX, size[0] / 200, colour, 2
            )
    return picture


VARIATIONS = {
    change.__name__: change
    for change in (
        grey,
        flipped,
        backwards,
        thinned,
        burst,
        brief,
        stretch,
        vacant,
        smaller,
        larger,
        cropped,
        weather,
        lamplit,
        restless,
        days,
        infrared,
        misted,
        looming,
        visited,
        distant,
    )
}


def varied(sequence: Labelled, recipe: str) -> Labelled:
    """Apply the variations named in a recipe such as `cropped+visited`, always with the same result."""
    rng = np.random.default_rng(zlib.crc32(f"{sequence.name} {recipe}".encode()))
    for name in filter(None, recipe.split("+")):
        sequence = VARIATIONS[name](sequence, rng)
    return sequence
