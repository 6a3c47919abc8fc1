import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rpca_cli.core.errors import InputError
from rpca_cli.results.store.model_file import encode_model, load_model
from tests.running import refusal, rpca


@pytest.fixture(scope="module")
def model_file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    np.save(folder / "vectors.npy", np.random.default_rng(0).normal(size=(6, 5)))
    rpca("learn", folder / "vectors.npy", "--method", "ppca", "--rank", 2, "-o", folder / "model.npz")
    return folder / "model.npz"


def rewritten(model_file, target, meta=(), **changes):
    with np.load(model_file) as file:
        arrays = {**file, "meta": json.dumps(json.loads(str(file["meta"])) | dict(meta)), **changes}
    np.savez(target, **{name: array for name, array in arrays.items() if array is not None})
    return target


def test_numpy_opens_it_without_pickle(model_file):
    with np.load(model_file, allow_pickle=False) as file:
        shapes = {name: file[name].shape for name in ("mean", "components", "eigenvalues", "coefficients")}
        assert shapes == {"mean": (5,), "components": (2, 5), "eigenvalues": (2,), "coefficients": (6, 2)}
        assert file["noise_variance"] > 0
        assert json.loads(str(file["meta"]))["format_version"] == 4


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.data())
def test_random_damage_is_refused_or_changes_nothing(model_file, data):
    content = bytearray(model_file.read_bytes())
    places = st.integers(0, len(content) - 1)
    for place, value in data.draw(st.lists(st.tuples(places, st.integers(0, 255)), max_size=3)):
        content[place] = value
    damaged = model_file.with_name("damaged.npz")
    damaged.write_bytes(content[: data.draw(st.none() | places)])
    try:
        loaded = load_model(damaged)
    except InputError as error:
        assert "damaged.npz" in str(error)
    else:
        assert encode_model(loaded) == encode_model(load_model(model_file))


def test_a_newer_format_is_refused_by_name(model_file, tmp_path):
    newer = rewritten(model_file, tmp_path / "m.npz", {"format_version": 7})
    assert "format version 7" in refusal("info", newer, code=3)


@pytest.mark.parametrize(
    "changes",
    [
        {"components": None},
        {"components": np.zeros((2, 4))},
        {"mean": np.full(5, np.nan)},
        {"mean": np.array([{}], object)},
        {"meta": {"method": "other"}},
        {"meta": {"format_version": "one"}},
        {"meta": {"settings": {"params": 1}}},
    ],
)
def test_a_whole_archive_with_wrong_contents_is_refused(model_file, tmp_path, changes):
    assert "m.npz" in refusal("info", rewritten(model_file, tmp_path / "m.npz", **changes), code=3)


def test_foreign_files_are_refused(tmp_path):
    np.savez(tmp_path / "other.npz", weights=np.ones(3))
    np.savez(tmp_path / "meta.npz", meta="[1]")
    np.save(tmp_path / "array.npy", np.ones(3))
    (tmp_path / "empty.npz").touch()
    (tmp_path / "folder").mkdir()
    for path in [*tmp_path.iterdir(), tmp_path / "absent.npz"]:
        assert path.name in refusal("info", path, code=3)
