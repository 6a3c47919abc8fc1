"""The table of everything that --method can name. A new kind of model is one backend and one row here."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from os.path import abspath, expanduser
from typing import Any

from rpca_cli.core.errors import UsageError
from rpca_cli.models.backend import Backend
from rpca_cli.solvers.parameters import (
    FRAME_WEIGHTS,
    FRAMES,
    MISSING,
    PIXEL_WEIGHTS,
    PIXELS,
    Parameter,
    completed,
)


class PathParameter(Parameter):
    """Says where something is and not what is learnt, so it may also be given with a saved model."""

    @property
    def accepts(self) -> str:
        return "a path"

    def parsed(self, given: object) -> str:
        # Absolute, for cron and for workers, whose working folder is another.
        return abspath(expanduser(str(given)))  # noqa: PTH100, PTH111 (pathlib raises without a home folder)


@dataclass(frozen=True)
class MethodEntry:
    """`backend` imports its class, so that a run loads only the code that it uses.

    `single_threaded` is for learning in small products, which gain nothing from BLAS threads and vary with
    their number. `complete` is for a method whose defaults depend on each other.
    """

    name: str
    source: str
    summary: str
    backend: Callable[[], type[Backend]]
    takes: tuple[str, ...] = (FRAME_WEIGHTS, PIXEL_WEIGHTS, MISSING)
    robust_to: tuple[str, ...] = (PIXELS, FRAMES)
    parameters: tuple[Parameter, ...] = ()
    updatable: bool = True
    single_threaded: bool = True
    complete: Callable[[Mapping[str, object]], dict[str, Any]] | None = None

    @property
    def path_parameters(self) -> set[str]:
        return {parameter.name for parameter in self.parameters if isinstance(parameter, PathParameter)}

    def completed(self, given: Mapping[str, object]) -> dict[str, Any]:
        return self.complete(given) if self.complete else completed(self.name, self.parameters, given)


def _scene_backend() -> type[Backend]:
    from rpca_cli.models.scene.backend import SceneBackend

    return SceneBackend


def _eigenspace_backend() -> type[Backend]:
    from rpca_cli.models.eigenspace.backend import EigenspaceBackend

    return EigenspaceBackend


_WEIGHTS = PathParameter("weights", None, "a folder with DINOv2-small's model.safetensors")
_SCENE_METHODS = (
    MethodEntry(
        "auto",
        "pixels, and deep wherever the scene needs it",
        "any fixed camera",
        _scene_backend,
        parameters=(_WEIGHTS,),
    ),
    MethodEntry(
        "deep",
        "pixels, Algorithms 1 and 5 on DINOv2's features, and a head that outlines objects",
        "outdoor cameras, and with --per-category photos that are not framed alike",
        _scene_backend,
        parameters=(_WEIGHTS,),
    ),
    MethodEntry(
        "pixels",
        "after the paper's Algorithm 5, with knowledge of images",
        "steady video and microscopes, without any download",
        _scene_backend,
    ),
)


@cache
def _published_methods() -> list[MethodEntry]:
    from rpca_cli.solvers.catalogue import METHODS

    return [
        MethodEntry(
            method.name,
            method.source,
            method.summary,
            _eigenspace_backend,
            method.takes,
            method.robust_to,
            method.parameters,
            method.updatable,
            single_threaded=False,
            complete=method.completed,
        )
        for method in METHODS.values()
    ]


def all_methods() -> dict[str, MethodEntry]:
    return {method.name: method for method in (*_SCENE_METHODS, *_published_methods())}


def method_named(name: str) -> MethodEntry:
    # The scene methods are looked up first, which spares them the import of the published solvers.
    method = next((method for method in _SCENE_METHODS if method.name == name), None) or all_methods().get(
        name
    )
    if method is None:
        near = get_close_matches(name.lower(), all_methods(), n=1)
        hint = f"did you mean {near[0]}? " if near else ""
        raise UsageError(f"there is no method {name!r}; {hint}`rpca methods` lists them")
    return method
