"""The facts that a catalogue holds only one of, such as its last run, each with its type and meaning."""

import json
from copy import copy
from typing import TYPE_CHECKING, Any, Generic, TypedDict, TypeVar

from rpca_cli.results.catalogue.rows import KEPT, KEPT_WITH_EVENTS

if TYPE_CHECKING:
    from rpca_cli.results.catalogue.database import Catalogue

Value = TypeVar("Value")


class Collecting(TypedDict):
    """The options `--collect`, `--collect-events` and `--channel`.

    With `holds`, empty frames are kept aside until it is known whether they lie within an event.
    """

    folder: str
    events: bool
    channel: int | None
    holds: bool


class OtherModel(TypedDict):
    """A model beside the main one. `file` is its path in the result folder."""

    camera: str
    shape: list[int]
    file: str


class _Note(Generic[Value]):
    """An attribute of `Notes` that is a row of the table `notes`. Anything but bytes is stored as JSON."""

    def __init__(self, default: Value) -> None:
        self._default = default

    def __set_name__(self, owner: type, key: str) -> None:
        self._key = key

    def __get__(self, notes: "Notes", owner: type) -> Value:
        stored = self._stored(notes.catalogue)
        value = json.loads(stored) if isinstance(stored, str) else stored
        return copy(self._default) if value is None else value

    def __set__(self, notes: "Notes", value: Value) -> None:
        encoded = value if isinstance(value, bytes) else json.dumps(value, default=str)
        if encoded != self._stored(notes.catalogue):
            with notes.catalogue.writing():
                notes.catalogue.execute("REPLACE INTO notes VALUES (?, ?)", self._key, encoded)

    def _stored(self, catalogue: "Catalogue") -> Any:
        return catalogue.value("SELECT value FROM notes WHERE key = ?", self._key)


class Notes:
    """Reading an attribute asks the catalogue, and assigning one stores it. The names are the stored keys."""

    __slots__ = ("catalogue",)

    def __init__(self, catalogue: "Catalogue") -> None:
        self.catalogue = catalogue

    # The last run.
    run = _Note[dict[str, Any]]({})  # What run.json says.
    warnings = _Note[list[str]]([])  # The latest ones, for the report.
    folder = _Note("")  # Where the result folder was, so that a move is noticed.
    event_gap = _Note[float | None](None)  # In seconds.
    collect = _Note[Collecting | None](None)

    # The last run of `detect-outliers`.
    fingerprint = _Note("")  # Of its settings and files. It is blank once `update` has added anything.
    batch = _Note[list[tuple[int, int]]]([])  # The first and last place of each stretch of its rows.
    gone = _Note[list[str]]([])  # A survey's cameras of which only the earlier results are left.
    errors = _Note[dict[str, str]]({})  # Why a survey's cameras failed.

    # What one run of `update` leaves for the next.
    update = _Note[dict[str, Any]]({})  # The fields of its `State`.
    said = _Note[list[str]]([])  # The warnings that are given only once.
    settled = _Note(0)  # Up to this place, the `unsure` frames have had their second judgement.

    # Cameras and their models.
    model = _Note("")  # The content of the model that `update` committed last.
    model_camera = _Note[str | None](None)  # The camera of the main model, once it has seen one.
    models = _Note[list[OtherModel]]([])
    camera = _Note[str | None](None)  # The first camera that named itself in its files.
    views = _Note[dict[str, str]]({})  # Cameras that only their views tell apart, by their paths' starts.

    # Publishing.
    serial = _Note(0)  # It counts the writings of the tables, and so tells a backup's catalogue.
    tables = _Note[dict[str, list[int]] | None](None)  # Each one's `TableVersion`. None before format 4.
    columns = _Note[dict[str, list[str]]]({})  # Those that each table was written with.
    staged = _Note("")  # The folder in .rpca/ whose files are committed, and not yet in place.
    replaces_run = _Note(False)  # Whether `detect-outliers` has committed, and not yet written run.json.
    revision = _Note(0)  # It rises whenever the figures on an open page go out of date.

    # What the labels have taught, and the last of it that all frames have been given.
    lesson = _Note[bytes | None](None)
    lesson_applied = _Note[bytes | None](None)
    recount = _Note[bytes | None](None)
    recount_applied = _Note[bytes | None](None)

    # Options of `categorise` and `export` that need to be given only once.
    max_uncertainty = _Note[float | None](None)
    independence = _Note[float | None](None)  # In seconds.
    has_deployments = _Note(False)
    project = _Note[dict[str, Any]]({})
    taxa = _Note[dict[str, Any]]({})

    # For `migration`.
    has_older_files = _Note(False)  # Whether some files may lack a recorded content or digest.
    has_older_kinds = _Note(False)  # Whether an earlier release's kinds.csv is yet to be read.
    kinds_taken = _Note[list[list[int]]]([])  # Format 3: the dates and sizes of kinds.csv when last read.
    kinds_seen = _Note[dict[str, dict[str, tuple[str, bool]]]]({})  # Format 3: what its rows said then.
    frames_written = _Note[list[list[int]]]([])  # Format 3: the sizes and dates of the frames' tables.
    events_written = _Note[list[list[int]]]([])  # Format 3: the same for the events' table.

    @property
    def least_wanted(self) -> int:
        """The lowest `wanted` for which a frame is collected."""
        return KEPT_WITH_EVENTS if (collect := self.collect) and collect["events"] else KEPT
