"""Finding, fetching and checking the pretrained weights, and the record of them that a model keeps."""

import hashlib
import os
import sys
import threading
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

from rpca_cli.core.errors import InputError
from rpca_cli.models.networks import checkpoint
from rpca_cli.models.networks.attention import AttendingTransformer
from rpca_cli.models.networks.cache import Cache
from rpca_cli.models.networks.download import download
from rpca_cli.models.networks.transformer import LAYOUT, prepared

REPOSITORY = "facebook/dinov2-small"
REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
SHA256 = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"
WIDTH = 384
FILE = "model.safetensors"
VARIABLE = "RPCA_WEIGHTS"
# Seconds that the hub has to answer, for a run that can do without the weights and for one that cannot.
PATIENCE, PATIENCE_IF_REQUIRED = 4.0, 12.0

_SOURCE = f"https://huggingface.co/{REPOSITORY}"
_lock, _fetching = threading.Lock(), threading.Lock()
_networks: dict[str, AttendingTransformer] = {}
_tried: set[Cache] = set()


@dataclass(frozen=True)
class Weights:
    """Which weights a model needs, and the folder in which they were found. Cheap to pickle.

    `repository` and `revision` are None for any but the published weights, which alone can be fetched.
    """

    sha256: str
    folder: str
    repository: str | None = None
    revision: str | None = None

    def to_meta(self) -> dict[str, Any]:
        """Its part of a model's `meta`."""
        return {"weights": asdict(self)}

    @classmethod
    def from_meta(cls, meta: Mapping[str, Any]) -> Self:
        """The record in a model's `meta`. Raises KeyError or TypeError if it is damaged.

        A `weights` parameter that names another folder says where they have moved, and is checked at once.
        """
        record = meta["weights"]
        weights = cls(str(record["sha256"]), str(record["folder"]), record["repository"], record["revision"])
        given = dict(meta["settings"]["params"]).get("weights")
        if not given or str(place := _folder(given)) == weights.folder:
            return weights
        if _digest(place) != weights.sha256:
            raise InputError(_not_in(place, weights).message)
        return replace(weights, folder=str(place))


@dataclass(frozen=True)
class Missing:
    """Why the weights cannot be had. `is_news` is false where an earlier run met the same failure."""

    cause: str
    remedy: str = f"copy {FILE} from {_SOURCE} into a folder, and set {VARIABLE}=FOLDER"
    is_news: bool = True

    @property
    def message(self) -> str:
        return f"{self.cause}; {self.remedy}"


def available(folder: str | Path | None = None, *, fetch: bool = True) -> Weights | Missing:
    """The weights for a new model that can do without: in `folder`, else $RPCA_WEIGHTS, else the published.

    Without `fetch` it looks only on disk. A fetch that failed is not repeated for a day, except by hand.
    """
    found = _chosen(folder, _fetch_unless_tried if fetch else _no_fetch)
    if isinstance(found, Weights) and found.sha256 != SHA256:
        width = checkpoint.width(Path(found.folder, FILE))
        if width != WIDTH:
            return Missing(f"{found.folder} holds a network of another size than DINOv2-small")
    return found


def found_again(weights: Weights, *, fetch: bool = True) -> Weights | Missing:
    """A stored model's weights, with the folder that holds them now. `fetch` is as for `available`."""
    return _relocated(weights, _fetch_unless_tried if fetch else _no_fetch)


def choose(folder: str | Path | None = None) -> Weights:
    """As `available`, for a model that needs them: it always tries to fetch, and raises InputError."""
    return _required(_chosen(folder, _fetch))


def load(weights: Weights) -> AttendingTransformer:
    """The network, built once in a process. Raises InputError.

    Its file is looked for in the recorded folder, in $RPCA_WEIGHTS and in the hub's cache, and then fetched.
    """
    with _lock:
        if weights.sha256 not in _networks:
            _networks[weights.sha256] = _network(_required(_relocated(weights, _fetch)))
        return _networks[weights.sha256]


_Fetch = Callable[[Cache], Missing | None]


def _required(found: Weights | Missing) -> Weights:
    if isinstance(found, Missing):
        raise InputError(found.message)
    return found


def _chosen(folder: str | Path | None, fetch: _Fetch) -> Weights | Missing:
    given = folder or os.environ.get(VARIABLE)
    if not given:
        return _published(fetch)
    place = _folder(given)
    sha256 = _digest(place)
    if sha256 is None:
        return Missing(f"{place} holds no readable {FILE}", f"copy it there from {_SOURCE}")
    return _checked(place, sha256)


