"""Reading video cheaply. A frame costs the decoding of all those since the key frame before it."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from rpca_cli.frames.naming import FrameRef

_FRAMES_TO_DECODE = 500
# Key frames alone would not show the noise of the frames between them.
_LEAST_AFTER_KEY_FRAME = 6
# Key frames stand for a video if it has this many, or for a clip if it has a few and its card has many.
_LEAST_KEY_FRAMES, _LEAST_IN_A_CLIP, _LEAST_ON_A_CARD = 8, 3, 32


def key_frame_of(ref: FrameRef) -> tuple[str, str, int] | None:
    """Equal for the frames of a video that are decoded in one go. None for any other frame."""
    key_frame = ref.origin and ref.origin.key_frame
    return None if key_frame is None else (ref.root, ref.file, key_frame)


def near_key_frames(refs: Sequence[FrameRef]) -> list[FrameRef]:
    """Replace each frame of a long video by one soon after its key frame, which is cheaper to decode."""
    share, is_large = _FRAMES_TO_DECODE / len(refs), len(set(map(key_frame_of, refs))) >= _LEAST_ON_A_CARD
    return [
        stand_in
        for _, frames in groupby(refs, lambda ref: ref[:2])
        for stand_in in _of_file(list(frames), share, _LEAST_IN_A_CLIP if is_large else _LEAST_KEY_FRAMES)
    ]


def _of_file(refs: list[FrameRef], share: float, least: int) -> Iterator[FrameRef]:
    runs = [list(run) for _, run in groupby(refs, key_frame_of)]
    for run in runs:
        kept = min(max(round(share * len(run)), _LEAST_AFTER_KEY_FRAME), len(run))
        # With few key frames, too few moments would be seen: in a trail camera's clip, only the visitor's.
        kept = kept if len(runs) >= least else len(run)
        yield from (run[at * kept // len(run)] for at in range(len(run)))
