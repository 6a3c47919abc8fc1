import json
import shutil
from datetime import datetime, timedelta

import pytest

from sample_data.generate import save_image
from tests.judged import judged_folder
from tests.outputs.export.surveys import relabel
from tests.running import QUICK, rpca


@pytest.fixture
def folder(captures, tmp_path):
    return judged_folder(captures, tmp_path)


@pytest.fixture
def export(tmp_path):
    """Gives the exported document, and the warnings."""

    def exported(folder, to, *options):
        done = rpca("export", folder, "--to", to, "-o", tmp_path / "export.json", *options)
        return json.loads((tmp_path / "export.json").read_text("ascii")), done.err

    return exported


SEEN = {
    "north": {
        0: "fox",
        1: "fox",
        12: "badger",
        25: "fox",
        45: "fox",
        600: "person",
        1500: "unsure",
        3000: "fox",
    },
    "south": {5: "fox", 700: "occupied", 4000: "../x", 5000: "CON"},
}
"""What each camera saw, by the minute from 08:00 on 1 June. Its other frames are empty."""


@pytest.fixture(scope="session")
def surveyed(tmp_path_factory, shots):
    root, words = tmp_path_factory.mktemp("surveyed"), {}
    for camera, seen in SEEN.items():
        for minute, shot in zip(sorted({*seen, 100, 601, 2000, 4500}), shots, strict=False):
            name = f"{datetime(2025, 6, 1, 8) + timedelta(minutes=minute):%Y-%m-%d_%H-%M-%S}.png"
            save_image(root / "cards" / camera / name, shot.frame)
            words[camera, name] = seen.get(minute, "empty")
    rpca("detect-outliers", root / "cards", "--per-camera", "--event-gap", "30m", "-o", root / "out", *QUICK)
    for camera in SEEN:
        relabel(root / "out" / camera, {name: word for (of, name), word in words.items() if of == camera})
    # Once it has moved, each copy's results find the cards beside them.
    return root.rename(root.with_name("surveyed-moved"))


@pytest.fixture
def survey(surveyed, tmp_path, monkeypatch):
    """The working folder has cards/ and their labelled results in out/."""
    monkeypatch.chdir(shutil.copytree(surveyed, tmp_path / "survey"))


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
