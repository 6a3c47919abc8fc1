"""Fig. 9: Algorithm 5 against De la Torre and Black, on a day of frames that people pass through."""

import time
from datetime import timedelta
from pathlib import Path

import numpy as np

import rpca_cli
from experiments.output import save_sheet, table
from experiments.scenes import read_grey
from rpca_cli.core.maps import conformed
from sample_data.generate import Camera

_SIZE, _RANK = (120, 160), 10
_METHODS = ("pca", "rpca", "irls", "auto")


def sequence(folder: Path | None, count: int = 506) -> tuple[np.ndarray, dict[int, np.ndarray]]:
    """Grey frames, and labels for some of them, by index. As in CDnet, 255 is an object and 0 is not."""
    if folder is None:
        shots = Camera(size=_SIZE, objects=0.45, shadows=False).shots(
            count, every=timedelta(hours=11) / count
        )
        frames = np.stack([conformed(shot.frame, _SIZE) for shot in shots]).round().astype(np.uint8)
        return frames, {index: shot.mask * 255 for index, shot in enumerate(shots)}
    frames, names = read_grey(folder / "frames", _SIZE)
    labels = {name: label for label, name in zip(*read_grey(folder / "truth", _SIZE), strict=True)}
    truth = {index: labels[name] for index, name in enumerate(names) if name in labels}
    if not truth:
        raise rpca_cli.InputError(f"no file in {folder / 'truth'} is named like a frame")
    return frames.round().astype(np.uint8) if frames.max() <= 255 else frames, truth


def equal_error_rate(evidence: np.ndarray, labels: np.ndarray) -> float:
    """The error at the threshold that misses as large a share of objects as it flags of the rest."""
    objects, background = np.sort(evidence[labels > 200]), np.sort(evidence[labels <= 60])
    missed = np.arange(len(objects)) / len(objects)
    flagged = 1 - np.searchsorted(background, objects) / len(background)
    return float(np.maximum(missed, flagged).min())


def run(folder: Path, frames: np.ndarray, truth: dict[int, np.ndarray]) -> list[str]:
    labelled, labels = frames[list(truth)], np.stack(list(truth.values()))
    busy = np.flatnonzero(
        (labels > 200).mean(axis=(1, 2)) >= np.quantile((labels > 200).mean(axis=(1, 2)), 0.8)
    )
    shown = busy[:: max(len(busy) // 6, 1)][:6]
    pictures, rows = {"input": labelled[shown]}, []
    for method in _METHODS:
        began = time.process_time()
        model = rpca_cli.learn(frames, method=method, rank=None if method == "auto" else _RANK)
        seconds = time.process_time() - began
        found = rpca_cli.detect_outliers(model, labelled)
        rows.append((method, 100 * equal_error_rate(found.evidence, labels), seconds))
        if method in ("pca", "rpca"):
            pictures[method] = rpca_cli.reconstruct(model, labelled[shown]).reconstruction
        if method != "pca":
            pictures[f"{method} outliers"] = found.mask[shown] * float(frames.max())
    save_sheet(folder / "fig9-passers-by.png", pictures, float(frames.max()))
    columns = ("method", "equal error rate, %", "processor seconds to learn")
    return [table(f"Fig. 9: {len(frames)} frames of 160×120", columns, rows)]
