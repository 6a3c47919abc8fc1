"""Copies of the frames that wait for the first model, since their camera may overwrite or delete them."""

from pathlib import Path

from rpca_cli.core import disk
from rpca_cli.frames import InputFile, natural_key
from rpca_cli.results.store.contents import copy_content
from rpca_cli.results.store.documents import UPDATE_FOLDER
from rpca_cli.results.store.names import can_write


class WaitingRoom:
    """Each copy lies in a numbered folder of its own, under the path that it had below the input folder."""

    def __init__(self, results: Path) -> None:
        self._folder = results.absolute() / UPDATE_FOLDER / "waiting"

    def files(self) -> list[InputFile]:
        """The waiting copies, in the order in which they came."""
        return [
            InputFile(str(place), path.relative_to(place).as_posix())
            for place in sorted(self._folder.glob("*"), key=lambda place: natural_key(place.name))
            for path in place.rglob("*")
            if path.is_file() and not path.name.startswith(".rpca-")
        ]

    def add(self, file: InputFile, content: str) -> None:
        """Keep a copy if the file still has this `content`. Otherwise it is read from the input later."""
        number = max((int(place.name) for place in self._folder.glob("[0-9]*")), default=0) + 1
        place = self._folder / str(number)
        if can_write(self._folder, f"{number}/{file.file}") and not copy_content(
            Path(file.path), place / file.file, content
        ):
            disk.discard(place)

    def clear(self) -> None:
        disk.discard(self._folder)
