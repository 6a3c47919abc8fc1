"""Score the masks on labelled sequences, and draw the worst frames of each.

    python -m benchmarks.quality FOLDER [--method M] [--sheet JPG] [--vary RECIPE...] [--without STAGE...]

A recipe is a variation, or several joined by +. On the sheet, red is a false alarm and blue a miss.
"""

import argparse
from functools import partial
from multiprocessing import Pool
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.ablations import STAGES, without
from benchmarks.labelled import Labelled, counts, f_measure, is_background, is_object, load, sequence_folders
from benchmarks.markdown import print_table
from benchmarks.sheets import Tile, save_sheet
from rpca_cli.core.records import LearnSettings
from rpca_cli.models import judge_each, learn_model
from training.variations import VARIATIONS, varied

_WORST_FRAMES = 3


def masks_of(sequence: Labelled, method: str = "auto") -> dict[int, np.ndarray]:
    """Of the labelled frames, each judged between its neighbours."""
    model, masks = learn_model(sequence, LearnSettings(method)), {}
    for place in sequence.truth:
        around = range(max(place - 1, 0), min(place + 2, len(sequence)))
        wanted = range(around.index(place), around.index(place) + 1)
        masks[place] = next(judge_each(model, sequence.read(around), wanted)).mask > 0
    return masks


def score(sequence: Labelled, masks: dict[int, np.ndarray]) -> float:
    return f_measure(*sum(counts(masks[place], truth) for place, truth in sequence.truth.items()))


def worst_frames(sequence: Labelled, masks: dict[int, np.ndarray]) -> list[Tile]:
    wrong = {place: counts(masks[place], truth)[1:].sum() for place, truth in sequence.truth.items()}
    tiles = []
    for place in sorted(wrong, key=wrong.__getitem__, reverse=True)[:_WORST_FRAMES]:
        mask, truth = masks[place], sequence.truth[place]
        errors = np.zeros((*mask.shape, 3), np.uint8)
        errors[mask & is_object(truth)] = 255
        errors[mask & is_background(truth)] = 255, 0, 0
        errors[~mask & is_object(truth)] = 0, 120, 255
        tiles += [(f"{sequence.name} #{place}", sequence.frames[place]), (f"{wrong[place]} wrong", errors)]
    return tiles


def _measure(folder: Path, options: argparse.Namespace) -> tuple[str, list[float], list[Tile]]:
    sequence = load(folder, options.folder)
    masks = masks_of(sequence, options.method)
    scores = [score(sequence, masks)]
    for recipe in options.vary:
        changed = varied(sequence, recipe)
        scores.append(score(changed, masks_of(changed, options.method)))
    for stage in options.without:
        with without(stage):
            scores.append(score(sequence, masks_of(sequence, options.method)))
    return sequence.name, scores, worst_frames(sequence, masks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="holds, at any depth, folders with frames/ and truth/")
    parser.add_argument("--method", choices=("auto", "deep", "pixels"), default="auto")
    parser.add_argument("--sheet", type=Path, help="draw the worst frames here")
    parser.add_argument("--vary", nargs="+", default=[], metavar="RECIPE", help=", ".join(VARIATIONS))
    parser.add_argument("--without", nargs="+", default=[], choices=STAGES, help="switch off each in turn")
    options = parser.parse_args()
    folders = sequence_folders(options.folder)
    if not folders:
        parser.error(f"{options.folder} holds no folder with frames/ and truth/")
    with Pool(initializer=threadpool_limits, initargs=(1,)) as pool:
        results = pool.map(partial(_measure, options=options), folders, 1)

    rows = {name: scores for name, scores, _ in results}
    for suite in sorted({name.rpartition("/")[0] for name in rows}):
        members = [scores for name, scores, _ in results if name.rpartition("/")[0] == suite]
        rows[f"mean of {suite or 'all'}"] = np.mean(members, 0)
    columns = ["sequence", "F-measure", *options.vary, *(f"without {stage}" for stage in options.without)]
    print_table(columns, ([name, *(f"{one:.3f}" for one in scores)] for name, scores in rows.items()))
    if options.sheet:
        save_sheet([tiles for *_, tiles in results], options.sheet)


if __name__ == "__main__":
    main()
