"""Operations on stacks of images, (..., height, width). Each image is treated on its own.

Working on stacks keeps the calls few and long, which is what lets threads run side by side.
"""

from rpca_cli.core.imageops.arithmetic import log, positive, size_of, totals, weighted_quantile
from rpca_cli.core.imageops.filters import blur, dilate, erode, regions, with_rim
from rpca_cli.core.imageops.grids import from_grid, grid_means, to_grid
from rpca_cli.core.imageops.resampling import enlarge, enlarge_cells, halve, shrunk

__all__ = [
    "blur",
    "dilate",
    "enlarge",
    "enlarge_cells",
    "erode",
    "from_grid",
    "grid_means",
    "halve",
    "log",
    "positive",
    "regions",
    "shrunk",
    "size_of",
    "to_grid",
    "totals",
    "weighted_quantile",
    "with_rim",
]
