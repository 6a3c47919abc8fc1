"""Finding DINOv2's weights, and the record of them that a model keeps."""

import os
import sys
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from rpca_cli.core.errors import InputError
from rpca_cli.models.networks import checkpoint
from rpca_cli.models.networks.hub import Repository
from rpca_cli.models.networks.transformer import LAYOUT, VisionTransformer, prepared

FILE = "model.safetensors"
PUBLISHED = Repository(
    "facebook/dinov2-small",
    "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    {FILE: "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"},
    megabytes=88,
)
WIDTH = 384
VARIABLE = "RPCA_WEIGHTS"
# Seconds that the hub has to answer, for a run that can do without the weights and for one that cannot.
PATIENCE, PATIENCE_IF_REQUIRED = 4.0, 12.0

_lock, _fetching = threading.Lock(), threading.Lock()
_networks: dict[str, VisionTransformer] = {}
_tried: set[Path] = set()


@dataclass(frozen=True)
class Weights:
    """Which weights a model needs, and the folder in which this process found them. Cheap to pickle."""

    sha256: str
    folder: str = field(default="", compare=False)

    @property
    def is_published(self) -> bool:
        """Only those can be fetched."""
        return self.sha256 == PUBLISHED.files[FILE]

    def to_meta(self) -> dict[str, Any]:
        """Its part of a model's `meta`. The folder is left out, since a model may be shared."""
        source = (PUBLISHED.name, PUBLISHED.revision) if self.is_published else (None, None)
        return {"weights": {"sha256": self.sha256, "repository": source[0], "revision": source[1]}}

    @classmethod
    def from_meta(cls, meta: Mapping[str, Any]) -> Self:
        """The record in a model's `meta`. Raises KeyError or TypeError if it is damaged.

        A `weights` parameter that names another folder says where they have moved, and is checked at once.
        """
        record = meta["weights"]
        weights = cls(str(record["sha256"]), str(record.get("folder", "")))
        given = dict(meta["settings"]["params"]).get("weights")
        if not given or str(place := as_folder(given)) == weights.folder:
            return weights
        if _digest(place) != weights.sha256:
            raise InputError(_not_in([place], weights).message)
        return cls(weights.sha256, str(place))


@dataclass(frozen=True)
class Missing:
    """Why the weights cannot be had. `is_news` is false where an earlier run met the same failure."""

    cause: str
    remedy: str = f"copy {FILE} from {PUBLISHED.address} into a folder, and set {VARIABLE}=FOLDER"
    is_news: bool = True

    @property
    def message(self) -> str:
        return f"{self.cause}; {self.remedy}"


def available(folder: str | Path | None = None, *, fetch: bool = True) -> Weights | Missing:
    """The weights for a new model that can do without: in `folder`, else $RPCA_WEIGHTS, else the published.

    Without `fetch` it looks only on disk. A fetch that failed is not repeated for a day, except by hand.
    """
    found = _chosen(folder, _fetch_unless_tried if fetch else _no_fetch)
    is_own = isinstance(found, Weights) and not found.is_published
    if isinstance(found, Weights) and is_own and checkpoint.width(Path(found.folder, FILE)) != WIDTH:
        return Missing(f"{found.folder} holds a network of another size than DINOv2-small")
    return found


def found_again(weights: Weights, *, fetch: bool = True) -> Weights | Missing:
    """A stored model's weights, with the folder that holds them now. `fetch` is as for `available`."""
    return _relocated(weights, _fetch_unless_tried if fetch else _no_fetch)


def choose(folder: str | Path | None = None) -> Weights:
    """As `available`, for a model that needs them: it always tries to fetch, and raises InputError."""
    return _required(_chosen(folder, _fetch))


def load(weights: Weights) -> VisionTransformer:
    """The network, built once in a process. Raises InputError."""
    with _lock:
        if weights.sha256 not in _networks:
            _networks[weights.sha256] = _network(_required(_relocated(weights, _fetch)))
        return _networks[weights.sha256]


