"""`auto` with one stage switched off, to show what that stage adds.

    python -m benchmarks.ablations FRAMES

As a command, it gives the processor time that a video takes without each of the shortcuts.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from unittest.mock import patch

import numpy as np

from benchmarks.markdown import print_table
from rpca_cli.cli import run
from rpca_cli.core.imageops import totals
from rpca_cli.models.scene.detection.evidence import Surroundings
from rpca_cli.models.scene.detection.inputs import DEVIATIONS
from rpca_cli.models.scene.detection.network import Logits
from rpca_cli.models.scene.registration.alignment import Shifts


def _exposure_only(residual: np.ndarray, weights: np.ndarray) -> np.ndarray:
    offsets = totals(residual * weights[:, None]) / (totals(weights)[:, None] + 1e-9)
    return offsets * np.ones((2, 2), np.float32)


def _unshifted(frames: np.ndarray, reference: np.ndarray) -> Shifts:
    return Shifts(np.zeros((len(frames), 4), np.float32), np.full(len(frames), 100, np.float32))


def _four_sigmas(inputs: np.ndarray) -> Logits:
    margins = 5 * (inputs[DEVIATIONS][0] - np.float32(0.4 * np.log(4**2 + 1)))
    return Logits(margins, margins.copy())


# For each stage, the names in rpca_cli.models.scene to replace, and what replaces them.
STAGES = {
    "alignment": (["registration.viewpoints.find_shifts", "placement.find_shifts"], _unshifted),
    "states": (["learning.learn_view.light_states"], lambda planes, known: np.zeros(len(planes), int)),
    "initialisation": (["learning.learn_view.initial_inliers"], lambda planes, known, weights: known),
    "ghosts": (["learning.learn_view.without_ghosts"], lambda planes, background, inliers, *_: inliers),
    "gain": (["light.fit_gain", "learning.fitting.fit_gain"], _exposure_only),
    "axes": (["learning.learn_view._MOST_RANK", "learning.learn_view.STEADY_RANK"], 1),
    "reinclusion": (["learning.learn_view._with_reinclusion"], lambda subspace, light, *_: light),
    "neighbours": (["detection.evidence._surroundings"], lambda *_: Surroundings()),
    "network": (["detection.evidence.detect"], _four_sigmas),
    "close-ups": (["detection.weighing._CLOSE_UPS"], 0),
}
SHORTCUTS = {
    "skipping": (["rpca_cli.results.pipeline._may_skip"], lambda *_: False),
    "lent light": (["placement._lent_keys"], lambda *_: {}),
    "tracer": (["detection.tracing._may_trace"], lambda frame: False),
    "sparse naming": (["detection.naming.FRAMES_PER_CLOSE_UP"], 0),
}


@contextmanager
def without(stage: str) -> Iterator[None]:
    names, replacement = (STAGES | SHORTCUTS)[stage]
    with ExitStack() as stack:
        for name in names:
            stack.enter_context(
                patch(name if name.startswith("rpca_cli") else f"rpca_cli.models.scene.{name}", replacement)
            )
        yield


def _seconds(frames: str, shortcut: str = "") -> float:
    with tempfile.TemporaryDirectory() as folder, without(shortcut) if shortcut else nullcontext():
        began = time.process_time()
        if code := run(["detect-outliers", frames, "-o", folder, "--jobs", "1", "-q"]):
            sys.exit(code)
        return time.process_time() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("frames")
    frames = parser.parse_args().frames
    # The first run also pays for the imports.
    usual = min(_seconds(frames), _seconds(frames))
    print_table(
        ["without", "times as long"], ([one, f"{_seconds(frames, one) / usual:.2f}"] for one in SHORTCUTS)
    )


if __name__ == "__main__":
    main()
