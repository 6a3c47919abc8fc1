"""What the Python functions return. Every array has one entry per frame, along its first axis."""

from dataclasses import dataclass

import numpy as np

from rpca_cli.core.records import Blob, Verdict


@dataclass(frozen=True, kw_only=True, eq=False)
class Reconstruction:
    """The arrays of `rpca reconstruct --format npz`. The last three are for `ppca` models only."""

    reconstruction: np.ndarray
    residual: np.ndarray
    coefficients: np.ndarray
    posterior_mean: np.ndarray | None = None
    posterior_covariance: np.ndarray | None = None
    log_likelihood: np.ndarray | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class Detection:
    """The arrays of `rpca detect-outliers --format npz`, and the columns of its tables."""

    mask: np.ndarray
    evidence: np.ndarray
    verdict: list[Verdict]
    score: np.ndarray
    objects: list[tuple[Blob, ...]]
    object_class: list[str]
    reason: list[str]

    @property
    def keep(self) -> np.ndarray:
        """True for each frame that is not `empty`, so also for one that is `unsure`."""
        return np.array([verdict != Verdict.EMPTY for verdict in self.verdict])