def as_folder(given: str | Path) -> Path:
    """Users also name the file itself, and a shell leaves the ~ of `weights=~/dino` as it is."""
    path = Path(os.path.expanduser(given)).absolute()  # noqa: PTH111, since Path's raises without a home
    return path.parent if path.name == FILE else path


_Fetch = Callable[[], Missing | None]


def _required(found: Weights | Missing) -> Weights:
    if isinstance(found, Missing):
        raise InputError(found.message)
    return found


def _chosen(folder: str | Path | None, fetch: _Fetch) -> Weights | Missing:
    if not (given := folder or os.environ.get(VARIABLE)):
        return _published(fetch)
    if sha256 := _digest(place := as_folder(given)):
        return _checked(place, sha256)
    return Missing(f"{place} holds no readable {FILE}", f"copy it there from {PUBLISHED.address}")


def _relocated(weights: Weights, fetch: _Fetch) -> Weights | Missing:
    """They are looked for where they were, in $RPCA_WEIGHTS, wherever they were once seen, and on the hub."""
    named = [as_folder(given) for given in (weights.folder, os.environ.get(VARIABLE)) if given]
    for place in (*named, *PUBLISHED.folders_with(weights.sha256)):
        if _digest(place) == weights.sha256:
            return _checked(place, weights.sha256)
    return _published(fetch) if weights.is_published else _not_in(named, weights)


def _published(fetch: _Fetch) -> Weights | Missing:
    with _fetching:
        missing = None if PUBLISHED.is_in(PUBLISHED.snapshot) else fetch()
    return missing or Weights(PUBLISHED.files[FILE], str(PUBLISHED.snapshot))


def _checked(place: Path, sha256: str) -> Weights | Missing:
    weights = Weights(sha256, str(place))
    if not weights.is_published and (flaw := checkpoint.flaw(place / FILE)):
        return Missing(f"{place / FILE} {flaw}", f"copy it again from {PUBLISHED.address}")
    return weights


def _not_in(places: list[Path], weights: Weights) -> Missing:
    cause = f"the model needs the weights that it was learnt with (SHA-256 {weights.sha256[:12]})"
    for place in places[-1:]:
        cause += f", and {place} holds {'other weights' if _digest(place) else f'no readable {FILE}'}"
    return Missing(cause, f"name their folder in {VARIABLE} or with --param weights=FOLDER")


def _digest(folder: Path) -> str | None:
    return PUBLISHED.digest(folder / FILE)


def _network(weights: Weights) -> VisionTransformer:
    """Only the published weights are kept prepared, so that the cache does not grow with each checkpoint."""
    file, name = Path(weights.folder, FILE), f"prepared-{LAYOUT}-{weights.sha256[:16]}.npz"
    try:
        if weights.is_published:
            return VisionTransformer(PUBLISHED.prepared(name, lambda: prepared(checkpoint.Checkpoint(file))))
        return VisionTransformer(prepared(checkpoint.Checkpoint(file)))
    except (OSError, ValueError) as error:
        remedy = f"copy it again from {PUBLISHED.address}"
        raise InputError(f"{file} is damaged, or is not DINOv2's; {remedy}") from error


def _no_fetch() -> Missing:
    return Missing("the pretrained weights have not been fetched", is_news=False)


def _fetch_unless_tried() -> Missing | None:
    # Someone at a terminal may just have found a network.
    by_hand = PUBLISHED.cache not in _tried and sys.stderr is not None and sys.stderr.isatty()
    _tried.add(PUBLISHED.cache)
    if (earlier := PUBLISHED.recent_failure()) and not by_hand:
        return _not_fetched(earlier, is_news=False)
    return _fetch(PATIENCE)


def _fetch(patience: float = PATIENCE_IF_REQUIRED) -> Missing | None:
    cause = PUBLISHED.fetch(patience)
    return _not_fetched(cause, is_news=True) if cause else None


def _not_fetched(cause: str, is_news: bool) -> Missing:
    return Missing(f"the pretrained weights could not be fetched ({cause})", is_news=is_news)
