"""The records that formats 1 to 3 kept in `.rpca/`, and that the catalogue now holds."""

import base64
import json
import os
from array import array
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from rpca_cli.core import disk
from rpca_cli.core.errors import InputError
from rpca_cli.core.records import FrameResult, Verdict
from rpca_cli.results.catalogue import Catalogue, entering
from rpca_cli.results.store.documents import MODEL, UPDATE_FOLDER
from rpca_cli.results.store.ownership import DETECT, frame_files, listing_path, names_its_model, read_listing
from rpca_cli.tables.reading import read_written


def finish_commit(folder: Path) -> None:
    """Carry out the change that a killed `update` had committed in format 1 or 2. The folder is locked."""
    pending = folder / UPDATE_FOLDER / "pending.json"
    if not pending.exists():
        return
    try:
        change = json.loads(pending.read_bytes())
        for number, name in enumerate(change["files"]):
            if (staged := pending.with_name("staged") / str(number)).exists():
                disk.move_across(staged, folder / name)
        for name, (size, tail) in change["appended"].items():
            if not size or (folder / name).stat().st_size >= size:
                start = (folder / name).read_bytes()[:size] if size else b""
                disk.write_atomically(folder / name, start + base64.b64decode(tail))
        change["state"]["model_is_due"] = change["model"]
    except (KeyError, TypeError, ValueError, AttributeError, FileNotFoundError):
        raise InputError(f"{pending} is damaged; delete it and run again") from None
    disk.write_atomically(pending.with_name("state.json"), json.dumps(change).encode())
    disk.remove(pending)


def update_state(folder: Path) -> dict[str, Any]:
    """What one run of `update` left for the next in format 1 or 2."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        return dict(json.loads((folder / UPDATE_FOLDER / "state.json").read_bytes())["state"])
    return {}


def take_ledger(catalogue: Catalogue, folder: Path) -> None:
    """The ledger has a hash of each file that `update` had handled in format 1 or 2."""
    with suppress(OSError):
        keys = (folder / UPDATE_FOLDER / "ledger").read_bytes()
        entering.put_ledger(catalogue, array("q", keys[: len(keys) // 8 * 8]))


def take_news(catalogue: Catalogue, state: Mapping[str, Any]) -> None:
    """The user knows of all that is in the tables, but for what a killed `update` had yet to tell."""
    has_ended, frames, began = False, 0, []
    with suppress(KeyError, TypeError):
        has_ended = all(timeline["has_ended"] for timeline in state["events"]["timelines"])
    with suppress(KeyError, TypeError):
        frames = sum(state["new_counts"].values())
        began = [event["event"] for event in state["began"]]
    entering.put_news(catalogue, has_ended, frames, began)


def take_model(catalogue: Catalogue, folder: Path) -> None:
    """Record model.npz as ours if the old list of outputs has it, or if the last run wrote it."""
    run = catalogue.notes.run
    # Only a run that learns has a method among its settings. Format 1 lost track of that after a run with -m.
    has_written = "method" in run.get("settings", {}) or run.get("format_version") == 1
    is_ours = MODEL in read_listing(listing_path(folder, DETECT)) or (has_written and names_its_model(run))
    if is_ours and (folder / MODEL).exists():
        entering.put_output(catalogue, MODEL)


def owned_outputs(folder: Path, run: Mapping[str, Any]) -> Callable[[FrameResult], list[str]]:
    """A row's masks and overlays: those on record or, without a record, those that the settings allow."""
    recorded = set(read_listing(listing_path(folder, DETECT))) - {MODEL}
    by_update = run.get("command") == "update"
    try:
        recorded.update(
            row["file"] for row in read_written(folder / UPDATE_FOLDER / "files.csv", ["file"]).rows
        )
    except InputError:
        recorded = set() if by_update else recorded
    # The options of `update` may have changed from run to run.
    settings = {} if by_update else run.get("settings", {})

    def outputs(row: FrameResult) -> list[str]:
        *masks, overlay = frame_files(row.name)
        has_mask = {"none": False, "objects": row.verdict != Verdict.EMPTY}.get(
            settings.get("masks", ""), True
        )
        allowed = [*masks * has_mask, *[overlay] * settings.get("overlays", True)]
        ours = recorded.intersection([*masks, overlay]) if recorded else allowed
        return [name for name in ours if disk.is_below(name) and os.path.isfile(f"{folder}/{name}")]  # noqa: PTH113

    return outputs


def remove(folder: Path) -> None:
    """Remove these records, once the catalogue that has taken them over is stored."""
    disk.discard(listing_path(folder, DETECT))
    for name in "ledger", "state.json", "files.csv", "staged", "lock":
        disk.discard(folder / UPDATE_FOLDER / name)
