"""Applying, storing and updating the models of the published methods."""

import json
import pickle
import tracemalloc

import numpy as np
import pytest

import rpca_cli
from rpca_cli import models
from rpca_cli.api.arrays import ArraySource
from rpca_cli.core.memory import machine_memory
from rpca_cli.models.eigenspace.memory import estimate
from rpca_cli.solvers.catalogue import METHODS
from tests.subspaces import PUBLISHED, degrees, learn, planted

ONLINE = ["oja", "xu-yuille", "em mode=online"]


def lit(count=16, seed=0):
    """Colour frames of one scene under a changing gain."""
    scene, rng = np.random.default_rng(0).uniform(60, 160, (12, 16, 3)), np.random.default_rng(seed)
    frames = scene * rng.uniform(0.7, 1.3, (count, 1, 1, 1)) + rng.normal(0, 1, (count, 12, 16, 3))
    return frames.round().astype(np.uint8)


def with_box(frames):
    frames = frames.copy()
    frames[:, 2:6, 8:12] = 255
    return frames


@pytest.mark.parametrize("method", PUBLISHED)
def test_every_model_survives_its_file_and_finds_an_object(method, tmp_path):
    rpca_cli.save_model(learn(lit(), method, 1), tmp_path / "model.npz")
    model = pickle.loads(pickle.dumps(rpca_cli.load_model(tmp_path / "model.npz")))
    found = rpca_cli.detect_outliers(model, np.concatenate([lit(1, 5), with_box(lit(1, 6))]))
    assert found.verdict == ["empty", "objects"]
    assert found.score[0] < 0.5 < found.score[1] <= 1
    assert found.mask[1, 2:6, 8:12].all()
    if METHODS[method].robust_to:
        (box,) = found.objects[1]
        assert (box.x, box.y, box.width, box.height) == (8, 2, 4, 4)


def test_sensitivity_only_adds_to_a_mask():
    model, frames = learn(lit(), "pca", 1), with_box(lit(3, 1))
    low, middle, high = (rpca_cli.detect_outliers(model, frames, sensitivity=s).mask for s in (0, 0.5, 1))
    assert (low <= middle).all() and (middle <= high).all() and low.sum() < high.sum()


def test_filling_outliers_keeps_every_other_pixel():
    clean = lit(2, 1)
    filled = rpca_cli.reconstruct(learn(lit(), "rpca", 1), with_box(clean), fill="outliers").reconstruction
    assert np.abs(filled - clean).max() < 6
    assert np.array_equal(filled[:, 6:], clean[:, 6:])


@pytest.mark.parametrize("method", ["pca", "irls", "oja"])
def test_a_small_grey_model_answers_at_the_frames_own_size(method):
    model, frames = learn(lit(), method, 1, scale=0.5, grey=True), with_box(lit(1, 1))
    assert (model.shape, model.mean.shape) == ((12, 16, 3), (6, 8))
    assert rpca_cli.reconstruct(model, frames).reconstruction.shape == frames.shape
    assert rpca_cli.detect_outliers(model, frames).mask[0, 3:5, 9:11].all()


def test_frames_of_another_aspect_are_refused():
    with pytest.raises(rpca_cli.InputError, match="for frames of 16×12, not frames of 8×12"):
        rpca_cli.reconstruct(learn(lit(), "pca"), lit()[:, :, :8])


def test_a_frame_with_nothing_known_is_skipped():
    found = rpca_cli.detect_outliers(learn(lit(), "rpca"), np.full((1, 12, 16, 3), np.nan))
    assert found.verdict == ["skipped"] and not found.mask.any()


@pytest.mark.parametrize("name", ["mean", "components", "eigenvalues", "coefficients", "counts"])
def test_arrays_that_do_not_fit_are_refused(name):
    arrays, meta = models.to_arrays(learn(lit(), "pca"))
    with pytest.raises(ValueError, match="does not fit"):
        models.from_arrays(arrays | {name: arrays[name][..., :1]}, json.loads(json.dumps(meta)))


