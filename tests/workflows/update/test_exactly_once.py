"""After a failure at any write, the next run ends as if there had been none."""

import itertools
import os
import resource
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from rpca_cli.core import disk
from rpca_cli.core.errors import RpcaError
from rpca_cli.results.store.locks import holding_folder, holding_model
from rpca_cli.results.sync import dispatch, driver
from tests.running import failing_write, refusal


def move_to(site, folder):
    site.model, site.results = folder / "cam.npz", folder / "results"


def outcome(site):
    """The tables and the model, which would differ had a frame been learnt twice or not at all."""
    site.assert_each_once()
    with np.load(site.model) as model:
        return site.rows(), model["mean"].tolist()


def dates(site):
    paths = site.model, site.results / "run.json"
    return [path.stat().st_mtime if path.exists() else 0 for path in paths]


@pytest.fixture(params=["waiting", "first model", "new frames"])
def interrupted(request, site, tmp_path, monkeypatch):
    """A site in tmp_path/start with frames still to handle, and what is sent after the failure."""
    monkeypatch.setattr(dispatch, "FRAMES_NEEDED", 4)
    move_to(site, tmp_path / "start")
    site.arrive({"waiting": 1, "first model": 2, "new frames": 4}[request.param], age=100)
    site.update()
    for path in (site.model, site.results / "run.json"):
        if path.exists():
            os.utime(path, (1e9, 1e9))
    site.arrive(2, age=50)
    later = tmp_path / "later"
    later.mkdir()
    if request.param == "waiting":
        site.arrive(1)
        shutil.move(site.frames / site.sent[-1], later)
    return site, later


def finish(site, later):
    sent = [shutil.copy2(path, site.frames) for path in later.iterdir()]
    told = site.summary()
    for path in sent:
        Path(path).unlink()
    assert not list(site.model.parent.glob(".*.next")) and not list(site.results.glob("*.edited.csv"))
    return outcome(site), told["counts"]


@pytest.mark.parametrize("error", [None, KeyboardInterrupt()], ids=["full disk", "Ctrl-C"])
def test_failing_the_nth_write(interrupted, tmp_path, monkeypatch, error):
    site, later = interrupted
    newest_frame = max(path.stat().st_mtime for path in site.frames.iterdir())
    endings = []
    # Both unwind alike, so Ctrl-C is tried at fewer places. So are the earlier phases, whose
    # commits are the same.
    for number in itertools.count(1, 11 if error else 1 if site.sent[5:] else 3):
        move_to(site, shutil.copytree(tmp_path / "start", tmp_path / str(number)))
        with failing_write(monkeypatch, number, error) as tried:
            done = site.update(code=None)
        if done.code and not error:
            assert done.code == 1 and "No space left" in done.err
            assert max(dates(site)) < newest_frame
        endings.append(finish(site, later))
        if len(tried) < number:
            break
    assert len(endings) > 1
    assert all(ending == endings[-1] for ending in endings)


@pytest.mark.parametrize("interrupted", ["first model"], indirect=True)
def test_a_real_sigkill_at_the_nth_write(interrupted, tmp_path):
    site, later = interrupted
    move_to(site, Path())
    script = Path(__file__).with_name("killed_at_each_write.py")
    one_thread = {**os.environ, "OPENBLAS_NUM_THREADS": "1", "PYTHONPATH": str(script.parents[3])}
    subprocess.run([sys.executable, script, tmp_path, *map(str, site.command)], check=True, env=one_thread)
    endings = []
    for folder in tmp_path.glob("[0-9]*"):
        move_to(site, folder)
        endings.append(finish(site, later))
    assert len(endings) > 5
    assert all(ending == endings[0] for ending in endings)


def test_a_backlog_commits_as_it_goes_and_its_news_is_not_lost(running, monkeypatch):
    monkeypatch.setattr(driver, "_COMMIT_FRAMES", 1)
    running.arrive(49)
    with monkeypatch.context() as patch:
        announce = driver.Driver._note

        def failing(self, one):
            if one.ref.frame == running.sent[-1]:
                raise RpcaError("stopped")
            announce(self, one)

        patch.setattr(driver.Driver, "_note", failing)
        running.update(code=1)
    assert len(running.rows()) == 68
    assert running.summary()["new"]["frames"] == 49
    running.assert_each_once()


def test_a_disk_that_fills_mid_row_leaves_the_table_whole(tmp_path):
    (tmp_path / "t.csv").write_bytes(b"a,b\n")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (6, limits[1]))
    try:
        with pytest.raises(RpcaError):
            disk.append_whole(tmp_path / "t.csv", b"c,d\n")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (tmp_path / "t.csv").read_bytes() == b"a,b\n"


@pytest.mark.parametrize("shared", ["model", "results"])
def test_a_second_run_exits_with_75(running, tmp_path, shared):
    running.arrive(1)
    with (
        holding_model(running.model) if shared == "model" else holding_folder(running.results),
        ThreadPoolExecutor() as other,
    ):
        assert "another run" in other.submit(refusal, *running.command, code=75).result()
    running.update()
    running.assert_each_once()
