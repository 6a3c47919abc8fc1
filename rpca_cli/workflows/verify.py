"""`verify`: whether a card can be wiped."""

from pathlib import Path
from typing import Any

from rpca_cli.results import verify as verifying
from rpca_cli.results.catalogue import Results
from rpca_cli.results.verify import sample
from rpca_cli.workflows.feedback import Feedback


def verify(folder: Path, card: Path, feedback: Feedback) -> dict[str, Any]:
    """`samples` has an entry for each camera of which the card holds empty frames that nobody has seen."""
    with Results.open(folder, warn=feedback.warn) as results:
        found, samples = verifying.verify(results, card, feedback.progress), []
        for prefix, camera in results.each_camera():
            standing = sample.standing(camera.catalogue, found.files[prefix])
            if standing.unreviewed:
                counts = {"unreviewed": standing.unreviewed, "seen": standing.seen}
                bound = standing.bound if standing.seen else None
                samples.append({"camera": prefix.rstrip("/"), **counts, "bound": bound})
    return {
        **{key: getattr(found, key) for key in ("card", "copied", "empty", "passed_over")},
        "at_risk": [one._asdict() for one in found.at_risk],
        "samples": samples,
    }
