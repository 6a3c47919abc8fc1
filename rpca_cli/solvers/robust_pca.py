"""Algorithm 5."""

from rpca_cli.solvers.pca import pca


def rpca(problem, **kw):
    return pca(problem)
