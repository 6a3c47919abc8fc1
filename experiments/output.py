"""Tables and figures."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure


def table(title: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """In Markdown, with numbers to three figures, or whole from 100 up."""

    def cell(value: object) -> str:
        if not isinstance(value, float | np.floating):
            return str(value)
        return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"

    lines = (columns, ["---"] * len(columns), *rows)
    return f"### {title}\n\n" + "".join(f"| {' | '.join(map(cell, line))} |\n" for line in lines)


@contextmanager
def panels(path: Path, titles: Sequence[str], rows: int = 1) -> Iterator[list[Axes]]:
    """One plot for each title, saved on leaving."""
    columns = len(titles) // rows
    figure = Figure((3 * columns, 2.6 * rows), layout="constrained")
    plots = list(figure.subplots(rows, columns, squeeze=False).flat)
    for plot, title in zip(plots, titles, strict=True):
        plot.set_title(title, fontsize=10)
    yield plots
    figure.savefig(path, dpi=80)


def save_sheet(path: Path, rows: Mapping[str, np.ndarray], white: float = 255) -> None:
    """A labelled row of grey pictures for each entry."""
    strips = [
        np.hstack(np.pad(row, ((0, 0), (1, 1), (1, 1)), constant_values=white)) for row in rows.values()
    ]
    sheet, height = np.vstack(strips), len(strips[0])
    inches = min(7 / sheet.shape[1], 1.2 / height)
    figure = Figure((inches * sheet.shape[1] + 1.4, inches * len(sheet) + 0.1), layout="constrained")
    plot = figure.subplots()
    plot.imshow(sheet, cmap="gray", vmin=0, vmax=white)
    plot.set(xticks=[], yticks=(np.arange(len(rows)) + 0.5) * height, yticklabels=list(rows), frame_on=False)
    plot.tick_params(length=0)
    figure.savefig(path, dpi=80, bbox_inches="tight")
