"""From files to their frames in order of capture, each with its camera and shape."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby

from rpca_cli.core.sequence.clocks import read_clock
from rpca_cli.frames.decoding import FileHeader, file_header
from rpca_cli.frames.listing import InputFile
from rpca_cli.frames.naming import FrameRef
from rpca_cli.frames.options import DateOrder
from rpca_cli.frames.picture import Origin

# An editor drops the metadata of a few stills. More than that are from a camera that writes none.
_MOST_STRIPPED_SHARE, _MOST_STRIPPED_IN_A_ROW = 0.25, 5


def frames_in(
    files: Sequence[InputFile],
    alone: bool = False,
    channel: int | None = None,
    dates: DateOrder | None = None,
) -> Iterator[FrameRef]:
    """List the frames of these files in order of capture. They have no `name` yet.

    `files` are in natural order, and `alone` says that the user named just one file.
    """
    headers = [file_header(file.path, alone, channel, dates) for file in files]
    cameras = _cameras(files, headers)
    for at in _capture_order(files, headers, cameras):
        file, header = files[at], headers[at]
        root, below = (file.path, "") if alone and header.is_stack else file
        for index, origin in enumerate(header.origins):
            if origin and cameras[at] and not origin.camera:
                origin = _of_camera(origin, cameras[at])
            yield FrameRef(root, below, "", index if header.is_stack else None, origin)


@lru_cache(64)
def _of_camera(origin: Origin, camera: str) -> Origin:
    return origin._replace(camera=camera)


def _cameras(files: Sequence[InputFile], headers: list[FileHeader]) -> list[str]:
    """Each file's camera. A clip, a broken file or a stripped still has that of its neighbours."""
    cameras = [header.camera for header in headers]
    if not any(cameras):
        return cameras
    for _, in_folder in groupby(range(len(files)), lambda at: files[at].path.rpartition("/")[0]):
        places = list(in_folder)
        stripped = {
            at for at in places if not (cameras[at] or headers[at].is_stack) and headers[at].origins[0]
        }
        are_few = len(stripped) <= _MOST_STRIPPED_SHARE * len(places)
        lender = next(filter(None, (cameras[at] for at in places)), "")
        for camera, equal in groupby(places, lambda at: headers[at].camera):
            run = list(equal)
            lender = camera or lender
            if are_few and len(stripped.intersection(run)) <= _MOST_STRIPPED_IN_A_ROW:
                stripped.difference_update(run)
            for at in run:
                cameras[at] = "" if at in stripped else lender
    return cameras


def _capture_order(files: Sequence[InputFile], headers: list[FileHeader], cameras: list[str]) -> list[int]:
    """The indices of the files in order of capture, camera by camera. The earliest camera is first."""
    if all(header.time is None for header in headers):
        return list(range(len(files)))
    members: dict[str, list[int]] = {}
    for at, camera in enumerate(cameras):
        members.setdefault(camera, []).append(at)
    orders = []
    for places in members.values():
        moments = read_clock([(files[at].path, headers[at].time) for at in places])
        ranked = sorted((*moment[:2], at) for moment, at in zip(moments, places, strict=True))
        orders.append((ranked[0][1], [at for *_, at in ranked]))
    return [at for _, places in sorted(orders) for at in places]
