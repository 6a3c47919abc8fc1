"""Text that a camera draws in a corner is left out, and scenery is not."""

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from rpca_cli.models.scene.registration.timestamp_overlay import TimestampOverlayFinder
from rpca_cli.models.scene.space import Space
from tests.scenes import scene

SIZE = 240, 320


@pytest.fixture(scope="module")
def frames():
    return scene(8, size=SIZE, clock=False, seed=6)[0]


def overlay_of(frames):
    finder = TimestampOverlayFinder(frames[0].shape, Space(SIZE, 3, 0, 255))
    for frame in frames:
        finder.add(frame)
    return finder.overlay()


@pytest.mark.parametrize(
    ("place", "anchor", "ink", "outline"),
    [
        ((8, 6), "la", "white", "black"),
        ((312, 6), "ra", "black", "white"),
        ((8, 234), "ld", "yellow", "black"),
        ((312, 234), "rd", "white", None),
    ],
)
def test_weather_in_any_corner_is_left_out_at_its_widest(frames, place, anchor, ink, outline):
    rng, font, drawn = np.random.default_rng(0), ImageFont.load_default(13), []
    style = {"anchor": anchor, "align": "left" if anchor[0] == "l" else "right"}
    style |= {"stroke_width": 1, "stroke_fill": outline} if outline else {}
    for number in range(40):
        wind = f"{rng.choice(['N', 'SW', 'WNW'])} {rng.integers(2, 30)} km/h"
        words = f"2025-03-01\n{number // 6:02}:{number % 6}0\n{7 + number / 7:.1f} C\n{wind}"
        picture = Image.fromarray(frames[number % 8])
        ImageDraw.Draw(picture).text(place, words, ink, font, **style)
        drawn.append(np.asarray(picture))
    overlay = overlay_of(drawn)
    text = (np.abs(drawn - np.tile(frames, (5, 1, 1, 1)).astype(int)).max(-1) > 40).any(0)
    assert overlay[text].all() and overlay.mean() < 0.12


def test_a_sign_that_never_changes_is_scenery(frames):
    signed = [Image.fromarray(frame) for frame in frames]
    for picture in signed:
        ImageDraw.Draw(picture).text((8, 6), "NO ENTRY\nPRIVATE LAND", "white", ImageFont.load_default(13))
    assert not overlay_of([np.asarray(picture) for picture in signed]).any()


def test_glittering_leaves_in_a_corner_are_scenery(frames):
    rng, leafy = np.random.default_rng(0), frames.copy()
    gaps = rng.random((60, 120)) < 0.15
    for frame in leafy:
        frame[:60, :120] = 255 * (gaps & (rng.random(gaps.shape) < 0.9))[..., None]
    assert not overlay_of(leafy).any()
