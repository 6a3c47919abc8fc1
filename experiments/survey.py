"""The survey's §6: how many iterations EM, Wiberg's method and IRLS need on small examples."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

import rpca_cli
from experiments.output import panels, table
from experiments.scenes import sinusoids

_SEEDS = 21
_MOST_ITERATIONS = 60
_CLOSE_DEGREES = 1.0


def _learnt(vectors: np.ndarray, method: str, rank: int, iterations: int, seed: int) -> rpca_cli.Model:
    start = {} if method == "irls" else {"start": "random"}
    return rpca_cli.learn(
        vectors, method=method, rank=rank, seed=seed, params={"max_iterations": iterations, **start}
    )


def degrees_between(first: rpca_cli.Model, second: rpca_cli.Model) -> float:
    cosine = np.linalg.svd(first.components @ second.components.T, compute_uv=False).min()
    return float(np.degrees(np.arccos(min(cosine, 1))))


def _cloud(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    points = rng.normal(size=(200, 2)) @ [[2.4, 1.8], [-0.45, 0.6]]
    return points, points


def _complete(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    curves = sinusoids() + rng.normal(0, 0.05, (10, 40))
    return curves, curves


def _with_gaps(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    return np.where(rng.random((10, 40)) < 0.2, np.nan, sinusoids()), sinusoids()


def _with_outliers(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    return np.where(rng.random((10, 40)) < 0.1, rng.uniform(-3, 3, (10, 40)), sinusoids()), sinusoids()


Example = Callable[[np.random.Generator], tuple[np.ndarray, np.ndarray]]
_EXAMPLES: dict[str, tuple[Example, str, int]] = {
    "2-D cloud": (_cloud, "em", 1),
    "10 sinusoids": (_complete, "em", 2),
    "10 sinusoids, 20% missing": (_with_gaps, "wiberg", 2),
    "10 sinusoids, 10% outliers": (_with_outliers, "irls", 2),
}


def progress(example: Example, method: str, rank: int, seed: int) -> tuple[float, float, float]:
    """Iterations to come within a degree of the clean data's PCA, the final angle, and plain PCA's."""
    vectors, clean = example(np.random.default_rng(seed))
    truth = rpca_cli.learn(clean, method="pca", rank=rank)
    final = degrees_between(_learnt(vectors, method, rank, _MOST_ITERATIONS, seed), truth)
    counts = range(1, _MOST_ITERATIONS + 1) if final < _CLOSE_DEGREES else ()
    close = (
        n for n in counts if degrees_between(_learnt(vectors, method, rank, n, seed), truth) < _CLOSE_DEGREES
    )
    plain = degrees_between(rpca_cli.learn(vectors, method="mean-fill", rank=rank), truth)
    return next(close, np.inf), final, plain


def _draw_cloud(folder: Path) -> None:
    points, _ = _cloud(np.random.default_rng(0))
    models = {f"EM, iteration {n}": _learnt(points, "em", 1, n, 0) for n in (1, 2)}
    models["PCA"] = rpca_cli.learn(points, method="pca", rank=1)
    with panels(folder / "survey1-cloud.png", list(models)) as plots:
        for plot, model in zip(plots, models.values(), strict=True):
            plot.plot(*points.T, ".", markersize=2)
            plot.axline(tuple(model.mean), tuple(model.mean + model.components[0]), color="C3")


def _draw_curves(path: Path, example: Example, method: str, iterations: tuple[int, ...]) -> None:
    vectors, _ = example(np.random.default_rng(0))
    models = {"PCA": rpca_cli.learn(vectors, method="mean-fill", rank=2)}
    models |= {f"{method}, iteration {n}": _learnt(vectors, method, 2, n, 0) for n in iterations}
    titles = ["input", *(f"axes: {name}" for name in models), "", *(f"rebuilt: {name}" for name in models)]
    with panels(path, titles, rows=2) as plots:
        plots[0].plot(vectors.T, linewidth=0.8)
        plots[len(models) + 1].set_axis_off()
        for column, model in enumerate(models.values(), 1):
            plots[column].plot(model.components.T)
            plots[column + len(models) + 1].plot(
                (model.mean + model.coefficients @ model.components).T, linewidth=0.8
            )


def run(folder: Path, seeds: int = _SEEDS) -> list[str]:
    _draw_cloud(folder)
    _draw_curves(folder / "survey2-em.png", _complete, "em", (1, 4))
    _draw_curves(folder / "survey3-missing.png", _with_gaps, "wiberg", (3, 5, 7))
    _draw_curves(folder / "survey4-outliers.png", _with_outliers, "irls", (30,))
    rows = []
    for name, (example, method, rank) in _EXAMPLES.items():
        iterations, final, plain = np.median(
            [progress(example, method, rank, seed) for seed in range(seeds)], axis=0
        )
        rows.append(
            (name, method, iterations if iterations < np.inf else "never", f"{final:.1f}", f"{plain:.1f}")
        )
    columns = ("data", "method", "iterations to within 1°", "final angle, °", "plain PCA's angle, °")
    return [table(f"Survey §6: medians of {seeds} draws", columns, rows)]
