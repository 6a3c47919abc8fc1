import cv2
import numpy as np
import pytest

import rpca_cli


@pytest.fixture(scope="module")
def colloids():
    """Faint spots of 4 pixels that wander over an uneven field: 12 frames, and the spots' x and y."""
    rng, (rows, columns) = np.random.default_rng(0), np.mgrid[:300, :420]
    grid = np.stack(np.meshgrid(np.arange(30, 400, 36), np.arange(30, 280, 36)), -1).reshape(-1, 2)
    places = grid + rng.integers(-12, 13, (12, *grid.shape))
    frames = np.zeros((12, 300, 420), np.float32)
    for frame, own in zip(frames, places, strict=True):
        frame[own[:, 1], own[:, 0]] = 2
        frame[:] = (1 - cv2.GaussianBlur(frame, (0, 0), 1.3)) * (
            170 - 0.1 * np.hypot(rows - 120, columns - 200)
        )
    return np.rint(frames + rng.normal(0, 1.5, frames.shape)).astype(np.uint8), places


@pytest.mark.filterwarnings("error")
def test_min_size_finds_each_particle_once(colloids):
    frames, places = colloids
    found = rpca_cli.detect_outliers(rpca_cli.learn(frames, min_size=3), frames)
    for blobs, own in zip(found.objects, places, strict=True):
        centres = np.array([(blob.x + blob.width / 2, blob.y + blob.height / 2) for blob in blobs])
        assert (
            len(blobs) - len(own) in (0, 1)
            and np.linalg.norm(centres[:, None] - own, axis=2).min(0).max() < 2
        )


def test_without_it_the_option_is_named_and_the_depth_changes_nothing(colloids):
    verdicts = []
    for frames in colloids[0], colloids[0] * np.uint16(257), colloids[0].astype(np.uint16):
        with pytest.warns(UserWarning, match="--min-size"):
            verdicts.append(rpca_cli.detect_outliers(rpca_cli.learn(frames), frames).verdict)
    assert verdicts[0] == verdicts[1] == verdicts[2] and "camera-moved" not in verdicts[0]


def test_min_size_leaves_out_smaller_objects(day):
    def sizes(**options):
        found = rpca_cli.detect_outliers(day.model, day.frames[:16], **options)
        return sorted(max(blob.width, blob.height) for blobs in found.objects for blob in blobs)

    every = sizes()
    least = every[len(every) // 2]
    assert sizes(min_size=least) == [size for size in every if size >= least] != every
