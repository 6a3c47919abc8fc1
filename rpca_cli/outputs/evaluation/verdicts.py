"""Verdicts scored against a table of labels: the shares of frames kept and dropped, at each sensitivity."""

import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from rpca_cli.core.errors import InputError
from rpca_cli.core.records import DEFAULT_SENSITIVITY, Verdict
from rpca_cli.results.catalogue import Results, StoredFrame
from rpca_cli.results.labels.tables import read_labels

_STEPS = [step / 10 for step in range(11)]
# The scene methods score sigmoid((logit − cut) / 2), and the cut falls by 8 over the range of sensitivity.
_SENSITIVITY_PER_SCORE_LOGIT = 2 / 8
_TINY = 1e-6


class _Case(NamedTuple):
    """A labelled frame. `turning_point` is the sensitivity above which it is kept, if that can be told."""

    frame: str
    row: StoredFrame
    is_occupied: bool
    turning_point: float | None

    @property
    def is_kept(self) -> bool:
        return self.row.unlabelled_verdict != Verdict.EMPTY

    def is_kept_if(self, is_over_cut: bool) -> bool:
        """A cut decides only between `empty` and `objects`, and not where other labels have taught it."""
        verdict = self.row.unlabelled_verdict
        follows_cut = verdict == self.row.model_verdict and verdict in (Verdict.EMPTY, Verdict.OBJECTS)
        return is_over_cut if follows_cut else self.is_kept


def score_verdicts(folder: Path, table: Path, warn: Callable[[str], None]) -> dict[str, Any]:
    """A frame is dropped if its verdict was `empty` before it was labelled, and otherwise kept."""
    cases, unlabelled, sensitivity = [], 0, DEFAULT_SENSITIVITY
    with Results.open(folder, warn=warn) as results:
        for name in results.run.get("failed", ()):
            warn(f"the camera {name} has no results, and is left out")
        for camera in read_labels(results, [table], warn):
            unlabelled, sensitivity = (
                unlabelled + len(camera.rows) - len(camera.labels),
                _sensitivity(camera.run),
            )
            for place, label in sorted(camera.labels.items()):
                if label.label in ("occupied", "empty"):
                    row = camera.rows[place]
                    turning_point = _turning_point(row, camera.run)
                    cases.append(
                        _Case(camera.prefix + row.frame, row, label.label == "occupied", turning_point)
                    )
    if not cases:
        raise InputError(f"every label in {table} is unsure; label some frames occupied or empty")
    if unlabelled and all(case.is_kept != case.is_occupied for case in cases):
        warn(f"{table} holds only corrections; for fair shares, label the rightly judged frames too")
    occupied = sum(case.is_occupied for case in cases)
    return {
        **_shares(cases, lambda case: case.is_kept),
        "frames": len(cases),
        "occupied": occupied,
        "empty": len(cases) - occupied,
        "unlabelled": unlabelled,
        "missed": [case.frame for case in cases if case.is_occupied and not case.is_kept],
        "sensitivity": sensitivity,
        "trade_off": _trade_off(cases, sensitivity),
    }


def _trade_off(cases: Sequence[_Case], used: float) -> list[dict[str, Any]]:
    """The shares at each sensitivity or, where scores do not tell that, for each least score that is kept."""

    def at_sensitivity(value: float) -> dict[str, float | None]:
        if value == used:
            return _shares(cases, lambda case: case.is_kept)
        return _shares(cases, lambda case: case.is_kept_if(value > (case.turning_point or 0)))

    def from_score(least: float) -> dict[str, float | None]:
        return _shares(cases, lambda case: case.is_kept_if(case.row.model_score >= least))

    if any(case.turning_point is None for case in cases):
        return [{"score": least, **from_score(least)} for least in _STEPS[-2:0:-1]]
    return [{"sensitivity": value, **at_sensitivity(value)} for value in sorted({*_STEPS, used})]


def _shares(cases: Sequence[_Case], keeps: Callable[[_Case], bool]) -> dict[str, float | None]:
    kept = [keeps(case) for case in cases if case.is_occupied]
    dropped = [not keeps(case) for case in cases if not case.is_occupied]
    return {
        key: sum(hits) / len(hits) if hits else None for key, hits in (("kept", kept), ("dropped", dropped))
    }


def _sensitivity(run: Mapping[str, Any]) -> float:
    return run.get("settings", {}).get("sensitivity", DEFAULT_SENSITIVITY)


def _turning_point(row: StoredFrame, run: Mapping[str, Any]) -> float | None:
    if run.get("method") not in ("auto", "deep", "pixels"):
        return _sensitivity(run) - math.log(max(_peak_over_limit(row), _TINY), 4)
    if not row.content:  # It is of format 1, whose detector scored otherwise.
        return None
    score = min(max(row.model_score, _TINY), 1 - _TINY)
    return _sensitivity(run) - _SENSITIVITY_PER_SCORE_LOGIT * math.log(score / (1 - score))


def _peak_over_limit(row: StoredFrame) -> float:
    """A published method's residual over its `mask_limit`, which falls fourfold from sensitivity 0 to 1.

    It is estimated by undoing the scores of `eigenspace.applying`: the frame's, or its best object's.
    """
    if row.model_verdict == Verdict.EMPTY:
        return math.sqrt(row.model_score / 0.495)
    return 1 / max(1 - max((blob.score for blob in row.model_blobs), default=0), _TINY)
