from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from rpca_cli.cli.console import Console, counted
from rpca_cli.cli.options.shared import option

_MOST_LISTED = 12


def info(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A model file.", readable=False)],
    console: Console,
    eigenimages: Annotated[
        Path | None, option(None, "DIR", "Draw its mean, its axes, a contact sheet and its spectrum.")
    ] = None,
) -> None:
    """Describe a model and how its learning went.

    \b
    Examples:
      rpca info results/model.npz
      rpca info model.npz --eigenimages pictures/
    """
    from rpca_cli.workflows.describe import describe_model

    facts = describe_model(model, eigenimages)
    settings = dict(facts.get("settings", {}))
    settings |= settings.pop("params", {}) | facts.get("reading", {})
    rows = {
        "model": model,
        "method": facts["method"] + (", can be updated" if facts["updatable"] else ""),
        "frames": _shape(facts["shape"]),
        "learnt from": facts.get("frames") and counted(facts["frames"], "frame"),
        "rank": str(facts["rank"]),
        "eigenvalues": _listed([f"{value:.4g}" for value in facts["eigenvalues"]]),
        "noise variance": facts.get("noise_variance") and f"{facts['noise_variance']:.4g}",
        "convergence": convergence(facts),
        "rejected": _listed(facts.get("rejected_names") or facts.get("rejected_frames", [])),
        "settings": ", ".join(f"{key}={value}" for key, value in settings.items() if value is not None),
        "format version": facts["format_version"],
        "drawn in": eigenimages,
    }
    console.answer(facts, *(f"{label:16}{value}" for label, value in rows.items() if value))


def convergence(meta: Mapping[str, Any]) -> str:
    if meta.get("iterations") is None or "converged" not in meta:
        return ""
    state = "converged" if meta["converged"] else "not converged"
    return f"{state} after {counted(meta['iterations'], 'iteration')}"


def _shape(shape: list[int]) -> str:
    if len(shape) == 1:
        return f"vectors of {shape[0]} values"
    return f"{shape[1]}x{shape[0]}, {'colour' if len(shape) == 3 else 'grey'}"


def _listed(values: list[Any]) -> str:
    more = f" and {len(values) - _MOST_LISTED} more" if len(values) > _MOST_LISTED else ""
    return ", ".join(map(str, values[:_MOST_LISTED])) + more
