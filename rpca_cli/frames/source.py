"""All the frames of a run: listed, thinned, named, and with their usual shape."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import count, groupby
from pathlib import Path

from rpca_cli.core.errors import InputError, RpcaError
from rpca_cli.core.records import Observation, Size
from rpca_cli.frames.cameras import majority_layout
from rpca_cli.frames.formats import ARRAYS, suffix_of
from rpca_cli.frames.key_frames import key_frame_of, near_key_frames
from rpca_cli.frames.listing import Listing, absolute, is_glob, list_input
from rpca_cli.frames.microscopy import require_channel, stack_notices
from rpca_cli.frames.naming import FrameRef, in_order, named
from rpca_cli.frames.options import NO_OPTIONS, InputOptions
from rpca_cli.frames.ordering import frames_in
from rpca_cli.frames.picture import Layout
from rpca_cli.frames.pixel_maps import describe
from rpca_cli.frames.reader import Frame, Reader

_MOST_FRAMES_IN_A_TASK, _MOST_PIXELS_AHEAD = 16, 40_000_000


@dataclass(frozen=True)
class FrameSet:
    """A `FrameSource`. `left_out` holds the `frame` of those that `--every` dropped.

    `notices` tell of whatever else the input holds that is not read.
    """

    refs: list[FrameRef]
    reader: Reader
    jobs: int = 1
    left_out: Sequence[str] = ()
    notices: Sequence[str] = ()

    @property
    def shape(self) -> tuple[int, ...]:
        assert self.reader.usual is not None
        return self.reader.usual.shape

    @property
    def roots(self) -> list[str]:
        """What `locate` needs to find these frames again."""
        return list(dict.fromkeys(ref.root for ref in self.refs))

    def __len__(self) -> int:
        return len(self.refs)

    def for_sampling(self) -> "FrameSet":
        """For drawing a sample: a video's frames are replaced by nearby ones that are cheaper to decode."""
        return replace(self, refs=near_key_frames(self.refs))

    def read(self, indices: Sequence[int], at_least: Size | None = None) -> Iterator[Observation | None]:
        for frame in _read_ahead(self.reader, [self.refs[index] for index in indices], at_least, self.jobs):
            yield None if frame.verdict else frame.observation


def _read_ahead(
    reader: Reader, refs: Sequence[FrameRef], at_least: Size | None, jobs: int
) -> Iterator[Frame]:
    """Read in order, with stills and a video's scattered frames decoding ahead on threads."""
    if jobs <= 1 or len(refs) <= 1:
        yield from (reader.read(ref, at_least) for ref in refs)
        return

    def read_all(task: list[FrameRef]) -> list[Frame]:
        return [reader.read(ref, at_least) for ref in task]

    pixels = math.prod(reader.usual.shape[:2]) if reader.usual else 1
    most_held = max(2, _MOST_PIXELS_AHEAD // min(pixels, 4 * math.prod(at_least) if at_least else pixels))
    with ThreadPoolExecutor(jobs) as pool:
        ahead: deque[tuple[int, Future[list[Frame]]]] = deque()
        for key, run in groupby(refs, lambda ref: key_frame_of(ref) or (ref if ref.index is None else None)):
            task = list(run)
            # Other stacks, and a video that is read whole, are cheapest on one thread.
            is_serial = key is None or len(task) > min(_MOST_FRAMES_IN_A_TASK, most_held)
            while ahead and (is_serial or len(ahead) > jobs or sum(held for held, _ in ahead) >= most_held):
                yield from ahead.popleft()[1].result()
            if is_serial:
                yield from (reader.read(ref, at_least) for ref in task)
            else:
                ahead.append((len(task), pool.submit(read_all, task)))
        while ahead:
            yield from ahead.popleft()[1].result()


def open_frames(
    inputs: Sequence[str | Path],
    options: InputOptions = NO_OPTIONS,
    *,
    outputs: Sequence[Path] = (),
    shape: tuple[int, ...] | None = None,
    jobs: int = 1,
) -> FrameSet:
    """List the frames. `shape` is a saved model's, and `outputs` are the folders that this run writes."""
    listing = list_input(inputs, options, outputs)
    if not listing.files:
        raise InputError(_nothing_found(inputs, listing))
    refs, left_out, places = [], [], count()
    for ref in named(frames_in(in_order(listing.files), is_one_file(inputs), options.channel, options.dates)):
        if options.every == 1 or not ref.origin or next(places) % options.every == 0:
            refs.append(ref)
        else:
            left_out.append(ref.frame)
    reader = frame_set(refs, options, shape).reader
    return FrameSet(refs, reader, jobs, left_out, [*listing.notices, *stack_notices(refs)])


def frame_set(
    refs: list[FrameRef],
    options: InputOptions = NO_OPTIONS,
    shape: tuple[int, ...] | None = None,
    jobs: int = 1,
    usual: tuple[int, ...] | None = None,
) -> FrameSet:
    """Frames from `frames_in`, with their reader. `shape` is a saved model's.

    Where these are one group among others, `usual` is the shape for which the user drew regions and maps.
    """
    require_channel(refs, options.channel)
    reader = Reader(usual_layout(refs, shape, options.channel), options, usual)
    reader.check_maps(refs)
    return FrameSet(refs, reader, jobs)


def is_one_file(inputs: Sequence[str | Path]) -> bool:
    return len(inputs) == 1 and absolute(inputs[0]).is_file()


def usual_layout(
    refs: Sequence[FrameRef], shape: tuple[int, ...] | None = None, channel: int | None = None
) -> Layout:
    """The shape and type that most frames have. If `shape` is given, only the type comes from the frames."""
    if layout := majority_layout(refs, shape):
        return layout
    if shape and (found := majority_layout(refs)):
        raise InputError(
            f"the frames in {refs[0].root} are {describe(found.shape)}, but the model is for frames that are "
            f"{describe(shape)}; learn a model from these frames"
        )
    first = Reader(options=InputOptions(channel=channel)).read(refs[0])
    fault = f"{refs[0].path}: {first.reason or 'it changed while it was read; try again'}"
    error = RpcaError if first.may_be_sound else InputError
    raise error(fault if refs[0].path == refs[-1].path else f"none of the frames can be read. {fault}")


def _nothing_found(inputs: Sequence[str | Path], listing: Listing) -> str:
    where = str(inputs[0]) + (f" or the {len(inputs) - 1} other inputs" if len(inputs) > 1 else "")
    if is_glob(inputs[0]):
        return f"no images or videos match {where}; check the pattern"
    if listing.unread_folders:
        return f"no frames lie directly in {where}; add --recursive to read the folders inside"
    if listing.notices:
        return listing.notices[0]
    if any(suffix_of(path.name) in ARRAYS for path in Path(inputs[0]).glob("*")):
        return f"no images or videos in {where}; to read a .npy or .npz stack, name the file itself"
    return f"no images or videos in {where}; give a folder, files or a glob of frames"
