"""Running `rpca` inside the test's own process, and looking at what it left."""

import csv
import io
import json
import os
import shutil
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from types import SimpleNamespace

import numpy as np
from PIL import Image

from rpca_cli.cli import run
from rpca_cli.core import disk
from rpca_cli.results.catalogue import database

# No test cuts the power, and waiting for the disk would take most of their time.
database.SYNCHRONOUS, os.fsync = "OFF", lambda descriptor: None

QUICK = ("--method", "pca", "--rank", 2)
"""For tests that are about files rather than about the quality of masks."""


def rpca(*arguments, code=0):
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        returned = run([str(argument) for argument in arguments])
    assert code in (None, returned), f"exit code {returned}: {err.getvalue()}"
    return SimpleNamespace(code=returned, out=out.getvalue(), err=err.getvalue())


def summary(*arguments):
    return json.loads(rpca(*arguments, "--json").out)


def refusal(*arguments, code):
    """The one line with which a command fails."""
    done = rpca(*arguments, code=code)
    assert not done.out
    (line,) = done.err.splitlines()
    assert line.startswith("rpca: error: ")
    return line


def rows(path):
    with path.open(newline="", encoding="utf-8") as table:
        return list(csv.DictReader(table))


def picture(path):
    with Image.open(path) as image:
        return np.asarray(image)


def copy_frames(captures, folder, count=8, start=0):
    folder.mkdir(parents=True, exist_ok=True)
    for path in sorted((captures / "frames").iterdir())[start : start + count]:
        shutil.copy2(path, folder)
    return folder


def snapshot(folder):
    """Every file with its content and time, but for rpca's own bookkeeping."""
    files = (
        path
        for path in folder.rglob("*")
        if path.is_file() and not any(part.startswith((".rpca", "catalogue.sqlite")) for part in path.parts)
    )
    return {
        path.relative_to(folder).as_posix(): (path.read_bytes(), path.stat().st_mtime_ns) for path in files
    }


def results(folder):
    """The content of the files that must not depend on where or how fast a run was made."""
    return {name: content for name, (content, _) in snapshot(folder).items() if not name.endswith(".json")}


@contextmanager
def failing_write(monkeypatch, number, error=None):
    """Make the Nth change to the disk fail, by default as on a full disk. Gives the paths tried so far."""
    changing, tried = disk.changing, []

    @contextmanager
    def failing(path):
        with changing(path):
            tried.append(path)
            if len(tried) == number:
                raise error or OSError(28, "No space left on device")
            yield

    with monkeypatch.context() as patch:
        patch.setattr(disk, "changing", failing)
        yield tried
