"""Telling cameras apart by their metadata, and splitting frames by camera and shape."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby, islice
from typing import NamedTuple

from rpca_cli.core.maps import comparable
from rpca_cli.frames.naming import FrameRef
from rpca_cli.frames.picture import Layout

_VOTES_PER_STACK = 10
# A camera that is grey at night gets a colour model if this share of its frames has colour.
_LEAST_COLOUR_SHARE = 0.25


class CameraFrames(NamedTuple):
    """The frames that one model can serve. `layout` is None for those that cannot be read."""

    camera: str
    layout: Layout | None
    refs: list[FrameRef]


def split_by_camera(refs: Iterable[FrameRef]) -> list[CameraFrames]:
    """A group for each camera and aspect, the largest first and the unreadable frames last."""
    refs = list(refs)
    sizes = _sizes(_votes(refs))
    group_size: dict[tuple[int, ...], tuple[int, ...]] = {}
    for size in sizes:
        group_size[size] = next((usual for usual in group_size.values() if comparable(usual, size)), size)
    members: dict[tuple[str, tuple[int, ...]], list[FrameRef]] = {}
    for ref in refs:
        if ref.origin:
            members.setdefault((ref.origin.camera, group_size[ref.origin.layout.shape[:2]]), []).append(ref)
    groups = [CameraFrames(camera, majority_layout(group), group) for (camera, _), group in members.items()]
    groups.sort(key=lambda group: -_votes(group.refs, among_others=True).total())
    unreadable = [ref for ref in refs if not ref.origin]
    return [*groups, CameraFrames("", None, unreadable)] if unreadable else groups


def majority_layout(refs: Sequence[FrameRef], shape: tuple[int, ...] | None = None) -> Layout | None:
    """The usual shape and type, or the usual type of the frames that fit `shape`. None if none does."""
    votes = _votes(refs)
    size = shape or next(iter(_sizes(votes)), None)
    fitting = {layout: count for layout, count in votes.items() if size and comparable(layout.shape, size)}
    if not size or not fitting:
        return None
    types: Counter = Counter()
    for layout, count in fitting.items():
        types[layout.dtype] += count
    in_colour = sum(count for layout, count in fitting.items() if len(layout.shape) == 3)
    is_colour = in_colour >= _LEAST_COLOUR_SHARE * types.total()
    return Layout(shape or ((*size, 3) if is_colour else size), types.most_common(1)[0][0])


def _votes(refs: Sequence[FrameRef], among_others: bool = False) -> Counter[Layout]:
    """How many frames have each layout. Among other files a clip counts as only a few frames."""
    most = _VOTES_PER_STACK if among_others or (refs and refs[0][:2] != refs[-1][:2]) else None
    files = groupby(refs, lambda ref: ref[:2])
    return Counter(ref.origin.layout for _, frames in files for ref in islice(frames, most) if ref.origin)


def _sizes(votes: Counter[Layout]) -> list[tuple[int, ...]]:
    """The sizes, with the commonest aspect first, and within an aspect the commonest size."""
    sizes: Counter[tuple[int, ...]] = Counter()
    for layout, count in votes.items():
        sizes[layout.shape[:2]] += count
    common = sizes.most_common(100)

    def support(size: tuple[int, ...]) -> tuple[int, int, tuple[int, ...]]:
        return sum(count for other, count in common if comparable(other, size)), sizes[size], size

    return sorted(sizes, key=support, reverse=True)
