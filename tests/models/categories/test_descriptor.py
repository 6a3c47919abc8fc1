from types import SimpleNamespace

import numpy as np
import pytest

from rpca_cli.core.records import Observation
from rpca_cli.models.categories.descriptor import close_up, find_and_describe
from rpca_cli.models.networks.weights import choose, load


def describe(network, frame):
    return find_and_describe(network, frame)[0]


def looking_at_red(seen):
    """A network whose attention follows the red channel, and which notes the pictures that it is given."""

    def attend(picture):
        seen.append(picture)
        patches = picture.reshape(picture.shape[0] // 14, 14, -1, 14, 3).mean(axis=(1, 3)).reshape(-1, 3) + 1
        return np.vstack([patches.mean(axis=0), patches]), patches[:, 0] / patches[:, 0].sum()

    return SimpleNamespace(width=3, attend=attend)


@pytest.mark.parametrize(("masked", "colour"), [(False, (255, 0, 0)), (True, (0, 0, 255))])
def test_the_close_up_follows_the_attention_unless_a_mask_says_otherwise(masked, colour):
    pixels, mask, seen = np.zeros((300, 400, 3), np.uint8), np.zeros((300, 400), bool), []
    pixels[40:100, 50:110, 0], pixels[200:240, 300:340, 2], mask[200:240, 300:340] = 255, 255, True
    describe(looking_at_red(seen), Observation(pixels, pixels.shape, region=mask if masked else None))
    assert seen[1][84, 84] == pytest.approx(colour, abs=1)
    assert 0.15 < seen[1].any(axis=2).mean() < 0.6


def test_the_bit_depth_changes_nothing(random_weights):
    network, pixels = load(choose(random_weights)), np.random.default_rng(0).integers(0, 256, (9, 12))
    pixels[0, 0] = 255
    usual, *others = (
        describe(network, Observation(own, own.shape))
        for own in (pixels.astype(np.uint8), pixels.astype(np.uint16) * 16, np.float32(pixels / 255))
    )
    assert np.array(others) @ usual == pytest.approx(1, abs=2e-3)


@pytest.mark.parametrize("shape", [(1, 1), (1, 3000), (700, 2, 3)])
def test_any_picture_has_a_unit_descriptor(shape):
    descriptor = describe(looking_at_red([]), Observation(np.zeros(shape, np.float32), shape))
    assert np.linalg.norm(descriptor) == pytest.approx(1)


@pytest.mark.parametrize("box", [(100, 80, 100, 50), (0, 0, 100, 50), (300, 250, 100, 50)])
def test_a_close_up_holds_the_whole_box_undistorted_even_at_the_edge(box):
    pixels = np.zeros((300, 400), np.uint8)
    pixels[box[1] : box[1] + box[3], box[0] : box[0] + box[2]] = 255
    shown = close_up(pixels, box)[..., 0] > 127
    assert (shown.any(axis=0).sum(), shown.any(axis=1).sum()) == pytest.approx((160, 80), abs=1)
