"""Weighted, missing-data and robust PCA for frames from a fixed camera.

The names in `__all__` are the whole public interface. They are imported on first use, so that the command
line starts without the numerical libraries.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from rpca_cli.core.errors import BusyError, InputError, RpcaError, UsageError

if TYPE_CHECKING:
    from rpca_cli.api import (
        Frames,
        Model,
        ObjectClass,
        Verdict,
        categorise,
        detect_outliers,
        learn,
        learn_categories,
        load_model,
        read_frames,
        reconstruct,
        save_model,
    )

__all__ = [
    "BusyError",
    "Frames",
    "InputError",
    "Model",
    "ObjectClass",
    "RpcaError",
    "UsageError",
    "Verdict",
    "categorise",
    "detect_outliers",
    "learn",
    "learn_categories",
    "load_model",
    "read_frames",
    "reconstruct",
    "save_model",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module("rpca_cli.api"), name)


def __dir__() -> list[str]:
    return __all__
