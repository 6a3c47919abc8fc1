"""What the TIFFs among a run's frames hold besides time: channels, depths and a calibration."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from rpca_cli.core.errors import UsageError
from rpca_cli.frames.decoding import stack_at
from rpca_cli.frames.formats import TIFFS, suffix_of
from rpca_cli.frames.naming import FrameRef
from rpca_cli.frames.options import RememberedChannel
from rpca_cli.frames.picture import Calibration

if TYPE_CHECKING:
    from rpca_cli.frames.tiff import Tiff

_MOST_FILES = 100


def require_channel(refs: Sequence[FrameRef], channel: int | None) -> None:
    """Refuse a `--channel` that no file has."""
    if channel is None or isinstance(channel, RememberedChannel) or not refs:
        return
    if not any(suffix_of(ref.path) in TIFFS for ref in refs):
        raise UsageError(f"--channel is for TIFF, and {refs[0].path} is not one; leave it out")
    most, path = max(
        ((tiff.channels, ref.path) for ref, tiff in _tiffs(refs, channel)), default=(channel, "")
    )
    if channel > most:
        held = f"channels 1 to {most}; choose one of them" if most > 1 else "only one; leave out --channel"
        raise UsageError(f"there is no channel {channel}: {path} has {held}")


def stack_notices(refs: Sequence[FrameRef]) -> list[str]:
    """One line for each way in which files hold more than is read."""
    first_file: dict[str, str] = {}
    for ref in refs:
        if ref.origin and ref.origin.notice:
            first_file.setdefault(ref.origin.notice, ref.path)
    return [f"{path} {notice}" for notice, path in first_file.items()]


def calibration_of(refs: Sequence[FrameRef], channel: int | None) -> Calibration:
    """The first TIFF's or, if the frames are one video, its rate."""
    stack = stack_at(refs[0].path, refs[0].index, channel) if refs[0].path == refs[-1].path else None
    of_video = Calibration(interval=getattr(stack, "interval", None))
    return next((tiff.calibration for _, tiff in _tiffs(refs, channel)), of_video)


def _tiffs(refs: Sequence[FrameRef], channel: int | None) -> Iterator[tuple[FrameRef, "Tiff"]]:
    """The first TIFF files, open."""
    files = {ref.path: ref for ref in refs if suffix_of(ref.file or ref.root) in TIFFS}
    for ref in list(files.values())[:_MOST_FILES]:
        from rpca_cli.frames.tiff import Tiff

        if isinstance(stack := stack_at(ref.path, ref.index, channel), Tiff):
            yield ref, stack
