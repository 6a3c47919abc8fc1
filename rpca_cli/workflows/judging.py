"""The work of `detect-outliers` on one chunk of frames, wherever it runs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from rpca_cli.frames import Frame, FrameRef, Reader
from rpca_cli.model import Model, decode_size, judge
from rpca_cli.records import Judgement, Observation
from rpca_cli.store.frame_files import MaskOutput, mask_file, overlay_file
from rpca_cli.store.staging import write_staged
from rpca_cli.store.tables import FrameResult


@dataclass(frozen=True)
class Judge:
    """Reads and judges frames, writes their files under `staged`, and returns only their table rows."""

    model: Model
    reader: Reader
    sensitivity: float
    output: MaskOutput
    staged: Path

    def __call__(self, refs: Sequence[FrameRef]) -> list[FrameResult]:
        size = decode_size(self.model)
        frames = [self.reader.read(ref, size) for ref in refs]
        with_evidence = self.output.needs_evidence(self.model.shape)
        observations = usable(frames)
        judgements = iter(
            judge(self.model, observations, self.sensitivity, with_evidence) if observations else ()
        )
        results = []
        for frame in frames:
            judgement = None if frame.verdict else next(judgements)
            if judgement:
                for name, content in judgement_files(frame, judgement, self.reader, self.output):
                    write_staged(self.staged, name, content)
            results.append(FrameResult.of(frame, judgement))
        return results


def usable(frames: Sequence[Frame]) -> list[Observation]:
    return [frame.observation for frame in frames if frame.observation and not frame.verdict]


def judgement_files(
    frame: Frame, judgement: Judgement, reader: Reader, output: MaskOutput
) -> Iterator[tuple[str, bytes]]:
    """A frame's mask and overlay, as far as they are wanted."""
    if output.wants_mask(judgement):
        yield mask_file(frame.ref.name, judgement)
    if output.wants_overlay(judgement):
        seen = frame.observation
        # Judging always uses the reduced picture, so that asking for overlays changes no mask.
        if seen and seen.pixels.shape[:2] != judgement.mask.shape:
            seen = reader.read(frame.ref).observation
        if seen and seen.pixels.shape[:2] == judgement.mask.shape:
            yield overlay_file(frame.ref.name, seen.pixels, judgement.mask)
