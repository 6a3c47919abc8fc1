"""Against a real scheduler and two worker processes on loopback. The tests that end them come last."""

import json
import socket
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from rpca_cli.core.errors import RpcaError
from rpca_cli.core.execution import cluster, executor
from rpca_cli.models import LearnSettings
from rpca_cli.workflows.detect import detect_outliers
from rpca_cli.workflows.feedback import Feedback
from rpca_cli.workflows.job import Job
from rpca_cli.workflows.presets import DetectOptions
from tests.running import QUICK, copy_frames, refusal, results, rpca

distributed = pytest.importorskip("distributed")

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    home, started = tmp_path_factory.mktemp("dask"), []

    def start(*arguments):
        command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK, "--scheduler-file", "scheduler.json"]
        started.append(subprocess.Popen(command, cwd=home, stderr=subprocess.DEVNULL))
        return started[-1]

    try:
        scheduler = start("scheduler", "--port", "0")
        workers = [
            start("worker", "--nthreads", "1", "--no-nanny", "--local-directory", ".") for _ in range(2)
        ]
        address = read_address(home / "scheduler.json", scheduler)
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield SimpleNamespace(address=address, scheduler=scheduler, workers=workers)
    finally:
        for process in started:
            process.kill()
            process.wait()


def read_address(file, scheduler):
    while scheduler.poll() is None:
        try:
            return json.loads(file.read_text())["address"]
        except (OSError, ValueError):
            time.sleep(0.1)
    pytest.fail("the scheduler did not start")


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(executor, "_CHUNK_FRAMES", 2)


def detect_and_kill(process, captures, output, address):
    def progress(stage, done, total):
        if stage == "finding objects" and done == 1:
            process.kill()
            process.wait()

    job = Job([captures / "frames"], output, learning=LearnSettings("pca", 2), scheduler=address)
    detect_outliers(job, DetectOptions(), Feedback(progress))


@pytest.mark.parametrize("command", ["detect-outliers", "reconstruct"])
def test_results_equal_a_local_runs(dask, captures, tmp_path, monkeypatch, command):
    copy_frames(captures, tmp_path / "in")
    monkeypatch.chdir(tmp_path)
    rpca(command, "in", "-o", "threads")
    assert not rpca(command, "in", "-o", "dask", "--scheduler", dask.address).err
    assert results(tmp_path / "dask") == results(tmp_path / "threads")


def test_cameras_are_spread_over_workers_with_the_same_results(dask, captures, tmp_path, monkeypatch):
    copy_frames(captures, tmp_path / "survey/north", 5)
    copy_frames(captures, tmp_path / "survey/south/DCIM", 5, start=10)
    (tmp_path / "survey/empty").mkdir()
    monkeypatch.chdir(tmp_path)
    command = "detect-outliers", "survey", "--per-camera", "--ignore", min((captures / "truth").iterdir())
    rpca(*command, "-o", "threads")
    assert "camera empty" in rpca(*command, "-o", "dask", "--scheduler", dask.address).err
    assert results(tmp_path / "dask") == results(tmp_path / "threads")


@pytest.mark.skipif(not Path("/proc/self/cwd").exists(), reason="needs a path that differs between processes")
@pytest.mark.parametrize("unseen", ["frames", "results"])
def test_a_path_that_workers_cannot_see_is_named(dask, captures, tmp_path, monkeypatch, unseen):
    copy_frames(captures, tmp_path / "frames")
    monkeypatch.chdir(tmp_path)
    paths = {"frames": "frames", "results": "results", unseen: f"/proc/self/cwd/{unseen}"}
    command = "detect-outliers", paths["frames"], "-o", paths["results"], *QUICK
    assert f"cannot see {paths[unseen]}" in refusal(*command, "--scheduler", dask.address, code=3)
    assert not (tmp_path / "results").exists()


def test_killing_a_worker_midway_changes_nothing(dask, captures, tmp_path):
    rpca("detect-outliers", captures / "frames", "-o", tmp_path / "threads", *QUICK)
    detect_and_kill(dask.workers[0], captures, tmp_path / "dask", dask.address)
    assert dask.workers[0].returncode < 0
    assert results(tmp_path / "dask") == results(tmp_path / "threads")


def test_losing_the_scheduler_is_an_error_and_leaves_no_results(dask, captures, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 2)
    with pytest.raises(RpcaError, match="lost the scheduler"):
        detect_and_kill(dask.scheduler, captures, tmp_path / "out", dask.address)
    assert not results(tmp_path)


def test_a_scheduler_without_workers_is_named(captures, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "WORKER_WAIT_SECONDS", 0)
    with distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as idle:
        line = refusal(
            "reconstruct", captures / "frames", "-o", tmp_path, "--scheduler", idle.scheduler_address, code=1
        )
    assert "has no workers" in line


def test_an_unreachable_scheduler_is_named(captures, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        line = refusal("detect-outliers", captures / "frames", "-o", tmp_path, "--scheduler", address, code=1)
    assert f"cannot reach a Dask scheduler at {address}" in line


def test_the_missing_extra_and_a_mistyped_address_are_named(captures, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    command = "detect-outliers", captures / "frames", "-o", tmp_path, "--scheduler"
    assert "[dask]" in refusal(*command, "local", code=2)
    assert "tcp://HOST:PORT" in refusal(*command, "locale", code=2)
