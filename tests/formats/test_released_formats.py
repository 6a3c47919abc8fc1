"""What a release stored must open in every later one. Each archive was written once, by its own version."""

import base64
import hashlib
import json
import os
import shutil
from datetime import datetime
from itertools import groupby
from pathlib import Path

import numpy as np
import pytest

from rpca_cli.core import disk
from rpca_cli.models.scene.features.extraction import REDUCTION
from rpca_cli.results.catalogue import Results
from tests.running import failing_write, results, rows, rpca, summary

ARCHIVED = sorted(int(path.stem) for path in Path(__file__).parent.glob("*.zip"))


@pytest.fixture(params=ARCHIVED)
def stored(request, tmp_path):
    shutil.unpack_archive(Path(__file__).with_name(f"{request.param}.zip"), tmp_path)
    return tmp_path


@pytest.mark.parametrize("method", ["auto", "ppca", "oja", "rpca"])
def test_a_model_rebuilds_a_frame_as_it_did(stored, method):
    model = stored / f"{method}.npz"
    assert summary("info", model)["method"] == method
    rpca("reconstruct", stored / "later", "-m", model, "--format", "npz", "-o", stored / "now")
    (then,) = (stored / f"rebuilt-{method}/reconstructions").iterdir()
    with np.load(then) as before, np.load(stored / "now/reconstructions" / then.name) as after:
        assert np.abs(before["reconstruction"] - after["reconstruction"]).mean() < 1


def test_update_goes_on_where_it_was(stored):
    command = "update", stored / "frames", "-m", stored / "auto.npz", "-o", stored / "updated"
    before = rows(stored / "updated/frames.csv")
    assert summary(*command)["new"]["frames"] == 0
    shutil.copytree(stored / "later", stored / "frames", dirs_exist_ok=True)
    assert summary(*command)["new"]["frames"] == 4
    after = rows(stored / "updated/frames.csv")
    assert len(after) == 26
    for old, new in zip(before, after, strict=False):
        assert old.items() - {("event", "")} <= new.items()


def test_frames_that_were_waiting_are_still_handled(stored):
    done = summary("update", stored / "frames", "-m", stored / "new.npz", "-o", stored / "waiting")
    assert done["frames"] == 26


def tree(folder):
    """A folder's own date also shows a file that came and went."""
    paths = folder, *folder.rglob("*")
    return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in paths}


@pytest.mark.parametrize("name", ["updated", "detected"])
def test_commands_that_only_read_need_no_right_to_write(stored, name, monkeypatch):
    folder, access, changing = stored / name, os.access, disk.changing

    # Permissions do not bind root, so they are acted out.
    def refusing(path):
        assert not path.is_relative_to(folder), path
        return changing(path)

    monkeypatch.setattr(disk, "changing", refusing)
    monkeypatch.setattr(
        os,
        "access",
        lambda path, mode: not (mode & os.W_OK and Path(path).is_relative_to(folder)) and access(path, mode),
    )
    truth = stored / "truth.csv"
    truth.write_text(
        "frame,label\n" + "".join(f"{row['frame']},occupied\n" for row in rows(folder / "frames.csv"))
    )
    before = tree(folder)
    assert summary("report", folder, "-o", stored / "page.html")["frames"] == 22
    rpca("evaluate", folder, truth)
    for form in "megadetector", "coco", "camtrapr", "folders":
        rpca("export", folder, "--to", form, "-o", stored / form)
    rpca("export", folder, "--to", "labels", "--labels", truth, "-o", stored / "labels.csv")
    assert len(rows(stored / "labels.csv")) == 22
    assert tree(folder) == before


@pytest.mark.parametrize("stored", [2], indirect=True)
@pytest.mark.parametrize("torn", [0, 9])
def test_an_update_that_was_killed_within_its_commit_is_finished(stored, torn):
    """The last frame's commit is undone, but for its pending.json and `torn` bytes of each file's tail."""
    folder, model = stored / "updated", stored / "auto.npz"
    private, last, learnt = folder / ".rpca/update", rows(folder / "frames.csv")[-1], model.read_bytes()
    whole = shutil.copytree(folder, stored / "whole")
    summary("update", stored / "frames", "-m", model, "-o", whole)
    change = json.loads((private / "state.json").read_bytes()) | {"model": True}
    change["state"]["new_counts"]["objects"], change["state"]["began"] = 1, [{"event": int(last["event"])}]
    for name in "frames.csv", "objects.csv", ".rpca/contents.csv", ".rpca/update/files.csv":
        content = (folder / name).read_bytes()
        size = content.rindex(b"\n", 0, content.index(last["name"].encode())) + 1
        change["appended"][name] = size, base64.b64encode(content[size:]).decode()
        (folder / name).write_bytes(content[: size + torn])
    change["files"] = [f"masks/{last['name']}.png"]
    (private / "staged").mkdir()
    (folder / change["files"][0]).rename(private / "staged/0")
    model.rename(stored / ".auto.npz.next")
    shutil.copy(stored / "oja.npz", model)
    (private / "pending.json").write_text(json.dumps(change))
    new = summary("update", stored / "frames", "-m", model, "-o", folder)["new"]
    assert ([found["frame"] for found in new["found"]], len(new["alerts"])) == ([last["frame"]], 1)
    assert results(folder) == results(whole) and model.read_bytes() == learnt
    assert not (private / "pending.json").exists()


