import cv2
import numpy as np
import pytest

import rpca_cli
from rpca_cli.models import axis_images
from sample_data.generate import portrait
from tests.scenes import scene


def test_the_background_behind_objects_is_restored(day):
    restored = rpca_cli.reconstruct(day.model, day.frames).reconstruction
    assert np.abs(restored - day.clean)[day.truth].mean() < 6


def test_filling_outliers_keeps_every_other_pixel(day):
    restored = rpca_cli.reconstruct(day.model, day.frames, fill="outliers").reconstruction
    near = np.stack([cv2.dilate(mask.view(np.uint8), np.ones((15, 15))) for mask in day.truth]) > 0
    assert np.array_equal(restored[~near], day.frames[~near])
    assert np.abs(restored - day.clean)[day.truth].mean() < 6


def test_filling_a_gap_changes_only_the_gap(day):
    missing = np.zeros((120, 160), bool)
    missing[40:70, 90:130] = True
    holed = day.clean[:5] * ~missing[..., None]
    restored = rpca_cli.reconstruct(day.model, holed, fill="missing", missing=missing).reconstruction
    assert np.array_equal(restored[:, ~missing], holed[:, ~missing])
    assert np.abs(restored - day.clean[:5])[:, missing].mean() < 6


def test_a_large_frame_is_restored_more_sharply_than_the_working_size_allows():
    frames, _, clean = scene(12, 1, size=(360, 480), seed=2, noise=1)
    model = rpca_cli.learn(frames)
    shrunk = cv2.resize(clean[0], model.mean.shape[1::-1], interpolation=cv2.INTER_AREA)
    blurred, restored = (
        cv2.resize(shrunk, (480, 360)),
        rpca_cli.reconstruct(model, frames[:1]).reconstruction[0],
    )

    def fine_error(picture):
        error = picture.astype(np.float32) - clean[0]
        return np.abs(error - cv2.blur(error, (5, 5))).mean()

    assert fine_error(restored) < 0.8 * fine_error(blurred)


def test_the_components_are_orthonormal_and_ordered(day):
    flat = day.model.components.reshape(day.model.rank, -1)
    assert flat @ flat.T == pytest.approx(np.eye(day.model.rank), abs=1e-3)
    assert (np.diff(day.model.eigenvalues) <= 0).all()
    assert day.model.meta["converged"] and day.model.meta["frames"] == 40


def test_the_eigenimages_of_a_grey_scene_are_grey(day):
    axes = axis_images(rpca_cli.learn(day.frames[..., 1:2].repeat(3, -1)))
    assert np.ptp(axes[0], axis=-1).max() < 0.01 * np.abs(axes[0]).max()


def test_an_object_is_filled_from_its_own_week(day):
    frames = day.clean[:1] + np.random.default_rng(1).normal(0, 1, (30, 120, 160, 1))
    # The ground has a new pattern every five frames, which no model of a few axes holds.
    patterns = np.random.default_rng(0).normal(0, 0.15, (6, 120, 160))
    weeks = np.exp([cv2.blur(one, (3, 3)) for one in patterns]).repeat(5, 0)[..., None]
    clean = (frames * weeks).clip(0, 255).astype(np.uint8)
    visited, box = clean.copy(), np.s_[12, 70:95, 60:90]
    visited[box] = 220, 30, 40
    model = rpca_cli.learn(visited, rank=2)
    among, alone = (
        rpca_cli.reconstruct(model, visited[12 - n : 13 + n], fill="outliers").reconstruction[n]
        for n in (2, 0)
    )
    assert np.abs(among[box[1:]] - clean[box]).mean() < 0.6 * np.abs(alone[box[1:]] - clean[box]).mean()


def test_gaps_in_frames_of_no_fixed_scene_are_filled_better_than_by_the_mean():
    frames = np.stack([portrait(("car", "deer", "walker")[seed % 3], seed) for seed in range(45)])
    missing = np.zeros(frames.shape[:3], bool)
    for gap, (top, left) in zip(missing, np.random.default_rng(0).integers(26, size=(45, 2)), strict=True):
        gap[top : top + 22, left : left + 30] = True

    def error(method):
        model = rpca_cli.learn(frames * ~missing[..., None], method=method, missing=missing)
        filled = rpca_cli.reconstruct(model, frames * ~missing[..., None], fill="missing", missing=missing)
        return np.square(filled.reconstruction - frames)[missing].mean()

    assert error("auto") < error("mean-fill")


def test_an_object_is_removed_with_its_shadow():
    frames, truth, clean = scene(shadows=True, seed=3)
    shadows = ((clean.astype(int) - frames).min(-1) > 20) & ~truth
    restored = rpca_cli.reconstruct(rpca_cli.learn(frames, method="pixels"), frames, fill="outliers")
    assert shadows.sum() > 500 and np.abs(restored.reconstruction - clean)[shadows].mean() < 10
