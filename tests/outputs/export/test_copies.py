import shutil
from pathlib import Path

import pytest

from tests.outputs.export.surveys import deployments, files_in, relabel
from tests.running import failing_write, refusal, rows, rpca, snapshot

pytestmark = pytest.mark.usefixtures("survey")
SORT = "export", "out", "--to", "folders", "-o", "sorted"
BADGER = "2025-06-01_08-12-00.png"


def test_copies_are_sorted_by_kind_under_harmless_names():
    rpca(*SORT)
    folders = [name.partition("/")[0] for name in files_in("sorted")]
    assert (len(folders), folders.count("fox")) == (12, 6)
    assert {name.partition("-")[0] for name in folders} == {
        *("fox", "badger", "person", "unsure", "unidentified", "___x", "_CON")
    }
    assert Path("sorted/badger/north", BADGER).read_bytes() == Path("cards/north", BADGER).read_bytes()
    before = snapshot(Path("sorted"))
    rpca(*SORT)
    assert snapshot(Path("sorted")) == before


def test_a_copy_follows_its_label_but_the_last_one_is_never_removed():
    def copies():
        return [name for name in files_in("sorted") if "08-12-00" in name]

    rpca(*SORT)
    relabel("out/north", {BADGER: "empty"})
    rpca(*SORT)
    assert not copies() and not Path("sorted/badger").exists()
    relabel("out/north", {BADGER: "badger"})
    rpca(*SORT)
    shutil.rmtree("cards")
    relabel("out/north", {BADGER: "otter"})
    rpca(*SORT)
    rpca(*SORT)
    relabel("out/north", {BADGER: "empty"})
    rpca(*SORT)
    assert copies() == [f"otter/north/{BADGER}"] and len(files_in("sorted")) == 12


def test_the_users_file_stays_and_a_failure_changes_nothing(monkeypatch):
    (mine := Path("sorted/otter/north", BADGER)).parent.mkdir(parents=True)
    mine.write_text("mine")
    rpca(*SORT)
    relabel("out/north", {BADGER: "otter"})
    before = snapshot(Path("sorted"))
    for number in range(1, 99):
        with failing_write(monkeypatch, number):
            if not rpca(*SORT, code=None).code:
                break
        assert snapshot(Path("sorted")) == before
    assert number > 4 and mine.read_text() == "mine" and mine.with_stem(f"{mine.stem}-2").exists()
    assert "frames themselves" in refusal(*SORT[:-1], "cards", code=2)


def test_each_event_gets_a_clip_that_outlives_its_card():
    av = pytest.importorskip("av")
    command = "export", "out/north", "--to", "clips", "-o", "clips"
    rpca(*command, *deployments("north,2025-06-01,,,,,+1h"), "--pad", "0s")
    relabel("out/north", {"2025-06-03_10-00-00.png": "otter"})
    rpca(*command, "--pad", "1m")
    names = [
        "2025-06-01_09-00-00_0001_fox_badger",
        "2025-06-01_19-00-00_0002_person",
        "2025-06-03_11-00-00_0003_otter",
    ]
    assert files_in("clips") == [f"{name}.mp4" for name in names]
    for name, seconds in zip(names, (2.5, 1, 0.5), strict=True):
        with av.open(f"clips/{name}.mp4") as clip:
            assert clip.duration / av.time_base == pytest.approx(seconds)
    before = snapshot(Path("clips"))
    Path("cards/north", BADGER).unlink()
    assert "lack frames" in rpca(*command).err
    assert snapshot(Path("clips"))[f"{names[0]}.mp4"] == before[f"{names[0]}.mp4"]
    shutil.rmtree("cards")
    assert "are gone" in rpca(*command, code=3).err and len(files_in("clips")) == 4


def test_labels_are_exported_without_guesses_and_replace_only_an_export():
    relabel("out/north", {BADGER: "empty"})
    relabel("out/north", {BADGER: "occupied"})
    for _ in range(2):
        rpca("export", "out", "--to", "labels", "-o", "labels.csv")
    table = {row.pop("frame"): tuple(row.values()) for row in rows(Path("labels.csv"))}
    assert len(table) == len({cells[3] for cells in table.values()}) + 8 == 20
    assert [table[f"north/2025-06-01_{time}-00.png"][:3] for time in ("08-00", "08-12", "18-00")] == [
        ("occupied", "fox", "2"),
        ("occupied", "", ""),
        ("person", "", ""),
    ]
    relabel("out/south", {"2025-06-04_02-40-00.png": "=1+1"})
    rpca("export", "out", "--to", "labels", "-o", "labels.csv")
    relabel("out/south", {"2025-06-04_02-40-00.png": "empty"})
    rpca("label", "out", "labels.csv")
    rpca("export", "out", "--to", "labels", "-o", "again.csv")
    assert Path("again.csv").read_text() == Path("labels.csv").read_text()
    assert "not an export" in refusal("export", "out", "--to", "labels", "-o", "out/frames.csv", code=2)
