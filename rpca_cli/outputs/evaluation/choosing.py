"""Telling from its two arguments what `evaluate` is to score."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from rpca_cli.core.errors import InputError, UsageError
from rpca_cli.core.records import Progress, Verdict
from rpca_cli.frames.formats import ARRAYS, LISTED, suffix_of
from rpca_cli.outputs.evaluation.boxes import BOX_COLUMNS, score_boxes
from rpca_cli.outputs.evaluation.categories import score_categories
from rpca_cli.outputs.evaluation.masks import are_masks, score_masks
from rpca_cli.outputs.evaluation.pictures import NamedPicture, paired, pictures_in
from rpca_cli.outputs.evaluation.reconstructions import score_reconstructions
from rpca_cli.outputs.evaluation.verdicts import score_verdicts
from rpca_cli.results.catalogue import Results
from rpca_cli.results.store.documents import RECONSTRUCTIONS, RUN
from rpca_cli.results.store.reconstructions import FOLDER
from rpca_cli.tables.reading import has_columns
from rpca_cli.tables.results import FRAMES

Warn = Callable[[str], None]


def evaluate(found: Path, truth: Path, masks: Path | None, warn: Warn, progress: Progress) -> dict[str, Any]:
    """`masks` divide the error of reconstructions into inside and outside."""
    for place in filter(None, (found, truth, masks)):
        if not place.exists():
            raise InputError(f"{place} does not exist; check the path")
    results = _result_folder(found)
    if not (_is_table(truth) or (_is_table(found) and not results)):
        return _score_pictures(found, truth, masks, warn, progress)
    if masks:
        raise UsageError("--masks is for reconstructions and clean images; leave it out")
    if _is_table(found) and not results:
        return score_categories(found, truth, warn)
    if has_columns(truth, "frame", "xmin"):
        raise InputError(f"{truth} gives corners; give boxes as frame,{','.join(BOX_COLUMNS)}, in pixels")
    score = score_boxes if has_columns(truth, "frame", *BOX_COLUMNS) else score_verdicts
    return score(results or found, truth, warn)


def _is_table(path: Path) -> bool:
    return not path.is_dir() and suffix_of(path.name) not in LISTED | ARRAYS


def _result_folder(place: Path) -> Path | None:
    folder = place.parent if place.name in ("masks", FRAMES) and not (place / RUN).is_file() else place
    return folder if (folder / RUN).is_file() else None


def _score_pictures(
    found: Path, truth: Path, masks: Path | None, warn: Warn, progress: Progress
) -> dict[str, Any]:
    true = pictures_in(truth)
    results, built = _result_folder(found), _reconstructions_in(found)
    # Where the first argument cannot tell, the truth does.
    wants_masks = not masks and (results or not built) and are_masks(true)
    if wants_masks and results:
        return score_masks(_pairs(_masks_of(results), true, found, truth, warn), progress)
    if results and not built:
        raise InputError(
            f"{found} holds masks, and {truth} photos; give true masks, or what `reconstruct` wrote"
        )
    pictures = pictures_in(built or found)
    if not (built or masks) and are_masks(pictures) != wants_masks:
        one, other = (truth, found) if wants_masks else (found, truth)
        raise InputError(f"{one} holds masks, and {other} photos; give two sets of masks, or two of photos")
    pairs = _pairs(pictures, true, found, truth, warn)
    if wants_masks:
        return score_masks(pairs, progress)
    return score_reconstructions(pairs, _masks_for(pairs, true, masks) if masks else None, progress)


def _reconstructions_in(place: Path) -> Path | None:
    """The folder or the stack of reconstructions, if `place` is that or holds it."""
    if place.stem == FOLDER and (place.parent / RECONSTRUCTIONS).is_file():
        return place
    candidates = (place / f"{FOLDER}{suffix}" for suffix in (".tif", ".mp4", ""))
    return next(filter(Path.exists, candidates), None) if (place / RECONSTRUCTIONS).is_file() else None


def _masks_of(folder: Path) -> Mapping[str, NamedPicture | None]:
    """None stands for a frame without objects whose mask was not asked for."""
    written = pictures_in(folder / "masks") if (folder / "masks").is_dir() else {}
    with Results.open(folder) as results:
        if results.run.get("settings", {}).get("masks") != "objects":
            return written
        return {row.name: None for row in results.frames() if row.model_verdict == Verdict.EMPTY} | written


def _pairs(
    pictures: Mapping[str, Any], true: Mapping[str, NamedPicture], found: Path, truth: Path, warn: Warn
) -> list[tuple[Any, NamedPicture]]:
    is_one_pair = len(pictures) == len(true) == 1 and not (found.is_dir() or truth.is_dir())
    partners = dict(zip(true, pictures, strict=True)) if is_one_pair else paired(pictures, true)
    if not partners:
        raise InputError(f"no file in {found} shares a name or a trailing number with one in {truth}")
    if len(partners) < len(true):
        warn(f"{len(true) - len(partners)} of the {len(true)} files in {truth} have no partner in {found}")
    return [(pictures[partner], true[name]) for name, partner in partners.items()]


def _masks_for(
    pairs: Sequence[tuple[NamedPicture, NamedPicture]], true: Mapping[str, NamedPicture], place: Path
) -> list[NamedPicture]:
    """A mask for each pair. One picture serves them all."""
    masks = pictures_in(place / "masks" if (place / RUN).is_file() else place)
    if not are_masks(masks):
        raise InputError(
            f"--masks {place} holds photos; give masks, which are white inside and black outside"
        )
    if len(masks) == 1 and not place.is_dir():
        return list(masks.values()) * len(pairs)
    by_truth = {true[name].place: masks[partner] for name, partner in paired(masks, true).items()}
    for _, clean in pairs:
        if clean.place not in by_truth:
            raise InputError(f"{place} has no mask for {clean.place}; give one of the same name or number")
    return [by_truth[clean.place] for _, clean in pairs]
