"""One run's hold on a result folder: opening it, warning, and committing to its catalogue."""

import math
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path

from rpca_cli.core import disk
from rpca_cli.core.errors import RpcaError, UsageError
from rpca_cli.results.catalogue import Results
from rpca_cli.results.catalogue import sync_queries as queries
from rpca_cli.results.catalogue.derive import derive
from rpca_cli.results.catalogue.results import open_catalogue, store_catalogue
from rpca_cli.results.labels.lessons import apply_lesson
from rpca_cli.results.store.documents import CATALOGUE, PRIVATE_FOLDER, RUN
from rpca_cli.results.store.locks import holding_folder, holding_tables
from rpca_cli.results.store.ownership import DETECT, RESULT_FILES, Ownership
from rpca_cli.results.sync.alerts import News
from rpca_cli.results.sync.copies import Copier
from rpca_cli.results.sync.orders import State
from rpca_cli.results.sync.publish import prepare, publish
from rpca_cli.results.sync.scan import Scanned, require_still_there, went_away
from rpca_cli.tables.results import FRAMES

_MOST_WARNINGS, _MOST_SAID = 100, 200


@contextmanager
def syncing(folder: Path, warn: Callable[[str], None], keep_lock: bool = False) -> Iterator["Sync"]:
    """Lock the folder, and finish what a killed run had committed. A new catalogue is stored by `commit`."""
    if os.path.lexists(folder) and not folder.is_dir():
        raise UsageError(f"{folder} is a file; name a folder for the results")
    with holding_folder(folder, keep_lock):
        if not (folder / CATALOGUE).exists():
            Ownership(folder, DETECT).require_free([FRAMES, RUN])
        with closing(open_catalogue(folder, warn)) as catalogue:
            sync = Sync(Results(folder, catalogue, warn), warn)
            if catalogue.notes.staged:
                sync.publish()
            yield sync


class Sync:
    """A locked result folder. `found` has the input's files by path, once they are scanned."""

    def __init__(self, results: Results, warn: Callable[[str], None]) -> None:
        self.results, self.folder, self.catalogue = results, results.folder, results.catalogue
        self.found: dict[str, Scanned] = {}
        self.said: list[str] = []
        self._warn, self._warnings = warn, list[str]()
        self._copier = Copier(results, self.warn, self._require_original)

    def warn(self, message: str) -> None:
        """Warn the user, and keep the warning for the report."""
        self._warnings.append(message)
        self._warn(message)

    def say_once(self, notice: str) -> None:
        """Warn unless it has been `said`. `update` stores those, so that cron mails each only once."""
        if notice and notice not in self.said:
            self.said = [*self.said[-_MOST_SAID:], notice]
            self.warn(notice)

    def _require_original(self, path: str) -> None:
        """Fail if a file could not be copied because its card has gone, and not just the file itself."""
        if found := self.found.get(path):
            require_still_there([path])
            if found.content and found.is_untouched:
                raise went_away(path)

    def require_free(self, names: Iterable[str]) -> None:
        """Refuse if writing these relative paths would replace something that is not ours."""
        Ownership(self.folder, DETECT, partial(queries.is_output, self.catalogue)).require_free(names)

    def require_room(self, names: Iterable[str], eigenimages: Path | None) -> None:
        """Refuse unless one camera's tables, these files and the eigenimages can be written here."""
        if "cameras" in self.results.run:
            raise UsageError(f"{self.folder} covers many cameras; name one camera's folder, or a new one")
        self.require_free([*RESULT_FILES, *names])
        if eigenimages:
            from rpca_cli.results.eigenimages import require_room_for_eigenimages

            require_room_for_eigenimages(eigenimages)

    @staticmethod
    def staged_at(folder: Path, name: str) -> Path:
        return folder.absolute() / PRIVATE_FOLDER / f"staged-{name}"

    def stage(self, staged: Path) -> None:
        """Make the folder for the next commit's files, and remove what other runs left uncommitted."""
        for other in self.folder.glob(f"{PRIVATE_FOLDER}/staged-*"):
            if other.name != staged.name:
                disk.discard(other)
        disk.make_folder(staged)

    @contextmanager
    def commit(self, staged: Path | None, copying_seconds: float = math.inf) -> Iterator[None]:
        """One transaction, which holds what the block enters and the files in the folder `staged`.

        No row is committed before its copy is made. If the copies take longer than `copying_seconds`,
        nothing is committed, and `CopiesDue` is raised.
        """
        catalogue = self.catalogue
        with holding_tables(self.folder), catalogue.writing():
            yield
            apply_lesson(catalogue, stale_only=True)
            derive(catalogue)
            self._copier.add(copying_seconds)
            prepare(catalogue)
            if staged:
                catalogue.notes.staged = staged.name
            self._keep_warnings()
        store_catalogue(catalogue, self.folder)

    def _keep_warnings(self) -> None:
        said = dict.fromkeys([*self.results.warnings, *self._warnings])
        self.catalogue.notes.warnings = list(said)[-_MOST_WARNINGS:]

    def publish(self) -> None:
        publish(self.results, self.warn)

    def mend_copies(self) -> None:
        """Make any copy that a file of the input lacks, even if an earlier run judged the file."""
        ids = [one.stored.id for one in self.found.values() if one.stored and one.content]
        with holding_tables(self.folder):
            self._copier.mend(ids)

    def acknowledge(self, news: News, state: State | None = None) -> None:
        """Record that the user has been told. If this fails, the next run only tells it again."""
        with suppress(RpcaError), self.catalogue.writing():
            news.acknowledge()
            self._keep_warnings()
            if state:
                self.catalogue.notes.update = vars(state) | {"has_news": False}
