"""The review's question "Can I wipe the card?", which `verify` answers in a thread while the page waits."""

import threading
from datetime import datetime
from pathlib import Path
from typing import Any

from rpca_cli.core.errors import RpcaError
from rpca_cli.results.catalogue import Results, review_queries
from rpca_cli.results.store.contents import stamp_of
from rpca_cli.results.verify import Verification, card_of, verify
from rpca_cli.results.verify.card import files_on

_MOST_NAMED = 10
_FILES_WATCHED = 20


class CardReading:
    """One reading of the cards that hold a camera's inputs. `finished` is None until it has ended.

    `files` has the ids of the cards' files that were judged. Until then, they are those of the last reading.
    """

    def __init__(self, results: Results, files: set[int]) -> None:
        self._results, self.files, self._cards = results, files, list[Path]()
        self._kept, self._stamps = (0, 0.0), dict[Path, object]()
        self._found, self._error, self._progress, self._is_wanted = list[Verification](), "", (0, 0), True
        self.finished: datetime | None = None
        self._thread = threading.Thread(target=self._read, daemon=True)

    def start(self) -> None:
        """An input that is a file stands for its folder, since wiping takes its neighbours too."""
        folders = (path.parent if path.is_file() else path for path in map(Path, self._results.inputs))
        self._cards = sorted(set(map(card_of, folders)))
        self._kept = review_queries.kept_checksum(self._results.catalogue)
        self._thread.start()

    def stop(self) -> None:
        self._is_wanted = False
        if self._thread.is_alive():
            self._thread.join()

    def is_outdated(self) -> bool:
        """Whether other frames are to be kept now, or the card was taken out, swapped or written to."""
        return review_queries.kept_checksum(self._results.catalogue) != self._kept or any(
            stamp_of(path) != stamp for path, stamp in self._stamps.items()
        )

    def answer(self) -> dict[str, Any]:
        """As scripts/wipe.js takes it."""
        finished = self.finished  # Read first, so that a finished answer is whole.
        risks = [risk for found in self._found for risk in found.at_risk]
        return {
            "cards": list(map(str, self._cards)),
            "progress": self._progress,
            "lookedAt": finished and finished.isoformat(timespec="seconds"),
            "error": self._error,
            "copied": sum(found.copied for found in self._found),
            "empty": sum(found.empty for found in self._found),
            "passedOver": sum(found.passed_over for found in self._found),
            "atRisk": len(risks),
            "risks": risks[:_MOST_NAMED],
        }

    def _read(self) -> None:
        self._error = "reading it failed"
        try:
            files = [path for card in self._cards for path in files_on(card)[0]]
            watched = {
                *self._cards,
                *files[:: len(files) // _FILES_WATCHED + 1],
                *(path.parent for path in files),
            }
            self._stamps = {path: stamp_of(path) for path in watched}
            self._found = [verify(self._results, card, self._note_progress) for card in self._cards]
            self._error, self.files = "", {id for found in self._found for id in found.files[""]}
        except (RpcaError, OSError) as error:
            self._error = str(error)
        finally:
            self.finished = datetime.now()

    def _note_progress(self, stage: str, done: int, total: int) -> None:
        if not self._is_wanted:
            raise RpcaError("the reading was stopped")
        self._progress = done, total
