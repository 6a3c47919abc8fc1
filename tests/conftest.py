"""Fixtures shared by the tests. They are made once, so copy one before changing it."""

import gc
import os
import sys
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import cv2
import pytest
from threadpoolctl import ThreadpoolController

from rpca_cli.core.execution import threads
from rpca_cli.core.memory import keep_freed_memory
from sample_data.generate import Camera, save_shots
from tests.random_weights import save_random_weights


def pytest_configure():
    """The tests write 30,000 files, and some disks take over a minute to delete those of an earlier run."""
    with suppress(OSError, AttributeError):
        memory = os.statvfs("/dev/shm")
        if memory.f_bavail * memory.f_frsize > 2 << 30 and not memory.f_flag & (os.ST_NOEXEC | os.ST_RDONLY):
            os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", "/dev/shm")


@pytest.fixture(scope="session", autouse=True)
def memory_as_in_the_program():
    keep_freed_memory()
    gc.set_threshold(50_000)
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def one_thread_each():
    """The tests run in several processes, whose BLAS threads would only fight for the cores."""
    # Looking for the libraries is slow in so large a process, and only an import can add one.
    libraries = lru_cache(1)(lambda modules: ThreadpoolController())

    def limited(count):
        return libraries(len(sys.modules)).limit(limits=count)

    with limited(1), pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPENBLAS_NUM_THREADS", "1")
        patch.setattr(threads, "threadpool_limits", limited)
        yield


@pytest.fixture(scope="session", autouse=True)
def without_the_published_weights(tmp_path_factory):
    """No test reaches the hub or the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HUB_CACHE", str(tmp_path_factory.mktemp("hub")))
        patch.setenv("HF_HUB_OFFLINE", "1")
        patch.delenv("RPCA_WEIGHTS", raising=False)
        yield


@pytest.fixture(scope="session")
def real_weights():
    """The folder of DINOv2-small, which `make test` fetches. Without it, the test is skipped."""
    folder = os.environ.get("RPCA_TEST_WEIGHTS")
    return Path(folder) if folder else pytest.skip("RPCA_TEST_WEIGHTS does not name the real weights")


@pytest.fixture(scope="session")
def random_weights(tmp_path_factory):
    """A folder for `--param weights=` or $RPCA_WEIGHTS: 3 blocks of width 384."""
    return save_random_weights(tmp_path_factory.mktemp("weights"))


@pytest.fixture(scope="session")
def shots():
    """30 colour shots of 80×60, ten minutes apart, most of them with objects."""
    made = Camera(size=(60, 80)).shots(30)
    for shot in made:
        for array in (shot.frame, shot.mask, shot.clean):
            array.flags.writeable = False
    return made


@pytest.fixture(scope="session")
def captures(shots, tmp_path_factory):
    """A folder with those shots as PNG files in frames/, and their true masks in truth/."""
    folder = tmp_path_factory.mktemp("captures")
    save_shots(shots, folder / "frames", folder / "truth", suffix=".png")
    return folder


@pytest.fixture(scope="session")
def labelled_data(shots, tmp_path_factory):
    """A manifest, m.toml, of one camera that has those shots, labels.csv and boxes.csv."""
    folder = tmp_path_factory.mktemp("data")
    (folder / "m.toml").write_text('[[cameras]]\nfolders = ["cards/*"]\nshare = 1\nrecipes = [""]\n')
    labels, boxes = ["frame,label"], ["frame,x,y,width,height"]
    for path, shot in zip(save_shots(shots, folder / "cards/one/frames"), shots, strict=True):
        labels.append(f"{path.name},{'occupied' if shot.mask.any() else 'empty'}")
        parts = cv2.connectedComponentsWithStats(shot.mask.view("u1"))[2][1:, :4]
        boxes += [",".join([path.name, *map(str, part)]) for part in parts]
    for name, lines in ("labels.csv", labels), ("boxes.csv", boxes):
        (folder / "cards/one" / name).write_text("\n".join(lines))
    return folder
