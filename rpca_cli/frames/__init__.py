"""Finding, ordering, naming and lazily decoding the input."""

from rpca_cli.frames.cameras import split_by_camera
from rpca_cli.frames.decoding import jpeg_settings, read_image
from rpca_cli.frames.key_frames import key_frame_of
from rpca_cli.frames.listing import (
    COLLECTED_MARKER,
    InputFile,
    first_level_folders,
    list_files,
    list_input,
    natural_key,
)
from rpca_cli.frames.microscopy import calibration_of, require_channel, stack_notices
from rpca_cli.frames.naming import FrameRef, locate
from rpca_cli.frames.options import InputOptions
from rpca_cli.frames.ordering import frames_in
from rpca_cli.frames.reader import Frame, Reader
from rpca_cli.frames.source import FrameSet, frame_set, open_frames

__all__ = [
    "COLLECTED_MARKER",
    "Frame",
    "FrameRef",
    "FrameSet",
    "InputFile",
    "InputOptions",
    "Reader",
    "calibration_of",
    "first_level_folders",
    "frame_set",
    "frames_in",
    "jpeg_settings",
    "key_frame_of",
    "list_files",
    "list_input",
    "locate",
    "natural_key",
    "open_frames",
    "read_image",
    "require_channel",
    "split_by_camera",
    "stack_notices",
]
