"""The error of reconstructions, and the rate of correct categories."""

import numpy as np
import pytest

from sample_data.generate import save_image
from tests.running import refusal, rpca, summary

CLEAN = np.random.default_rng(0).integers(20, 200, (6, 8, 10), np.uint8)
INSIDE = np.broadcast_to(np.arange(10) < 2, CLEAN.shape)


def folder_of(folder, images, stem=""):
    for at, image in enumerate(images):
        save_image(folder / f"{stem}{at}.png", image)
    return folder


def test_photos_get_their_error_overall_and_by_the_masks(tmp_path):
    built = folder_of(tmp_path / "built", CLEAN + np.where(INSIDE, 10, 1).astype(np.uint8))
    clean, masks = folder_of(tmp_path / "clean", CLEAN, "in"), folder_of(tmp_path / "masks", INSIDE, "gt")
    scores = summary("evaluate", built, clean, "--masks", masks)
    assert (scores["mean_squared_error"], scores["mean_absolute_error"]) == pytest.approx((20.8, 2.8))
    assert (scores["inside"]["rms_error"], scores["outside"]["rms_error"]) == pytest.approx((10, 1))
    assert summary("evaluate", built, clean, "--masks", masks / "gt0.png") == scores
    assert "inside          10        10       100" in rpca("evaluate", built, clean, "--masks", masks).out
    deep = folder_of(tmp_path / "deep", CLEAN * np.uint16(257))
    assert summary("evaluate", deep, clean)["rms_error"] == pytest.approx(0, abs=1e-9)
    for pair in (built, masks), (masks, clean):
        assert "masks holds masks" in refusal("evaluate", *pair, code=3)
    (masks / "gt3.png").unlink()
    assert "no mask for" in refusal("evaluate", built, clean, "--masks", masks, code=3)


@pytest.mark.parametrize(("format", "slack"), [("npz", 1e-3), ("png", 0.1), ("tiff", 0.1)])
def test_the_error_at_each_rank_is_what_the_dropped_eigenvalues_say(tmp_path, format, slack):
    clean, model = folder_of(tmp_path / "clean", CLEAN), tmp_path / "m.npz"
    rpca("learn", clean, "--method", "pca", "--rank", 5, "-o", model)
    eigenvalues = summary("info", model)["eigenvalues"]
    for rank in (1, 3):
        rpca("reconstruct", clean, "-m", model, "--rank", rank, "--format", format, "-o", tmp_path / "out")
        error = summary("evaluate", tmp_path / "out", clean)["rms_error"]
        assert error == pytest.approx((sum(eigenvalues[rank:]) / 80) ** 0.5, abs=slack)
    assert "has 5 axes" in refusal(
        "reconstruct", clean, "-m", model, "--rank", 6, "-o", tmp_path / "x", code=2
    )


def test_vectors_are_compared_where_the_clean_ones_are_known(tmp_path):
    vectors = np.random.default_rng(0).normal(size=(5, 12))
    np.save(tmp_path / "built.npy", vectors + 0.5)
    np.save(tmp_path / "clean.npy", np.where(np.eye(5, 12), np.nan, vectors))
    scores = summary("evaluate", tmp_path / "built.npy", tmp_path / "clean.npy")
    assert (scores["rms_error"], scores["values"]) == pytest.approx((0.5, 55))


def test_categories_get_their_accuracy_and_confusion(tmp_path):
    answers = "cat/0.png,cat,cat\ncat/1.png,cat,dog\ndog/2.png,dog,dog\ndog/3.png,,\nx/4.png,cat,cat\n"
    (tmp_path / "found.csv").write_text(f"frame,category,guess\n{answers}")
    (tmp_path / "true.csv").write_text("Pets\nFrame;Species\n0.png;Cat\n1;cat\ndog\\2.png;dog\n3.png;dog\n")
    scores = summary("evaluate", tmp_path / "found.csv", tmp_path / "true.csv")
    assert (scores["accuracy"], scores["unlabelled"]) == (0.5, 1)
    assert scores["confusion"] == {
        "cat": {"cat": 1, "dog": 1, "unknown": 0},
        "dog": {"cat": 0, "dog": 1, "unknown": 1},
    }
    for at in range(4):
        save_image(tmp_path / f"true/{'dog' if at > 1 else 'cat'}/{at}.png", CLEAN[at])
    assert summary("evaluate", tmp_path / "found.csv", tmp_path / "true") == scores
    assert "dog     0    1        1" in rpca("evaluate", tmp_path / "found.csv", tmp_path / "true").out
