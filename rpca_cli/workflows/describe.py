"""`info` and `methods`: what a model is, and what can be learnt."""

from pathlib import Path
from typing import Any

from rpca_cli.core.errors import UsageError
from rpca_cli.models.methods import MethodEntry, all_methods, method_named
from rpca_cli.results.eigenimages import require_room_for_eigenimages, write_eigenimages
from rpca_cli.results.store.model_file import load_model
from rpca_cli.results.store.originals import Originals


def describe_model(path: Path, eigenimages: Path | None = None) -> dict[str, Any]:
    model = load_model(path)
    if eigenimages and model.meta.get("per_category"):
        raise UsageError("deep's categories are subspaces of features, not pictures; leave out --eigenimages")
    if eigenimages:
        require_room_for_eigenimages(eigenimages)
        write_eigenimages({"": model}, eigenimages, Originals([path]), spectrum=True)
    noise = {} if model.noise_variance is None else {"noise_variance": float(model.noise_variance)}
    return {
        **model.meta,
        "path": path,
        "rank": model.rank,
        "shape": list(model.shape),
        "updatable": method_named(model.method).updatable and not model.meta.get("per_category"),
        "eigenvalues": model.eigenvalues.tolist(),
        **noise,
    }


def describe_methods(name: str | None = None) -> list[dict[str, Any]]:
    return [_describe(method) for method in ([method_named(name)] if name else all_methods().values())]


def _describe(method: MethodEntry) -> dict[str, Any]:
    facts = ("name", "summary", "source", "takes", "robust_to", "updatable")
    parameters = [
        {fact: getattr(parameter, fact) for fact in ("name", "default", "accepts", "meaning")}
        for parameter in method.parameters
    ]
    return {**{fact: getattr(method, fact) for fact in facts}, "parameters": parameters}