def _relocated(weights: Weights, fetch: _Fetch) -> Weights | Missing:
    places = [_folder(given) for given in (weights.folder, os.environ.get(VARIABLE)) if given]
    for place in places:
        if _digest(place) == weights.sha256:
            return _checked(place, weights.sha256)
    return _published(fetch) if weights.sha256 == SHA256 else _not_in(places[-1], weights)


def _published(fetch: _Fetch) -> Weights | Missing:
    cache = Cache.of(REPOSITORY)
    place = cache.snapshot(REVISION)
    with _fetching:
        if _digest(place) != SHA256 and (missing := fetch(cache)):
            return missing
    return _checked(place, SHA256)


def _checked(place: Path, sha256: str) -> Weights | Missing:
    if sha256 == SHA256:
        return Weights(sha256, str(place), REPOSITORY, REVISION)
    if flaw := checkpoint.flaw(place / FILE):
        return Missing(f"{place / FILE} {flaw}", f"copy it again from {_SOURCE}")
    return Weights(sha256, str(place))


def _not_in(place: Path, weights: Weights) -> Missing:
    holds = f"no readable {FILE}" if _digest(place) is None else "other weights"
    return Missing(
        f"the model needs the weights that were in {weights.folder} (SHA-256 {weights.sha256[:12]}), "
        f"and {place} holds {holds}",
        f"name their folder in {VARIABLE} or with --param weights=FOLDER",
    )


def _folder(given: str | Path) -> Path:
    """Users also name the file itself, and a shell leaves the ~ of `weights=~/dino` as it is."""
    path = Path(os.path.expanduser(given)).absolute()  # noqa: PTH111, since Path's raises without a home
    return path.parent if path.name == FILE else path


def _digest(folder: Path) -> str | None:
    """The published weights are hashed once, and again whenever their file has been touched."""
    cache = Cache.of(REPOSITORY, folder)
    try:
        with (folder / FILE).open("rb") as file:
            status = os.fstat(file.fileno())
            if cache.is_verified(status, SHA256):
                return SHA256
            sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None
    if sha256 == SHA256:
        cache.note_verified(status, sha256)
    return sha256


def _network(weights: Weights) -> AttendingTransformer:
    """Only the published weights are kept prepared, so that the cache does not grow with each checkpoint."""
    file, is_published = Path(weights.folder, FILE), weights.sha256 == SHA256
    cache, name = Cache.of(REPOSITORY, file.parent), f"prepared-{LAYOUT}-{SHA256[:16]}.npz"
    if is_published and (arrays := cache.arrays(name)):
        return AttendingTransformer(arrays)
    try:
        arrays = prepared(checkpoint.Checkpoint(file))
    except (OSError, ValueError) as error:
        raise InputError(f"{file} is damaged, or is not DINOv2's; copy it again from {_SOURCE}") from error
    if is_published and arrays["graph"].size:
        cache.keep(name, arrays)
    return AttendingTransformer(arrays)


def _no_fetch(cache: Cache) -> Missing:
    return Missing("the pretrained weights have not been fetched", is_news=False)


def _fetch_unless_tried(cache: Cache) -> Missing | None:
    # Someone at a terminal may just have found a network.
    by_hand = cache not in _tried and sys.stderr is not None and sys.stderr.isatty()
    _tried.add(cache)
    earlier = cache.recent_failure()
    if earlier and not by_hand:
        return replace(_not_fetched(earlier), is_news=False)
    return _fetch(cache, PATIENCE)


def _fetch(cache: Cache, patience: float | None = None) -> Missing | None:
    for name in ("HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"):
        if os.environ.get(name, "").upper() in ("1", "ON", "YES", "TRUE"):
            return _not_fetched(f"{name} turns on offline mode")
    try:
        cache.check_writable()
    except OSError as error:
        return _not_fetched(f"{cache.folder.parent} cannot be written: {error.strerror}; HF_HOME moves it")

    def announce() -> None:
        print(f"fetching {REPOSITORY} (88 MB) from the Hugging Face hub, once", file=sys.stderr)

    place = cache.snapshot(REVISION)
    cause = download(place / FILE, REPOSITORY, patience or PATIENCE_IF_REQUIRED, announce)
    # Whatever became of this download, another run's may have arrived.
    cause = None if _digest(place) == SHA256 else cause or "what arrived fails its SHA-256 check"
    cache.note_failure(cause)
    return _not_fetched(cause) if cause else None


def _not_fetched(cause: str) -> Missing:
    return Missing(f"the pretrained weights could not be fetched ({cause})")
