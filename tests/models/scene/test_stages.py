"""Single stages, on input whose answer is known."""

import cv2
import numpy as np
import pytest

from rpca_cli.core.imageops import blur, dilate, regions
from rpca_cli.models.scene.detection.masks import find_objects
from rpca_cli.models.scene.detection.network import Logits
from rpca_cli.models.scene.exemplars import Exemplars
from rpca_cli.models.scene.learning.ghosts import ghost_score
from rpca_cli.models.scene.learning.initialisation import initial_inliers
from rpca_cli.models.scene.learning.light_states import light_states
from rpca_cli.models.scene.learning.reinclusion import reincluded
from rpca_cli.models.scene.registration.alignment import edge_spectra, find_shifts, moved
from rpca_cli.models.scene.registration.timestamp_overlay import TimestampOverlayFinder
from rpca_cli.models.scene.sample import CAPACITY, FrameSample
from rpca_cli.models.scene.space import Space
from tests.scenes import scene

SPACE = Space((60, 80), 3, 0, 255)


def planes_of(frames):
    planes = np.stack([SPACE.planes(frame) for frame in frames])
    return planes, np.ones((len(frames), *SPACE.size), np.float32)


def test_pixels_inverts_planes():
    frame = np.random.default_rng(0).integers(0, 256, (60, 80, 3), np.uint8)
    assert SPACE.pixels(SPACE.planes(frame)) == pytest.approx(frame, abs=0.01)


def test_an_image_is_filtered_without_its_neighbours_in_the_stack():
    stack = np.zeros((3, 8, 8), np.float32)
    stack[0], stack[2] = 1, 1
    assert not blur(stack, 5)[1].any() and not dilate(stack, 5)[1].any()
    assert regions(np.ones((3, 8, 8), bool))[0] == 4


def test_a_shift_is_found_to_a_fraction_of_a_pixel(day):
    planes, known = planes_of(day.clean[[0, 30]])
    planes[1, 0] = moved(planes[1, 0], np.array([2.5, -1.25, 0, 0]))
    spectra = edge_spectra(planes[:, 0], known)
    assert find_shifts(spectra[1:], spectra[0]).offsets[0] == pytest.approx([2.5, -1.25, 0, 0], abs=0.25)


def test_initialisation_finds_a_background_that_shows_in_a_fifth_of_the_frames(day):
    rng, frames = np.random.default_rng(0), day.clean[:1].repeat(30, 0)
    frames[6:, 40:80, 40:100] = rng.integers(0, 256, frames[6:, 40:80, 40:100].shape)
    inliers = initial_inliers(*planes_of(frames), np.ones(30, np.float32))[:, 20:40, 20:50]
    assert inliers[:6].all() and not inliers[6:].any()


def test_a_ghost_is_told_from_an_object_by_where_its_outline_is(day):
    with_box = day.clean[0].copy()
    with_box[70:100, 40:80] = 250, 40, 200
    (empty, boxed), _ = planes_of([day.clean[0], with_box])
    outlying = np.abs(empty - boxed).sum(0)[None] > 0.1
    assert ghost_score(empty[None], boxed[None], outlying)[0, 42, 30] > 0.3
    assert ghost_score(boxed[None], empty[None], outlying)[0, 42, 30] < -0.3


def test_night_is_a_state_of_the_light_and_a_lorry_is_not(day):
    frames, _, _ = scene(24, 60, night=True, seed=4)
    states = light_states(*planes_of(frames))
    assert len(set(states[2:8])) == len(set(states[16:21])) == 1 and states[4] != states[18]
    frames = day.clean[:1].repeat(20, 0)
    frames[10:, 20:, 30:] = 200, 30, 30
    assert not light_states(*planes_of(frames)).any()


