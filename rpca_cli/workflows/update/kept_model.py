"""The model of `-m`, which lies outside the result folder and is committed together with it."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

from rpca_cli.core import disk
from rpca_cli.core.errors import InputError, UsageError
from rpca_cli.models import (
    LearnSettings,
    Model,
    check_settings,
    describe_settings,
    method_named,
    require_updatable,
    with_paths,
)
from rpca_cli.results.catalogue import Catalogue
from rpca_cli.results.store.contents import content_of_bytes, holds
from rpca_cli.results.store.model_file import encode_model, load_model, successor_of


def stage_model(path: Path, model: Model, modified: float) -> str:
    """Write it beside the last one. Returns its content, by which the commit names it."""
    path, content = path.resolve(), encode_model(model)
    with ThreadPoolExecutor(1) as pool:
        hashing = pool.submit(content_of_bytes, content)
        disk.write(successor := successor_of(path), content, sync=True)
    if path.exists():
        disk.copy_permissions(path, successor)
    disk.set_modified(successor, round(modified * 1e9))
    disk.sync_folder(path.parent)
    return hashing.result()


def place_model(path: Path) -> None:
    """Once the one that was staged is committed."""
    disk.move(successor_of(path := path.resolve()), path)
    disk.sync_folder(path.parent)


def finish_model(path: Path, catalogue: Catalogue) -> None:
    """After a kill: put in place the model that was committed last, and discard any other."""
    successor, is_due = successor_of(path.resolve()), catalogue.note("update", {}).get("model_is_due")
    if successor.exists() and (is_due or holds(str(successor), catalogue.note("model", ""))):
        place_model(path)
    disk.discard(successor)


def saved_model(path: Path, asked: LearnSettings) -> Model | None:
    """None if there is none yet. A crontab line repeats the options that made it, but cannot change them."""
    if not path.exists():
        return None
    model = load_model(path)
    try:
        require_updatable(model.method)
    except UsageError as error:
        raise InputError(f"{path}: {error}") from None
    stored = model.meta.get("settings", {})
    asked = replace(asked, method=model.method) if asked.method == "auto" else asked
    check_settings(asked)
    paths = method_named(model.method).path_parameters
    differs = {
        "method": asked.method != model.method,
        "rank": asked.rank not in (None, stored.get("rank"), model.rank),
        "scale": asked.scale not in (None, stored.get("scale")),
        "grey": asked.grey and not stored.get("grey") and len(model.shape) == 3,
        "param": bool(asked.params)
        and _differ(describe_settings(asked)["params"], stored.get("params", {}), paths),
    }
    for option in filter(differs.get, differs):
        raise UsageError(
            f"--{option} is not what {path} was learnt with; leave it out, or delete the model to learn anew"
        )
    return with_paths(model, asked.params)


def _differ(asked: Mapping[str, Any], stored: Mapping[str, Any], paths: set[str]) -> bool:
    return any(asked.get(name) != value for name, value in stored.items() if name not in paths)
