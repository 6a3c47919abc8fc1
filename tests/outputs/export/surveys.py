"""Helpers for the tests of exports, which run in a folder of their own."""

from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
from PIL import Image

from rpca_cli.core.records import Blob, Verdict
from rpca_cli.results.catalogue import Label, Results, labels
from tests.judged import change_rows
from tests.running import QUICK, rpca

NORTH = "north,2025-05-31 12:00,2025-06-30 12:00,51.5,4.25,Europe/Brussels,+1h"
SOUTH = "south,2025-05-31,2025-06-10,51.6,4.3,Europe/Brussels,"


def deployments(*rows, more=""):
    header = f"camera,start,end,latitude,longitude,timezone,clock_offset{more}"
    Path("deployments.csv").write_text("\n".join([header, *(rows or (NORTH, SOUTH))]))
    return "--deployments", "deployments.csv"


def relabel(folder, words):
    """`words` has a label, `person` or a kind for some of a camera's frames."""

    def label(word):
        if word in ("occupied", "empty", "unsure"):
            return Label(word)
        return Label(object_class=word) if word == "person" else Label(kinds=((word, 2),))

    with Results.open(Path(folder), live=True) as results:
        keys = {frame.frame: frame.key for frame in results.frames()}
        labels.store(results.catalogue, {keys[name]: label(word) for name, word in words.items()}, "test")


def files_in(folder):
    found = (path for path in Path(folder).rglob("*") if path.is_file() and not path.name.startswith(".rpca"))
    return sorted(path.relative_to(folder).as_posix() for path in found)


def box(object_class, chance=None, x=10):
    """An object of 20×30 pixels."""
    return Blob(x, 20, 20, 30, 600, 0.9, object_class, chance or (0.9 if object_class == "person" else 0.01))


def noise(seed):
    return np.random.default_rng(seed).integers(0, 256, (72, 96, 3), np.uint8)


def card(seen, start=datetime(2025, 6, 1, 12), unit=timedelta(hours=1), options=()):
    """card/0.jpg and so on, and their results in out/.

    `seen` has a frame for each number of `unit`s from `start`: its objects, its verdict, or its row's fields.
    With None, the rows stay as they were judged.
    """
    Path("card").mkdir()
    for number, at in enumerate(seen):
        exif = Image.Exif()
        exif.get_ifd(0x8769)[0x9003] = f"{start + at * unit:%Y:%m:%d %H:%M:%S}"
        Image.fromarray(noise(number)).save(f"card/{number}.jpg", exif=exif)
    rpca("detect-outliers", "card", "-o", "out", "--event-gap", "2m", *QUICK, *options)
    if None not in seen.values():
        judge(dict(enumerate(seen.values())))


def judge(seen):
    def fields(given):
        if isinstance(given, list):
            given = {"blobs": tuple(given), "verdict": Verdict.OBJECTS if given else Verdict.EMPTY}
        given = given if isinstance(given, dict) else {"verdict": given}
        score = 0.9 if given.get("blobs") else 0.0
        return {"verdict": Verdict.EMPTY, "blobs": (), "near_misses": (), "score": score, **given}

    change_rows(Path("out"), {row: fields(given) for row, given in seen.items()})


def say(*rows, header="frame,label,kind"):
    Path("said.csv").write_text("\n".join([header, *rows]))
    rpca("label", "out", "said.csv")
