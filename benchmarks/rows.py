"""Entering made-up rows in a catalogue."""

from rpca_cli.core.records import FrameResult
from rpca_cli.core.sequence.lines import TIMED, Timing
from rpca_cli.frames import FrameRef
from rpca_cli.results.catalogue import Catalogue, entering


def enter_still(
    catalogue: Catalogue, root: str, row: FrameResult, content: str, taken: float, stamp: int | None = None
) -> None:
    """The caller is `writing`, and derives."""
    (file,) = entering.put_files(
        catalogue, [entering.FileEntry(None, FrameRef(root, row.frame), content, stamp)]
    )
    entering.put_frames(catalogue, [entering.FrameEntry(file, None, row)])
    entering.time_files(catalogue, {file: Timing(TIMED, True, taken)})
