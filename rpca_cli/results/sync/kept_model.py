"""The model of `update`'s `-m`, which may lie outside the result folder and is committed together with it."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from rpca_cli.core import disk
from rpca_cli.results.catalogue import Catalogue
from rpca_cli.results.store.contents import content_of_bytes, holds
from rpca_cli.results.store.model_file import successor_of


class KeptModel:
    """A model's file, which changes together with the catalogue although no transaction can hold both.

    The next model is first written beside it. The commit then records that one's content, and only after
    that is it renamed. Until the run has finished, Make must take the file for out of date, so it keeps its
    old date. A first model is dated before the `oldest` frame.
    """

    def __init__(self, path: Path, oldest: Callable[[], float]) -> None:
        self.path, self._oldest = path.resolve(), oldest
        self._successor = successor_of(self.path)

    def stage(self, content: bytes) -> str:
        """Write the next model's bytes. Returns their content."""
        is_first = not self.path.exists()
        with ThreadPoolExecutor(1) as pool:
            hashing = pool.submit(content_of_bytes, content)
            disk.write(self._successor, content, sync=True)
        if not is_first:
            disk.copy_permissions(self.path, self._successor)
        dated = round((self._oldest() - 1) * 1e9) if is_first else self.path.stat().st_mtime_ns
        disk.set_modified(self._successor, dated)
        disk.sync_folder(self.path.parent)
        return hashing.result()

    def place(self) -> None:
        disk.move(self._successor, self.path)
        disk.sync_folder(self.path.parent)

    def recover(self, catalogue: Catalogue) -> None:
        """After a kill: put in place the model that was committed last, and discard any other."""
        if holds(str(self._successor), catalogue.notes.model):
            self.place()
        disk.discard(self._successor)
