"""Windows' paths, simulated."""

import ntpath
import os
from datetime import datetime
from types import SimpleNamespace

import pytest

from rpca_cli.core.errors import UsageError
from rpca_cli.frames import InputFile, formats, name_times, naming


@pytest.fixture(autouse=True)
def windows(monkeypatch):
    for module in (formats, name_times, naming):
        monkeypatch.setattr(module, "os", SimpleNamespace(**{**vars(os), "sep": "\\", "path": ntpath}))


def test_backslashes_separate_folders():
    assert formats.suffix_of(r"C:\cam.2\clip") == formats.suffix_of(r"C:\cam\.jpg") == ""
    assert name_times.time_in_name(r"C:\backup 2024-05-01\card\clip.avi") is None
    assert name_times.time_in_name(r"C:\2024\05\01/123005.jpg") == datetime(2024, 5, 1, 12, 30, 5)


def test_two_cards_with_the_same_names_on_different_drives_are_refused():
    with pytest.raises(UsageError, match="different drives"):
        naming.in_order([InputFile(r"D:\DCIM", "a.jpg"), InputFile(r"E:\DCIM", "a.jpg")])
