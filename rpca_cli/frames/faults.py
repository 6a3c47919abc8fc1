"""Saying why a file cannot be read, and keeping the decoders quiet about it."""

import errno
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import cv2
from PIL import Image

from rpca_cli.frames.picture import DAMAGED, MAX_PIXELS, Unreadable

# A seek to a nonsensical offset gives EINVAL.
_FAILURES_OF_THE_MACHINE = errno.errorcode.keys() - {errno.EINVAL}


class ReaderError(Unreadable):
    """The machine failed on a file that may well be sound, so it is worth trying again."""


@contextmanager
def explained() -> Iterator[None]:
    """Turn any exception from reading a file into `Unreadable`, with a reason and a remedy."""
    _configure_decoders()
    try:
        yield
    except Unreadable:
        raise
    except MemoryError:
        raise ReaderError("decoding it needs more memory than is free; shrink it") from None
    except ImportError as error:
        raise ReaderError(f"a library for its format is missing ({error}); install rpca again") from error
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise Unreadable(
            f"it cannot be opened ({error.strerror}); check that it is there and readable"
        ) from error
    except Exception as error:  # Decoders raise exceptions of every kind for damaged data.
        # FFmpeg reports bad data with the system's error numbers too.
        if (
            type(error).__module__ != "av.error"
            and isinstance(error, OSError)
            and error.errno in _FAILURES_OF_THE_MACHINE
        ):
            raise ReaderError(
                f"it cannot be read ({error.strerror}); check the card, disk or share"
            ) from error
        raise Unreadable(DAMAGED) from error


@cache
def _configure_decoders() -> None:
    """Set our size limit and silence the decoders, whose faults we report in our own words.

    These settings hold for the whole process, so they are made when the first file is opened and not on
    import. The public Python functions take arrays and open none.
    """
    Image.MAX_IMAGE_PIXELS = MAX_PIXELS
    warnings.filterwarnings("ignore", module=r"PIL\.")
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    for library in ("PIL", "tifffile", "imagecodecs"):
        logging.getLogger(library).addHandler(logging.NullHandler())
