"""Making a catalogue that knows all that its folder holds."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from rpca_cli.core.errors import InputError
from rpca_cli.results.catalogue import Catalogue, Results
from rpca_cli.results.catalogue.derive import renumber, track_stored_events
from rpca_cli.results.catalogue.results import after_move
from rpca_cli.results.migration import from_tables, older_records, older_tables
from rpca_cli.results.store.documents import CATALOGUE, RUN, read_document
from rpca_cli.results.store.table_files import Publication

_NOT_IN_TABLES = "deployments, the labels' history, or what labels teach from"


def migrated(folder: Path, stored: Catalogue | None, warn: Callable[[str], None], live: bool) -> Catalogue:
    """Add to the `stored` catalogue what only the folder's other files have, or make a private one of them.

    Unless it is `live`, nothing in the folder is changed.
    """
    record, path = Publication.read(folder), folder / CATALOGUE
    if catalogue := stored:
        if record.serial > catalogue.notes.serial or older_tables.is_behind_in_format_3(catalogue, folder):
            from_tables.catch_up(catalogue, _written(folder))
            warn(
                f"{path} is older than the tables. Their rows and labels are taken, but not {_NOT_IN_TABLES}"
            )
    else:
        if live:
            older_records.finish_commit(folder)
        catalogue = from_tables.from_tables(_written(folder))
        if older_tables.format_of_tables(folder) > 2:
            warn(f"{path} is missing, and is made again from the tables, without {_NOT_IN_TABLES}")
    # The tables are compared with the catalogue before anything below changes it.
    ours = _unedited_tables(folder, catalogue) if live and not record.tables else {}
    with catalogue.writing():
        if catalogue.notes.tables is None:
            catalogue.notes.has_older_kinds = True
        older_tables.take_columns(catalogue, folder)
        older_records.take_model(catalogue, folder)
        track_stored_events(catalogue)
        renumber(catalogue)
        catalogue.notes.tables, catalogue.notes.serial = ours, max(record.serial, catalogue.notes.serial)
    return catalogue


def _unedited_tables(folder: Path, catalogue: Catalogue) -> dict[str, list[int]]:
    with ExitStack() as opened:
        cameras = {
            f"{name}/": opened.enter_context(Results.open(folder / name)).catalogue
            for name in catalogue.notes.run.get("cameras", ())
            if (folder / name / RUN).exists()
        }
        unedited = older_tables.unedited_tables(folder, cameras or {"": catalogue})
        return {name: list(version) for name, version in unedited}


def _written(folder: Path) -> from_tables.Written:
    run = read_document(folder / RUN) if (folder / RUN).exists() else {}

    def now(path: str) -> str:
        return after_move(run["output"], folder, path)

    try:
        collect, model = run.get("settings", {}).get("collect"), run.get("model")
        collected = dict.fromkeys(map(now, filter(None, [*run.get("collected", ()), collect])))
        inputs = list(map(now, run["inputs"])) if run else []
        return from_tables.Written(
            folder, run, inputs, collect and now(collect), list(collected), Path(now(model) if model else "")
        )
    except (KeyError, TypeError, AttributeError):
        raise InputError(
            f"{folder / RUN} is damaged; delete it and run `rpca detect-outliers` again"
        ) from None
