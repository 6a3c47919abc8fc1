"""The online methods: EM (survey §3.2), the self-organising rules and Xu and Yuille's robust form (§5.3)."""

import numpy as np

from rpca_cli.solvers.online import Learner, Memory
from rpca_cli.solvers.projection import project
from rpca_cli.solvers.statistics import LEAST_SCALE

_KEPT_ERRORS = 255


class OnlineEm(Learner):
    """Keeps only Σx̂aᵀ and Σaaᵀ, as running averages; the M-step is their quotient."""

    def __init__(self, memory: Memory) -> None:
        super().__init__(memory)
        variances = memory.variances + 1e-9 * memory.variances.max() + LEAST_SCALE**2
        self.inner, self.cross = np.diag(variances), variances[:, None] * memory.components

    def learn(self, centred: np.ndarray, share: float, trust: float) -> np.ndarray:
        coefficients = _coefficients(self.components, centred).astype(np.float64)
        residual = centred - coefficients.astype(np.float32) @ self.components
        # A trace of the present axes keeps them defined while the frames do not move along them.
        self.inner *= 1 - share
        self.inner += share * (
            np.outer(coefficients, coefficients) + LEAST_SCALE**2 * np.eye(len(self.inner))
        )
        self.cross *= 1 - share
        self.cross += np.outer(share * coefficients, centred) + share * LEAST_SCALE**2 * self.components
        self.components = (np.linalg.inv(self.inner) @ self.cross).astype(np.float32)
        return residual

    def covariance(self) -> np.ndarray:
        return self.inner


class Oja(Learner):
    """Rule 31, 32 or 33 for each axis in turn, on what the earlier axes leave.

    An axis's rate is α = share / (its running variance), which frees the rule from the data's scale.
    """

    def __init__(self, memory: Memory, *, rule: str) -> None:
        super().__init__(memory)
        self.rule, self.variances = rule, memory.variances.astype(np.float64)

    def learn(self, centred: np.ndarray, share: float, trust: float) -> np.ndarray:
        x = centred
        for i, u in enumerate(self.components):
            y, length = float(u @ x), float(u @ u)
            self.variances[i] += share * trust * (y * y / length - self.variances[i])
            # A larger step than 1 / 2‖x‖² could overshoot.
            alpha = trust * share / max(float(self.variances[i]), 2 * share * float(x @ x), LEAST_SCALE**2)
            if self.rule == "31":
                step = y * x - y * y * u
            elif self.rule == "32":
                step = y * x - y * y / length * u
            else:
                step = y * (x - y * u) + (y - y * length) * x
            x = x - y / length * u
            u += alpha * step
        return x

    def covariance(self) -> np.ndarray:
        return np.diag(self.variances / np.square(self.components).sum(axis=1))


class XuYuille(Oja):
    """Multiplies each step by 1 / (1 + exp(β(z − η))), where z is the sample's squared error.

    η is `eta` times the median of the recent errors, and βη rises from 1 to `beta` over three passes.
    """

    def __init__(self, memory: Memory, *, rule: str, eta: float, beta: float) -> None:
        super().__init__(memory, rule=rule)
        self.eta, self.beta = eta, beta

    def trust(self, centred: np.ndarray, age: float) -> float:
        residual = centred - _coefficients(self.components, centred) @ self.components
        error = float(residual @ residual)
        exponent = self.beta**age * (error / self._limit() - 1)
        self.errors = np.append(self.errors, error)[-_KEPT_ERRORS:]
        return 0.0 if exponent > 30 else float(1 / (1 + np.exp(exponent)))

    def rejects(self, squared_error: float) -> bool:
        return squared_error > self._limit()

    def _limit(self) -> float:
        return self.eta * max(float(np.median(self.errors)), 100 * LEAST_SCALE**2 * len(self.mean))


def _coefficients(components: np.ndarray, centred: np.ndarray) -> np.ndarray:
    """(UᵀU)⁻¹Uᵀx̂: between passes the axes are not orthonormal."""
    return project(components, centred, np.ones(1, np.float32))
