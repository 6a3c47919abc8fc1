"""SigLIP's towers, on small random weights."""

import hashlib
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from rpca_cli import InputError
from rpca_cli.models.networks import siglip
from tests.random_weights import save_random_siglip

# Every 12th value that transformers' SiglipModel gives with these weights, at unit length.
PICTURE = [0.142, -0.041, 0.008, -0.064, -0.029, 0.018, 0.016, 0.164, 0.066, -0.057, 0.021]
PHRASE = [0.04, 0.103, -0.06, -0.129, 0.089, -0.055, -0.001, -0.036, 0.027, -0.084, -0.077]


@pytest.fixture
def folder(tmp_path):
    return save_random_siglip(tmp_path / "siglip")


def test_both_towers_match_the_reference_implementation(folder):
    y, x = np.mgrid[:224, :224]
    picture = np.dstack([x, y, x * y % 256]).astype(np.float32)
    assert siglip.picture_tower(folder).describe(picture)[::12] == pytest.approx(PICTURE, abs=0.006)
    assert siglip.describe_phrases(folder, ["red fox", "fox " * 99])[0, ::12] == pytest.approx(
        PHRASE, abs=0.001
    )


@pytest.mark.parametrize("is_compiled", [False, True])
def test_tokenizers_before_and_since_version_1_are_asked_only_for_what_they_have(
    folder, monkeypatch, is_compiled
):
    encoder = SimpleNamespace(encode=lambda text: SimpleNamespace(ids=[2, 3, 1]))
    loaded = SimpleNamespace(compile=lambda: encoder) if is_compiled else encoder
    package = SimpleNamespace(Tokenizer=SimpleNamespace(from_file=lambda file: loaded))
    monkeypatch.setitem(sys.modules, "tokenizers", package)
    assert siglip.describe_phrases(folder, ["red fox"])[0, ::12] == pytest.approx(PHRASE, abs=0.001)


def test_only_the_pinned_files_are_used(folder, monkeypatch):
    monkeypatch.setenv("RPCA_WEIGHTS", str(folder.parent))
    with pytest.raises(InputError, match="FOLDER/siglip"):
        siglip.fetch()
    for file in folder.iterdir():
        monkeypatch.setitem(siglip.PUBLISHED.files, file.name, hashlib.sha256(file.read_bytes()).hexdigest())
    assert siglip.fetch() == folder
