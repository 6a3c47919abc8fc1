import json

import pytest

from rpca_cli.core.errors import InputError
from rpca_cli.results.catalogue import Results
from tests.running import QUICK, copy_frames, rpca


@pytest.mark.parametrize("form", ["png", "npz"])
def test_results_read_back_after_their_project_folder_is_moved(captures, tmp_path, form):
    frames = copy_frames(captures, tmp_path / "before/in")
    next(frames.iterdir()).rename(frames / "=é.png")
    rpca("detect-outliers", frames, "-o", tmp_path / "before/out", *QUICK, "--format", form)
    after = (tmp_path / "before").rename(tmp_path / "after")
    results = Results.open(after / "out")
    assert (results.inputs, results.model) == ([str(after / "in")], after / "out/model.npz")
    listed = list(results.frames())
    assert {row.frame for row in listed} == {path.name for path in (after / "in").iterdir()}
    assert any(row.blobs for row in listed)
    for row in listed:
        mask = results.mask(row.name)
        assert mask.mean() == pytest.approx(row.outlier_fraction, abs=1e-6)
        assert all(mask[blob.y : blob.y + blob.height, blob.x].any() for blob in row.blobs)
    assert results.mask("absent") is None


@pytest.mark.parametrize(
    ("content", "cause"),
    [("{", "damaged"), ("[]", "damaged"), (json.dumps({"format_version": 99}), "format version 99")],
)
def test_a_bad_run_file_is_named(tmp_path, content, cause):
    (tmp_path / "run.json").write_text(content)
    with pytest.raises(InputError, match=cause):
        Results.open(tmp_path)
