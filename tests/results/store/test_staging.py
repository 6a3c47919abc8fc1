import itertools
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from rpca_cli.core import disk
from rpca_cli.core.errors import BusyError, RpcaError, UsageError
from rpca_cli.results.store.originals import Originals
from rpca_cli.results.store.ownership import encode_listing
from rpca_cli.results.store.staging import replacing_outputs
from tests.running import failing_write, snapshot

FIRST = {"masks/a.png": b"1", "overlays/day/b.jpg": b"1", "run.json": b"1"}
SECOND = {"masks/a.png": b"2", "overlays/a.jpg": b"2", "run.json": b"2"}


def publish(folder, files, inputs=(), kind="detect"):
    with replacing_outputs(folder, kind, Originals(inputs), marker="run.json", lasting="model.npz") as staged:
        for name, content in files.items():
            disk.write(staged / name, content)


def contents(folder):
    return {name: content for name, (content, _) in snapshot(folder).items()}


def test_a_rerun_removes_its_own_stale_files_and_no_others(tmp_path):
    publish(tmp_path, FIRST | {"model.npz": b"m"})
    (tmp_path / "masks/mine.png").write_bytes(b"mine")
    publish(tmp_path, SECOND)
    assert contents(tmp_path) == SECOND | {"masks/mine.png": b"mine", "model.npz": b"m"}
    assert not (tmp_path / "overlays/day").exists()


@pytest.mark.parametrize("error", [None, KeyboardInterrupt()])
def test_failing_at_any_step_leaves_the_earlier_outputs_as_they_were(tmp_path, monkeypatch, error):
    publish(tmp_path, FIRST)
    before = snapshot(tmp_path)
    for step in itertools.count(1):
        try:
            with failing_write(monkeypatch, step, error):
                publish(tmp_path, SECOND)
            break
        except (RpcaError, KeyboardInterrupt):
            assert snapshot(tmp_path) == before
    assert step > 10
    assert contents(tmp_path) == SECOND


def test_a_kill_at_any_step_leaves_no_marker_on_mixed_outputs_and_the_next_run_tidies(tmp_path, monkeypatch):
    folder, changing, killed = tmp_path / "out", disk.changing, []
    publish(folder, FIRST)

    def photographing(path):
        killed.append(shutil.copytree(folder, tmp_path / str(len(killed))))
        return changing(path)

    with monkeypatch.context() as patch:
        patch.setattr(disk, "changing", photographing)
        publish(folder, SECOND)
    assert any("run.json" not in contents(left) for left in killed)
    for left in killed:
        assert contents(left) in (FIRST, SECOND) or "run.json" not in contents(left)
        publish(left, {"run.json": b"3"})
        assert contents(left) == {"run.json": b"3"}


def test_a_failed_first_run_leaves_no_folder(tmp_path):
    with pytest.raises(ZeroDivisionError), replacing_outputs(tmp_path / "a/b", "detect", Originals()):
        raise ZeroDivisionError
    assert not list(tmp_path.iterdir())


def test_an_input_is_neither_replaced_nor_removed_as_stale(tmp_path):
    publish(tmp_path, FIRST)
    (tmp_path / "link").symlink_to(tmp_path / "masks/a.png")
    with pytest.raises(UsageError, match="is an input"):
        publish(tmp_path, SECOND, [tmp_path / "link"])
    assert contents(tmp_path) == FIRST | {"link": b"1"}
    publish(tmp_path, SECOND, [tmp_path / "overlays/day/b.jpg"])
    assert (tmp_path / "overlays/day/b.jpg").exists()


@pytest.mark.parametrize("obstacle", ["masks", "run.json/mine.txt"])
def test_a_users_file_in_the_way_is_kept(tmp_path, obstacle):
    disk.write(tmp_path / obstacle, b"mine")
    with pytest.raises(UsageError, match="choose another output"):
        publish(tmp_path, FIRST)
    assert contents(tmp_path) == {obstacle: b"mine"}


def test_a_list_of_outputs_cannot_claim_files_outside_its_folder(tmp_path):
    outside = tmp_path / "outside"
    outside.write_bytes(b"mine")
    disk.write(tmp_path / "out/.rpca/detect.json", encode_listing(["../outside", str(outside)]))
    publish(tmp_path / "out", FIRST)
    assert outside.exists()


def test_two_runs_do_not_share_a_folder(tmp_path):
    with replacing_outputs(tmp_path, "detect", Originals()) as staged:
        disk.write(staged / "run.json", b"first")
        with pytest.raises(BusyError), ThreadPoolExecutor() as other:
            other.submit(publish, tmp_path, SECOND, kind="another").result()
    assert contents(tmp_path) == {"run.json": b"first"}
