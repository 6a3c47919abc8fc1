import numpy as np
import pytest

from sample_data.generate import save_image
from tests.running import QUICK, refusal, rpca, summary

# Two hits, one false alarm on a shadow, two misses, and two marks that are not scored.
LABELS = np.array([[255, 255, 255, 255, 50, 85, 170, 0]], np.uint8)
MASK = np.array([[1, 1, 0, 0, 1, 1, 1, 0]], bool)


def score(tmp_path, masks, truths):
    for name, image in masks.items():
        save_image(tmp_path / "found" / name, image)
    for name, image in truths.items():
        save_image(tmp_path / "truth" / name, image)
    return "evaluate", tmp_path / "found", tmp_path / "truth"


@pytest.mark.parametrize(
    ("mask", "truth"),
    [("a/x.png", "a/x.bmp"), ("in000012.png", "gt000012.png"), ("cam1_12.png", "gt012.png")],
)
def test_cdnets_labels_are_scored_on_the_frames_with_a_truth(tmp_path, mask, truth):
    scores = summary(*score(tmp_path, {mask: MASK, "in000013.png": ~MASK}, {truth: LABELS}))
    figures = [scores[key] for key in ("precision", "recall", "f_measure", "frames")]
    assert figures == pytest.approx([2 / 3, 1 / 2, 4 / 7, 1])


@pytest.mark.parametrize(
    "truth", [MASK.astype(np.uint8), np.dstack([MASK * np.uint8(255)] * 3), MASK * np.uint16(65535)]
)
def test_binary_truth_may_be_saved_in_any_form(tmp_path, truth):
    assert summary(*score(tmp_path, {"1.png": MASK}, {"1.png": truth}))["f_measure"] == 1


def test_counts_are_pooled_and_a_truth_without_a_mask_is_told(tmp_path):
    truths = dict.fromkeys(["1.png", "2.png", "3.png"], LABELS)
    done = rpca(*score(tmp_path, {"1.png": MASK, "2.png": LABELS == 255}, truths), "-q")
    assert "F-measure  0.8000" in done.out
    assert "1 of the 3" in done.err


@pytest.mark.parametrize(
    ("masks", "cause"),
    [
        ({"other.png": MASK}, "shares a name"),
        ({"a1.png": MASK, "b1.png": MASK}, "the same number"),
        ({"in1.png": MASK[:, :4]}, "4x1"),
    ],
)
def test_what_cannot_be_paired_is_refused(tmp_path, masks, cause):
    assert cause in refusal(*score(tmp_path, masks, {"gt1.png": LABELS}), code=3)


def test_frames_whose_empty_masks_were_not_written_still_count(captures, tmp_path):
    command = "detect-outliers", captures / "frames", *QUICK, "--sensitivity", 0.1, "-o"
    assert summary(*command, tmp_path / "a")["counts"]["empty"] > 0
    rpca(*command, tmp_path / "b", "--format", "npz", "--masks", "objects")
    expected = summary("evaluate", tmp_path / "a/masks", captures / "truth")
    scores = summary("evaluate", tmp_path / "b", captures / "truth")
    assert scores["frames"] == expected["frames"] == 30
    assert scores["recall"] == pytest.approx(expected["recall"], abs=0.01)
