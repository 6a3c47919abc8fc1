"""`deep` on small random weights, whose features follow the pixels. Its quality is a benchmark's matter."""

import pickle
import shutil

import numpy as np
import pytest

import rpca_cli
from rpca_cli.models.scene.features import extraction
from rpca_cli.models.scene.features.subspaces import learn_features
from rpca_cli.results.store.model_file import load_model
from tests.running import copy_frames, refusal, results, rows, rpca, summary


@pytest.fixture
def deep(random_weights):
    return "--method", "deep", "--param", f"weights={random_weights}"


def test_robust_subspaces_ignore_the_light_and_not_an_object_that_often_comes():
    rng = np.random.default_rng(0)
    scene, light = (
        rng.normal(0, 12, (8, 12, sum(extraction.WIDTHS))),
        rng.normal(0, 12, (2, sum(extraction.WIDTHS))),
    )
    features = scene + rng.normal(0, 1, (30, 8, 12, 2)) @ light + rng.normal(0, 1, (30, *scene.shape))
    features[::4, 2:4, 3:5] = rng.normal(0, 12, features[::4, 2:4, 3:5].shape)
    codes = features.clip(-127, 127).astype(np.int8)
    model = learn_features(codes, np.ones(codes.shape[:3]), np.ones(30))
    assert not model.inliers[::4, 2:4, 3:5].any() and model.inliers[1::4].mean() > 0.95
    occupied, empty = (model.distance_maps(codes[frame])[3] for frame in (4, 5))
    assert occupied[2:4, 3:5].min() > empty.max() + 1.5


def test_a_saved_model_judges_as_the_run_that_learnt_it(captures, deep, tmp_path):
    frames = copy_frames(captures, tmp_path / "frames", 10)
    rpca("detect-outliers", frames, "-o", tmp_path / "first", *deep)
    model = tmp_path / "first/model.npz"
    extraction._recent.clear()
    rpca("detect-outliers", frames, "-o", tmp_path / "second", "-m", model, "--jobs", 1)
    assert results(tmp_path / "second").items() <= results(tmp_path / "first").items()
    assert len(summary("info", model)["weights"]["sha256"]) == 64
    assert (
        summary("reconstruct", frames, "-m", model, "-o", tmp_path / "clean", "--fill", "outliers")["frames"]
        == 10
    )
    assert summary("report", tmp_path / "first", "-o", tmp_path / "page.html")["frames"] == 10


def test_the_features_count_and_survive_the_trip_to_a_worker(shots, random_weights):
    frames = np.stack([shot.frame for shot in shots[:10]])
    model = rpca_cli.learn(frames, method="deep", params={"weights": str(random_weights)})
    scores = rpca_cli.detect_outliers(model, frames).score
    assert np.array_equal(rpca_cli.detect_outliers(pickle.loads(pickle.dumps(model)), frames).score, scores)
    assert not np.allclose(rpca_cli.detect_outliers(rpca_cli.learn(frames), frames).score, scores, atol=0.01)


def test_update_needs_no_options_after_the_first_run_and_remembers_the_new_frames(captures, deep, tmp_path):
    command = (
        "update",
        copy_frames(captures, tmp_path / "frames", 22),
        "-m",
        tmp_path / "m.npz",
        "-o",
        tmp_path / "out",
    )
    rpca(*command, *deep)
    copy_frames(captures, tmp_path / "frames", 8, 22)
    assert summary(*command)["method"] == "deep" and len(rows(tmp_path / "out/frames.csv")) == 30
    with np.load(tmp_path / "m.npz") as arrays:
        # The view was last learnt from these very frames, so their features are stored once.
        assert np.count_nonzero(arrays["memory_weights"]) == 30 and "features_exemplars" not in arrays
    assert len(load_model(tmp_path / "m.npz")._backend.scene.views[0].features.exemplars) == 30


def test_each_camera_gets_a_deep_model(captures, deep, tmp_path):
    shutil.copytree(copy_frames(captures, tmp_path / "survey/north"), tmp_path / "survey/south")
    rpca("detect-outliers", tmp_path / "survey", "--per-camera", "-o", tmp_path / "out", *deep)
    assert summary("info", tmp_path / "out/south/model.npz")["method"] == "deep"


def test_weights_that_have_moved_are_named_again_with_a_saved_model(
    captures, random_weights, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    frames = sorted((captures / "frames").iterdir())[:4]
    shutil.copytree(random_weights, "Here")
    rpca("learn", *frames, "--method", "deep", "--param", "weights=Here", "-o", "m.npz")
    assert tmp_path.name not in str(summary("info", "m.npz") | {"model": ""})
    (tmp_path / "Here").rename("There")
    one = frames[0], "-m", "m.npz", "-o"
    assert "is for learning" in refusal("detect-outliers", *one, "a", "--param", "rate=1", code=2)
    rpca("detect-outliers", *one, "a", "--param", "weights=There")
    rpca("update", *one, "b", "--method", "deep", "--param", "weights=There")
    assert "There" not in str(summary("info", "m.npz"))
    rpca("detect-outliers", *one, "c")
