import os
import stat

import pytest

from rpca_cli.core import disk
from rpca_cli.core.errors import RpcaError
from tests.running import failing_write


def test_an_atomic_file_has_the_permissions_of_any_other(tmp_path):
    before = os.umask(0o027)
    try:
        disk.write_atomically(tmp_path / "new/file", b"x")
    finally:
        os.umask(before)
    assert stat.S_IMODE((tmp_path / "new/file").stat().st_mode) == 0o640


@pytest.mark.parametrize("step", [1, 2])
def test_a_failed_replacement_leaves_only_the_old_file(tmp_path, monkeypatch, step):
    target = tmp_path / "model.npz"
    target.write_bytes(b"old")
    with failing_write(monkeypatch, step), pytest.raises(RpcaError, match=r"model\.npz: No space"):
        disk.write_atomically(target, b"new")
    assert list(tmp_path.iterdir()) == [target]
    assert target.read_bytes() == b"old"


@pytest.mark.parametrize("earlier", [b"same", b"sane", None])
def test_a_move_leaves_the_same_content_and_a_new_date_whatever_was_there(tmp_path, earlier):
    source, target = tmp_path / "staged", tmp_path / "masks" / "a.png"
    source.write_bytes(b"same")
    if earlier:
        disk.write(target, earlier)
        os.utime(target, (1000, 1000))
    for _ in range(2):
        disk.move_if_different(str(source), str(target))
    assert target.read_bytes() == b"same" and target.stat().st_mtime > 1000
    assert source.exists() == (earlier == b"same")