@pytest.mark.parametrize(
    ("method", "params", "message"),
    [
        ("rpca", {"treshold": 3}, "no parameter 'treshold'; it has k_prime, threshold"),
        ("rpca", {"threshold": "nan"}, "takes a number above 0"),
        ("rpca", {"k_prime": "1.5"}, "takes a whole number"),
        ("oja", {"rule": 34}, "takes 31 or 32 or 33"),
        ("pca", {"alpha": 1}, "it has none"),
        ("irsl", {}, "did you mean irls"),
    ],
)
def test_bad_settings_name_the_remedy(method, params, message):
    with pytest.raises(rpca_cli.UsageError, match=message):
        learn(lit(), method, params=params)


class Unread:
    shape = (3000, 4000, 3)

    def __len__(self):
        return 100_000

    def read(self, indices, at_least=None):
        raise AssertionError("the estimate comes before any reading")


def test_too_large_a_matrix_is_refused_before_reading():
    with pytest.raises(rpca_cli.InputError, match=r"--scale.*streaming"):
        models.learn_model(Unread(), models.LearnSettings("rpca"))


@pytest.mark.parametrize(
    ("groups", "file"),
    [
        ("0::/jobs/one", "jobs/memory.max"),
        ("4:memory:/box", "memory/box/memory.limit_in_bytes"),
        ("", "memory.max"),
    ],
)
def test_a_containers_limit_counts(tmp_path, groups, file):
    for name, text in {"proc/self/cgroup": groups, f"sys/fs/cgroup/{file}": "5000\n"}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert machine_memory(tmp_path) == 5000
    (tmp_path / "sys/fs/cgroup" / file).write_text("max\n")
    assert machine_memory(tmp_path) > 10**8


def peak_of(frames, variant):
    tracemalloc.start()
    try:
        learn(frames, variant)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("method", ["pca", "wpca", "mppca-smooth", "rpca", "robust-cov", "gsvd"])
def test_the_estimate_is_near_the_real_peak(method):
    frames = planted(100, 10_000)[0].astype(np.float32)
    expected = estimate(METHODS[method], METHODS[method].completed({}), 10_000, 100, 2)
    assert expected / 3 < peak_of(frames, method) < expected * 1.1


@pytest.mark.parametrize("variant", ONLINE)
def test_online_memory_does_not_grow_with_the_frames(variant):
    few, many = (planted(count, 1000)[0] for count in (60, 400))
    assert peak_of(many, f"{variant} max_iterations=1") < 1.1 * peak_of(few, f"{variant} max_iterations=1")


def advanced(model, frames, half_life):
    model, judgements, _ = models.advance(model, list(ArraySource(frames)), [1 / half_life] * len(frames))
    return models.from_arrays(*models.to_arrays(model)), [one.verdict for one in judgements]


@pytest.mark.parametrize("variant", [*ONLINE, "em"])
def test_a_parked_object_is_reported_and_then_joins_the_scene(variant):
    model, verdicts = advanced(learn(lit(30), variant, 1), lit(10, 1), 10)
    assert set(verdicts) == {"empty"}
    passed, _ = advanced(model, np.concatenate([with_box(lit(2, 2)), lit(1, 3)]), 10)
    assert np.abs(passed.mean - model.mean)[2:6, 8:12].max() < 15
    model, verdicts = advanced(model, with_box(lit(200, 4)), 10)
    assert set(verdicts[:8]) == {"objects"}
    assert set(verdicts[-10:]) == {"empty"}
    assert model.mean[2:6, 8:12].min() > 250


@pytest.mark.parametrize("variant", ONLINE)
def test_old_frames_fade(variant):
    order = np.random.default_rng(0).permutation(300)
    (old, _), (new, axes) = planted(seed=0), planted(300, seed=1)
    model, _ = advanced(learn(old, variant), new[order], 15)
    assert degrees(model, axes) < 5


def test_other_methods_say_which_can_be_updated():
    with pytest.raises(
        rpca_cli.UsageError, match=r"pca models cannot be updated.*auto, deep, pixels, em, oja, xu-yuille"
    ):
        advanced(learn(lit(), "pca"), lit(1), 10)
