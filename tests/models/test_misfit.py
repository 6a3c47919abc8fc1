"""The published methods on images that are not of a fixed scene."""

import cv2
import numpy as np
import pytest

import rpca_cli
from tests.subspaces import learn


def turning(count=48):
    """A spotted toy that turns once on a black ground."""
    views = np.zeros((count, 64, 64), np.uint8)
    for view, angle in zip(views, np.linspace(0, 2 * np.pi, count, endpoint=False), strict=True):
        cv2.ellipse(view, (32, 36), (int(22 + 6 * np.cos(2 * angle)), 22), 0, 0, 360, 170, -1)
        cv2.circle(view, (int(32 + 16 * np.sin(angle)), 13), 9, 210, -1)
        cv2.circle(view, (int(32 + 16 * np.sin(angle + 1)), 30), 2, 20, -1)
    noise = np.random.default_rng(0).normal(0, 3, views.shape)
    return np.where(views > 0, views + noise, 0).astype(np.uint8)


@pytest.mark.parametrize("method", ["pca", "rpca", "oja"])
def test_clean_views_are_empty_and_a_cover_or_speckle_is_found(method, tmp_path):
    views = turning()
    rpca_cli.save_model(learn(views, method, rank=8), tmp_path / "model.npz")
    model = rpca_cli.load_model(tmp_path / "model.npz")
    assert rpca_cli.detect_outliers(model, views).verdict.count("objects") <= 4
    covered, speckled = views[::8].copy(), views[::8].copy()
    covered[:, 34:52, 22:42] = 0
    speckled[:, 24:52:4, 20:44:4] = 0
    assert rpca_cli.detect_outliers(model, covered).mask[:, 38:48, 26:38].mean() > 0.95
    assert rpca_cli.detect_outliers(model, speckled).mask[:, 36:52:4, 24:44:4].mean() > 0.75


def test_small_things_in_every_frame_of_a_letterboxed_scene_are_still_found():
    rng = np.random.default_rng(0)
    frames = cv2.GaussianBlur(rng.uniform(0, 255, (48, 64)), (0, 0), 1) + rng.normal(0, 1, (24, 48, 64))
    for at, frame in enumerate(frames):
        frame[8 + at : 11 + at, 2 * at : 2 * at + 3] = 255
    frames[:, :8] = frames[:, -8:] = 0
    assert set(rpca_cli.detect_outliers(learn(frames, "rpca", rank=1), frames).verdict) == {"objects"}


def test_faces_under_hard_light_are_told_apart_by_their_detail():
    rng, (y, x) = np.random.default_rng(0), np.mgrid[-1:1:32j, -1:1:32j]

    def lit(texture, count):
        """A dome whose unlit side is black."""
        angles, heights = rng.uniform(0, 2 * np.pi, (count, 1, 1)), rng.uniform(-0.3, 0.9, (count, 1, 1))
        light = (x * np.cos(angles) + y * np.sin(angles) + heights).clip(0.03, 1)
        return 200 * texture * light + rng.normal(0, 1, (count, 32, 32))

    textures = [1 + 0.2 * cv2.GaussianBlur(rng.normal(size=(32, 32)), (0, 0), 0.8) for _ in range(6)]
    categories = rpca_cli.learn_categories({str(at): lit(one, 6) for at, one in enumerate(textures)})
    new, answers = np.concatenate([lit(one, 10) for one in textures]), np.repeat(list(categories), 10)
    default, plain = (
        np.mean([match.category for match in rpca_cli.categorise(categories, new, plain=plain)] == answers)
        for plain in (False, True)
    )
    assert default > 0.9 and plain < 0.6


def test_categories_that_differ_only_in_fine_detail_are_told_apart():
    rng, stripes = np.random.default_rng(0), np.tile([10.0, -10.0], (96, 48))
    weaves = {"down": stripes, "across": stripes.T}

    def cloths(weave, count):
        return 120 + weave + rng.normal(0, 10, (count, 1, 1)) + rng.normal(0, 4, (count, 96, 96))

    categories = rpca_cli.learn_categories({name: cloths(weave, 4) for name, weave in weaves.items()})
    for name, weave in weaves.items():
        new = cloths(weave, 8)
        new[4:, :40, :40] = 255
        assert [match.category for match in rpca_cli.categorise(categories, new)] == [name] * 8
