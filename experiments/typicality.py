"""Fig. 3: with typicality as frame weights, typical members are categorised with more certainty."""

from pathlib import Path

import numpy as np

import rpca_cli
from experiments.output import panels, table
from experiments.scenes import morphs

_LEARNT_AT, _TESTED_AT = np.linspace(0, 1, 22), np.linspace(0, 1, 5)
TYPICALITY = 0.1 + np.exp(-np.square((_LEARNT_AT - 0.5) / 0.2) / 2)


def measured(weights: np.ndarray | None, categories: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The share that is right, the mean uncertainty and the mean distance, at each test position."""
    models = {
        str(kind): rpca_cli.learn(morphs(kind, _LEARNT_AT), method="twpca", rank=2, frame_weights=weights)
        for kind in range(categories)
    }
    figures = [
        [
            (match.category == name, match.uncertainty, match.distance)
            for match in rpca_cli.categorise(models, morphs(int(name), _TESTED_AT), plain=True)
        ]
        for name in models
    ]
    right, uncertainty, distance = np.mean(figures, axis=0).T
    return right, uncertainty, distance


def run(folder: Path, categories: int = 25) -> list[str]:
    results = {"typicality": measured(TYPICALITY, categories), "equal": measured(None, categories)}
    with panels(folder / "fig3-typicality.png", ("weight", "uncertainty", "distance")) as plots:
        plots[0].plot(_LEARNT_AT, TYPICALITY)
        for name, (_, uncertainty, distance) in results.items():
            plots[1].plot(_TESTED_AT, uncertainty, "o-", label=f"{name} weights")
            plots[2].plot(_TESTED_AT, distance, "o-")
        plots[1].legend(fontsize=8)
        plots[1].set_xlabel("position along the morph")
    columns = ("weights", "right", *(f"uncertainty at {position:g}" for position in _TESTED_AT))
    rows = [(name, right.mean(), *uncertainty) for name, (right, uncertainty, _) in results.items()]
    return [table("Fig. 3: typicality weights", columns, rows)]