@pytest.mark.parametrize("clock", [True, False])
def test_the_timestamp_overlay_is_found_where_there_is_one(clock):
    frames, _, _ = scene(12, size=(240, 320), clock=clock, seed=6)
    finder = TimestampOverlayFinder(frames[0].shape, SPACE)
    for frame in frames:
        finder.add(frame)
    overlay = finder.overlay()
    assert overlay[-3:].all() == clock and not overlay[: -6 if clock else None].any()


def test_the_parts_of_one_object_get_one_box_and_two_objects_two():
    outline, presence = np.full((2, 60, 120), -8, np.float32)
    presence[:45, :60], presence[50:, 100:] = 5, -1
    outline[5:35, 5:30], outline[37:42, 10:14], outline[5:35, 36:56], outline[52:56, 108:112] = 6, 3, 6, 3
    outline[10:14, 10:14], outline[20:30, 15:25] = -1, -8
    found = find_objects(Logits(outline, presence), 0.5, (120, 240))
    assert [(b.x, b.y, b.width, b.height) for b in found.blobs] == [
        pytest.approx(box, abs=1) for box in ((10, 10, 50, 74), (72, 10, 40, 60))
    ]
    assert found.mask[24, 24] and not found.mask[50, 40], "a doubtful hole is filled, and a clear gap is not"
    (miss,) = found.near_misses
    assert (miss.x, miss.y, miss.width) == (216, 104, 8) and miss.score < 0.5 < found.score


def test_a_lamp_that_is_on_in_every_dark_frame_is_reincluded_and_a_visitor_is_not():
    dark = np.arange(40) % 2 == 0
    inliers, known = np.ones((2, 40, 4, 4), np.float32)
    inliers[dark, 0, 0], inliers[[3, 8, 9], 2, 2] = 0, 0
    found = reincluded((dark[:, None] != dark) * 1.0, inliers, known, np.ones(40, bool), generous=False)
    assert found[dark, 0, 0].all() and found.sum() == dark.sum()


def test_a_look_that_recurs_is_near_its_exemplars_and_a_frame_does_not_vouch_for_itself(day):
    frames = day.clean[:1].repeat(12, 0) + np.random.default_rng(0).integers(
        0, 3, (12, 120, 160, 1), np.uint8
    )
    frames[::3, 60:100, 16:48:8], frames[1, 60:100, 112:144:8] = 0, 0
    brightness = np.stack([Space((120, 160), 1, 0, 255).planes(frame)[0] for frame in frames])
    exemplars = Exemplars.of(brightness)
    recurring, single = (exemplars.distances(brightness[frame])[0] for frame in (0, 1))
    assert single[10, 16] > recurring[10, 4] + 3


def test_sunlit_leaves_beside_the_clock_are_not_part_of_it():
    frames, _, _ = scene(12, size=(240, 320), clock=True, seed=6)
    frames[:, 200:222] = 255 * (np.random.default_rng(0).random((22, 320, 1)) < 0.3)
    finder = TimestampOverlayFinder(frames[0].shape, SPACE)
    for frame in frames:
        finder.add(frame)
    assert finder.overlay()[-3:].all() and not finder.overlay()[:-6].any()


def test_thinning_keeps_a_rare_light_and_the_total_weight(day):
    night = cv2.multiply(day.clean[0], (0.2, 0.2, 0.2, 0))
    sample = FrameSample.of(*planes_of([night, *day.clean, *day.clean, *day.clean]), np.ones(121))
    thinned = sample.thinned()
    assert len(thinned) == CAPACITY and thinned.weights.sum() == pytest.approx(121)
    assert np.array_equal(thinned.codes[0], sample.codes[0])


def test_a_turn_and_a_zoom_are_found(day):
    brightness, offset = Space((120, 160), 1, 0, 255).planes(day.clean[0])[0], np.array([2, -1, 1, -2.5])
    spectra = edge_spectra(np.stack([brightness, moved(brightness, offset)]), np.ones((2, 120, 160), bool))
    assert find_shifts(spectra[1:], spectra[0]).offsets[0] == pytest.approx(offset, abs=0.4)
