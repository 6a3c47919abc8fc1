"""What the networks are trained on. The training itself needs PyTorch, and is not run here."""

import numpy as np
import pytest

from benchmarks.labelled import OBJECT, load
from rpca_cli.models.scene.detection.evidence import with_surroundings
from rpca_cli.models.scene.detection.inputs import CHANNELS, RESIDUAL, network_inputs
from rpca_cli.models.scene.learning.learn_scene import learn_scene
from rpca_cli.models.scene.placement import placed_frames
from training import clips
from training.distractors import CHANCES
from training.examples import CROP, batches, cropped, example_of
from training.pasting import Cutouts, paste
from training.sources import IN_BOX, read_manifest
from training.variations import VARIATIONS, varied


@pytest.fixture(scope="module")
def sequence(captures):
    return load(captures, captures)


@pytest.fixture(scope="module")
def cutouts(sequence):
    return Cutouts.of([], sequence.frames)


@pytest.mark.parametrize("variation", sorted(VARIATIONS.keys() - {"vacant", "stretch"}))
def test_a_variation_changes_the_frames_and_keeps_their_truth(sequence, variation):
    changed = varied(sequence, variation)
    assert not np.array_equal(changed.frames, sequence.frames)
    assert changed.truth and all(mask.shape == changed.shape[:2] for mask in changed.truth.values())


def test_training_sees_the_inputs_that_judging_does(sequence, cutouts):
    scene, clip = learn_scene(sequence), clips.clip_of(sequence)
    ((frame, around),) = with_surroundings(placed_frames(scene, sequence.read([4, 5, 6])), range(1, 2))
    judged = network_inputs(frame.view, frame.aligned, around.adjacent)
    assert example_of(clip, 5, None, np.random.default_rng(0)).inputs == pytest.approx(judged, abs=0.01)
    ((inputs, labels),) = next(batches([(clip, 1)], cutouts, 4, cropped, np.random.default_rng(0)))
    assert inputs.shape == (4, CHANNELS, *CROP) and np.isfinite(inputs).all()
    assert np.abs(inputs[:, RESIDUAL][:, 0])[labels == OBJECT].mean() > 0.5


def test_a_pasted_object_is_labelled_where_it_changed_the_frame(sequence, cutouts):
    rng, labelled = np.random.default_rng(0), 0
    for _ in range(20):
        frames, labels = np.float32(sequence.frames[:3]), np.zeros(sequence.shape[:2], np.uint8)
        # Plants may hide a part of it.
        paste(frames, labels, np.full(labels.shape, 0.02), cutouts, rng)
        assert (frames[1] != sequence.frames[1]).any(-1)[labels == OBJECT].sum() >= 0.6 * (
            labels == OBJECT
        ).sum()
        labelled += (labels == OBJECT).any()
    assert labelled > 12


@pytest.mark.parametrize("distractor", CHANCES, ids=lambda change: change.__name__)
def test_a_distractor_changes_the_judged_frame(sequence, distractor):
    frames = np.float32(sequence.frames[:3])
    distractor(frames, np.random.default_rng(1))
    assert np.isfinite(frames).all() and np.abs(frames[1] - sequence.frames[1]).max() > 3


def test_boxes_become_labels(labelled_data):
    (camera,) = read_manifest(labelled_data, labelled_data / "m.toml")
    frame, ((x, y, width, height), *_) = next(iter(camera.boxes().items()))
    labels = camera.load().truth[[path.name for path in camera.paths].index(frame)]
    assert (labels[y : y + height, x : x + width] == IN_BOX).all() and (labels == 0).any()


def test_a_cached_clip_does_not_outlive_a_change_to_learning(labelled_data, tmp_path, monkeypatch):
    sources, learnt = read_manifest(labelled_data, labelled_data / "m.toml"), []
    monkeypatch.setattr(clips, "learn_scene", lambda frames: learnt.append(1) or learn_scene(frames))
    for code in "before", "before", "after":
        monkeypatch.setattr(clips, "_code_hash", lambda code=code: code)
        assert len(list(clips.prepared_clips(sources, tmp_path, generated=0))) == 1
    assert len(learnt) == 2