def test_tables_have_or_gain_events_and_sizes(stored):
    folder = stored / "updated"
    read, events = list(Results.open(folder).frames()), Results.open(folder).events()
    assert {(row.width, row.height) for row in read} == {(48, 36)}
    # The frames are ten minutes apart, so an event is a run of frames with objects.
    runs = [len(list(run)) for has_objects, run in groupby(row.has_objects for row in read) if has_objects]
    assert [event.frames for event in events] == runs
    done = summary("update", stored / "frames", "-m", stored / "auto.npz", "-o", folder)
    assert (done["events"], done["new"]["began"]) == (len(events), [])
    assert [row["event"] for row in rows(folder / "frames.csv")] == [str(row.event or "") for row in read]
    after = Results.open(folder)
    assert [(row.frame, row.verdict, row.score, row.blobs) for row in after.frames()] == [
        (row.frame, row.verdict, row.score, row.blobs) for row in read
    ]
    assert after.events() == events
    assert len(rows(folder / "events.csv")) == len(events)


@pytest.mark.parametrize("stored", ARCHIVED[1:], indirect=True)
def test_deep_models_go_on_judging_and_categorising(stored, random_weights):
    weights = "--param", f"weights={random_weights}"
    shutil.copytree(stored / "later", stored / "frames", dirs_exist_ok=True)
    command = "update", stored / "frames", "-m", stored / "deep.npz", "-o", stored / "updated-deep"
    assert summary(*command, *weights)["new"]["frames"] == 4
    rpca("categorise", stored / "examples/late", "-m", stored / "kinds", "-o", stored / "now.csv", *weights)
    assert {row["category"] for row in rows(stored / "now.csv")} == {"late"}


@pytest.mark.parametrize("stored", [1, 2], indirect=True)
def test_a_folder_whose_frames_are_gone_is_read_unchanged_and_migrates_whole(stored, monkeypatch):
    folder, before = stored / "updated", rows(stored / "updated/frames.csv")
    lines = (folder / "frames.csv").read_text().splitlines()
    (folder / "frames.csv").write_text(
        "".join(f"{line},{'mine' if at else 'kind'}\n" for at, line in enumerate(lines))
    )
    files = sorted(folder.rglob("*"))
    assert len(list(Results.open(folder).frames())) == 22 and sorted(folder.rglob("*")) == files
    shutil.rmtree(stored / "frames")
    (stored / "frames").mkdir()
    command = "update", stored / "frames", "-m", stored / "auto.npz", "-o", folder
    # Each attempt fails at a later write, and goes on from what the one before it left.
    for step in range(1, 40, 3):
        with failing_write(monkeypatch, step):
            rpca(*command, code=None)
    assert summary(*command)["new"]["frames"] == 0
    for old, new in zip(before, rows(folder / "frames.csv"), strict=True):
        assert old.items() <= new.items() and (new["kind"], new["kind_2"]) == ("", "mine")


@pytest.mark.parametrize("stored", ARCHIVED[:3], indirect=True)
def test_users_columns_go_into_the_catalogue_and_untouched_tables_are_not_set_aside(stored):
    folder, last = stored / "detected", rows(stored / "detected/frames.csv")[-1]
    lines = (folder / "frames.csv").read_text().splitlines()
    notes = ["notes", *[""] * (len(lines) - 2), "jabalí – pequeño"]
    saved = "".join(f"{line},{note}\r\n" for line, note in zip(lines, notes, strict=True)).encode("cp1252")
    (folder / "frames.csv").write_bytes(saved)
    shutil.rmtree(stored / "frames")
    assert next(Results.open(folder).frames(name=last["name"])).given.cells() == {"notes": notes[-1]}
    rpca("detect-outliers", stored / "later", "-m", stored / "auto.npz", "-o", folder)
    assert [row["notes"] for row in rows(folder / "frames.csv")] == [*notes[1:], "", "", "", ""]
    assert {path.name: path.read_bytes() for path in folder.glob("*.edited.csv")} == {
        "frames.edited.csv": saved
    }


@pytest.mark.parametrize("stored", [3], indirect=True)
def test_a_label_that_was_typed_before_the_upgrade_is_not_overwritten(stored):
    table = stored / "updated/frames.csv"
    table.write_text(saved := table.read_text().replace(",,,,,\n", ",,,pine marten,,\n", 1))
    rpca("update", stored / "frames", "-m", stored / "auto.npz", "-o", stored / "updated")
    assert "pine marten" in saved == (stored / "updated/frames.edited.csv").read_text()


@pytest.mark.parametrize("stored", [1], indirect=True)
@pytest.mark.parametrize("is_next_card", [False, True])
def test_format_1_tells_its_own_files_from_the_next_cards(stored, is_next_card):
    """These names hold no time, as a camera's do not, so the rows have their files' dates."""
    folder, card = stored / "detected", stored / "frames"
    for number, row in enumerate(rows(folder / "frames.csv")):
        for table in folder / "frames.csv", folder / "objects.csv":
            table.write_text(table.read_text().replace(f"{row['frame']},", f"IMG_{number}.png,"))
        dated = datetime.fromisoformat(row["time"]).timestamp() + 9 * 86400 * is_next_card
        os.utime((card / row["frame"]).rename(card / f"IMG_{number}.png"), (dated, dated))
    (stored / "seen.csv").write_text("frame,label,kind\nIMG_3.png,animal,fox\n")
    rpca("label", folder, stored / "seen.csv")
    rpca("detect-outliers", card, "-m", stored / "auto.npz", "-o", folder)
    kinds = [row["kind_source"] == "label" for row in rows(folder / "frames.csv")]
    assert kinds == [number == 3 for number in range(44 if is_next_card else 22)]


def test_the_reduction_that_stored_features_went_through_is_unchanged():
    assert hashlib.sha256(REDUCTION.read_bytes()).hexdigest().startswith("2b5cdca91389c792")
