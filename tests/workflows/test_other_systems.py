"""Windows, macOS and network shares, simulated by taking away or changing the calls in which they differ."""

import ctypes
import errno
import fcntl
import os
import re
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from rpca_cli.core import disk
from rpca_cli.core.memory import machine_memory
from sample_data.generate import save_image
from tests.running import refusal, rows, rpca, snapshot
from tests.workflows.traps import ONLINE, Trap, pixels


@pytest.fixture
def trap(tmp_path):
    trap = Trap(tmp_path)
    trap.burst(0, "#..#")
    return trap


def refusing(number):
    def refuse(*given, **named):
        raise OSError(number, os.strerror(number))

    return refuse


def altered_stat(monkeypatch, **fields):
    stat = os.stat

    def altered(*given, **named):
        status = stat(*given, **named)
        own = {name: getattr(status, name) for name in dir(status) if name.startswith("st_")}
        return SimpleNamespace(**own | fields)

    monkeypatch.setattr(os, "stat", altered)


def run_everything(trap):
    """A batch, a rerun, and then an update that waits and one that does not."""
    for _ in range(2):
        rpca("detect-outliers", trap.cam, *ONLINE, "-o", trap.out)
    rpca("update", trap.cam, "-m", trap.out / "absent.npz", "-o", trap.out / "waiting")
    trap.burst(100, "#")
    rpca(*trap.line("update", "--collect", trap.keep))
    assert len(rows(trap.out / "frames.csv")) == len(snapshot(trap.cam))
    assert (
        len(snapshot(trap.keep))
        == sum(row["verdict"] != "empty" for row in rows(trap.out / "frames.csv"))
        > 0
    )


@pytest.mark.parametrize("number", [errno.EPERM, errno.ENOTSUP])
def test_a_share_that_refuses_dates_permissions_and_syncs(trap, monkeypatch, number):
    for call in "utime", "chmod", "fsync":
        monkeypatch.setattr(os, call, refusing(number))
    run_everything(trap)


@pytest.mark.parametrize("number", [errno.ENOLCK, errno.ENOTSUP])
def test_a_share_without_locks(trap, monkeypatch, number):
    monkeypatch.setattr(fcntl, "flock", refusing(number))
    run_everything(trap)


def test_a_share_that_gives_every_file_one_number(trap, monkeypatch):
    altered_stat(monkeypatch, st_ino=0)
    rpca("detect-outliers", trap.cam, *ONLINE, "-o", trap.out)
    rpca("detect-outliers", trap.cam, *ONLINE, "-o", trap.out)
    assert "is an input" in refusal("detect-outliers", trap.out / "masks", *ONLINE, "-o", trap.out, code=2)


def test_memory_on_windows(monkeypatch, tmp_path):
    def status_of(status):
        assert status[0] == ctypes.sizeof(status) == 64
        status[1] = 12345
        return 1

    monkeypatch.delattr(os, "sysconf")
    assert machine_memory(tmp_path) > 10**15
    windows = SimpleNamespace(kernel32=SimpleNamespace(GlobalMemoryStatusEx=status_of))
    monkeypatch.setattr(ctypes, "windll", windows, raising=False)
    assert machine_memory(tmp_path) == 12345


def test_a_file_that_was_created_long_ago_and_just_overwritten_is_fresh(trap, monkeypatch):
    altered_stat(monkeypatch, st_ctime=time.time() - 10**6)
    assert not rpca(*trap.line("update", "--stale-after", "1h")).err


def test_a_file_that_another_program_has_open(tmp_path, monkeypatch):
    replace, refusals = Path.replace, [2]

    def held_open(source, target):
        refusals[0] -= 1
        return replace(source, target) if refusals[0] < 0 else refusing(errno.EACCES)()

    monkeypatch.setattr(Path, "replace", held_open)
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    disk.write_atomically(tmp_path / "frames.csv", b"first")
    refusals[0] = 99
    with pytest.raises(disk.RpcaError, match="close any program"):
        disk.write_atomically(tmp_path / "frames.csv", b"second")
    assert {name: content for name, (content, _) in snapshot(tmp_path).items()} == {"frames.csv": b"first"}


@pytest.mark.parametrize("command", ["detect-outliers", "update"])
def test_names_that_the_outputs_disk_refuses(trap, monkeypatch, command):
    def strictly(call):
        def strict(path, *given, **named):
            if re.search(r"[:?]|/aux\.", str(path)) and trap.cam not in path.parents:
                refusing(errno.EINVAL)()
            return call(path, *given, **named)

        return strict

    for second, name in enumerate(["12:00:00.png", "12_00_00.png", "what?/aux.png"], 200):
        save_image(trap.cam / name, pixels(second, "#"))
    for call in "open", "touch", "mkdir":
        monkeypatch.setattr(Path, call, strictly(getattr(Path, call)))
    rpca(*trap.line(command, "-r", "--collect", trap.keep))
    written = snapshot(trap.out / "masks")
    assert {f"{row['name']}.png" for row in rows(trap.out / "frames.csv")} == written.keys()
    assert (len(written), len(snapshot(trap.keep))) == (7, 5)
    assert not re.search("[:?]", "".join([*written, *snapshot(trap.keep)]))


def test_names_with_colons_are_kept_where_the_disk_takes_them(trap):
    save_image(trap.cam / "12:00:00.png", pixels(200, "."))
    rpca(*trap.line("update"))
    assert (trap.out / "masks/12:00:00.png").exists()
