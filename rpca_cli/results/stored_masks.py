"""The masks that a result folder holds, so that restoring its frames need not find their objects again."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from rpca_cli.core.errors import InputError, RpcaError
from rpca_cli.core.records import DETECTOR_VERSION, Size, Verdict
from rpca_cli.frames import Frame, FrameRef, InputOptions, Reader
from rpca_cli.results.catalogue.results import Results
from rpca_cli.results.store.contents import read_identified
from rpca_cli.results.store.frame_files import read_mask

_NO_OBJECTS = np.zeros((1, 1), bool)


@dataclass(frozen=True)
class StoredMasks:
    """`names` has a mask's `NAME` for each frame's content and index, or None if the frame was empty."""

    folder: Path
    names: Mapping[tuple[str, int | None], str | None]

    @classmethod
    def beside(cls, model: Path, reading: InputOptions) -> "StoredMasks | None":
        """None unless the model's folder holds its results, for the same part of the picture.

        Masks from an earlier detector are left out.
        """
        with suppress(RpcaError, OSError), Results.open(model.parent) as results:
            settings = results.settings
            looked_at = settings.get("roi"), tuple(settings.get("ignore") or ()), settings.get("channel")
            is_same = looked_at == (reading.roi, reading.ignore, reading.channel)
            if is_same and results.model and results.model.samefile(model):
                names = {
                    (row.content, row.index): None if row.verdict == Verdict.EMPTY else row.name
                    for row in results.frames()
                    if row.judged_by.startswith(f"v{DETECTOR_VERSION}-")
                    and (row.verdict == Verdict.EMPTY or row.blobs)
                }
                return cls(model.parent.absolute(), names)
        return None

    def read(self, reader: Reader, ref: FrameRef, at_least: Size | None = None) -> Frame:
        """The frame with its objects, if this very picture was judged and its mask is still there."""
        frame = read_identified(reader, ref, at_least)
        with suppress(KeyError, InputError):
            name = self.names[frame.content, ref.index]
            mask = _NO_OBJECTS if name is None else read_mask(self.folder / f"masks/{name}.png")
            return replace(frame, observation=frame.observation and replace(frame.observation, objects=mask))
        return frame
