"""Figs. 4 to 7: learning 9 axes of an object's views from which pixels were erased."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

import rpca_cli
from experiments.output import panels, save_sheet, table
from experiments.scenes import random_boxes

_RANK = 9
_SHARES = np.arange(1, 10) / 10
_APPROACHES = {
    "MS": "mean-fill",
    "itRec": "mppca-itrec",
    "EM": "wpca",
    "EMts": "mppca-smooth",
    "rndEMts": "mppca-smooth",
}
_MEASURES = ("mean coefficient error", "RMS error in the gaps", "recognition rate", "mean dot product")


@dataclass(frozen=True)
class Trial:
    filled: np.ndarray
    coefficient_errors: np.ndarray
    gap_error: float
    recognition: float
    dot_products: np.ndarray

    @property
    def measures(self) -> tuple[float, ...]:
        return self.coefficient_errors.mean(), self.gap_error, self.recognition, self.dot_products.mean()


def trials(views: np.ndarray, missing: np.ndarray) -> dict[str, Trial]:
    ideal = rpca_cli.learn(views, method="pca", rank=_RANK).components.reshape(_RANK, -1)
    shuffled, results = np.random.default_rng(0).permutation(len(views)), {}
    for name, method in _APPROACHES.items():
        order = shuffled if name == "rndEMts" else slice(None)
        model = rpca_cli.learn(views[order], method=method, rank=_RANK, missing=missing[order])
        partial = rpca_cli.reconstruct(model, views, missing=missing, fill="missing")
        complete = rpca_cli.reconstruct(model, views).coefficients
        if name == "MS":
            # The paper's baseline never fits around a gap: it projects the frames as the mean filled them.
            substituted = rpca_cli.reconstruct(model, np.where(missing, model.mean, views))
            filled, coefficients = (
                np.where(missing, substituted.reconstruction, views),
                substituted.coefficients,
            )
        else:
            filled, coefficients = partial.reconstruction, partial.coefficients
        distances = np.linalg.norm(complete[:, None] - coefficients, axis=2)
        results[name] = Trial(
            filled,
            distances.diagonal(),
            float(np.sqrt(np.square(filled - views)[missing].mean())),
            float(np.mean(distances.argmin(axis=1) == np.arange(len(views)))),
            np.abs((ideal * model.components.reshape(_RANK, -1)).sum(axis=1)),
        )
    return results


def _sheet(path: Path, views: np.ndarray, missing: np.ndarray, results: dict[str, Trial]) -> None:
    rows = {"complete": views, "erased": views * ~missing} | {
        name: one.filled for name, one in results.items()
    }
    save_sheet(
        path, {name: row[:: max(len(views) // 9, 1)][:9] for name, row in rows.items()}, float(views.max())
    )


def _squares(folder: Path, views: np.ndarray, rng: np.random.Generator) -> str:
    side = round((0.2 * views[0].size) ** 0.5)
    missing = random_boxes(len(views), views.shape[1:], (side, side), rng)
    results = trials(views, missing)
    _sheet(folder / "fig4-squares.png", views, missing, results)
    titles = (_MEASURES[0], "coefficient errors, sorted", _MEASURES[2], "dot product of each axis")
    with panels(folder / "fig5-squares.png", titles) as plots:
        for name, trial in results.items():
            plots[0].bar(name, trial.coefficient_errors.mean())
            plots[1].plot(np.sort(trial.coefficient_errors), label=name)
            plots[2].bar(name, trial.recognition)
            plots[3].plot(np.arange(_RANK) + 1, trial.dot_products, "o-")
        plots[1].legend(fontsize=8)
        for plot in plots:
            plot.tick_params(labelsize=8)
    rows = [(name, *trial.measures) for name, trial in results.items()]
    return table("Figs. 4 and 5: a square of 20% erased", ("approach", *_MEASURES), rows)


def _scattered(folder: Path, views: np.ndarray, rng: np.random.Generator) -> str:
    levels = []
    for share in _SHARES:
        missing = rng.random(views.shape) < share
        results = trials(views, missing)
        levels.append([trial.measures for trial in results.values()])
        if share == 0.5:
            _sheet(folder / "fig6-half-missing.png", views, missing, results)
    measures = np.transpose(levels, (2, 0, 1))
    with panels(folder / "fig7-missing-share.png", _MEASURES) as plots:
        for plot, measure in zip(plots, measures, strict=True):
            plot.plot(100 * _SHARES, measure, ".-", label=list(_APPROACHES))
            plot.set_xlabel("missing, %")
        plots[0].set_yscale("log")
        plots[1].set_yscale("log")
        plots[0].legend(fontsize=8)
    rows = [(name, *errors) for name, errors in zip(_APPROACHES, measures[1].T, strict=True)]
    columns = ("approach", *(f"{share:.0%}" for share in _SHARES))
    return table("Figs. 6 and 7: RMS error in the gaps, with scattered pixels erased", columns, rows)


def run(folder: Path, views: np.ndarray) -> list[str]:
    rng = np.random.default_rng(0)
    return [_squares(folder, views, rng), _scattered(folder, views, rng)]
