"""Every command on each of some inputs, as a share of the time that judging takes. Run it on an idle machine.

python -m benchmarks.commands FRAMES...
"""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks.markdown import print_table
from benchmarks.processes import Command, Cost, measure, rpca

_IN_PYTHON = """
import sys, rpca_cli
frames = rpca_cli.read_frames(sys.argv[1])
rpca_cli.detect_outliers(rpca_cli.learn(frames), frames)
"""


def commands(frames: Path, scratch: Path, in_python: bool) -> dict[str, Command]:
    """In an order in which each finds what it needs."""
    results, model = scratch / "results", scratch / "results/model.npz"
    update = rpca("update", frames, "-m", scratch / "kept.npz", "-o", scratch / "updated")
    exports = "megadetector", "coco", "folders", "clips"
    return {
        "detect-outliers": rpca("detect-outliers", frames, "-o", results),
        **({"the same in Python": [sys.executable, "-c", _IN_PYTHON, frames]} if in_python else {}),
        "learn": rpca("learn", frames, "-o", scratch / "learnt.npz"),
        "update": update,
        "update, nothing new": update,
        "reconstruct -m": rpca(
            "reconstruct", frames, "-m", model, "--format", "jpg", "-o", scratch / "rebuilt"
        ),
        "reconstruct --plate": rpca("reconstruct", frames, "--plate", "-o", scratch / "plate.png"),
        "report": rpca("report", results, "-o", scratch / "report.html"),
        "count": rpca("count", results),
        **{
            f"export --to {one}": rpca("export", results, "--to", one, "-o", scratch / one) for one in exports
        },
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("frames", type=Path, nargs="+")
    parser.add_argument("--python", action="store_true", help="also the functions, which hold every frame")
    options = parser.parse_args()
    for frames in options.frames:
        with tempfile.TemporaryDirectory() as scratch:
            costs: dict[str, Cost] = {}

            def row(name: str, command: Command, costs: dict[str, Cost] = costs) -> list[object]:
                cost = costs[name] = measure(command)
                share = cost.seconds / costs["detect-outliers"].seconds
                return [
                    name,
                    f"{cost.seconds:.1f}",
                    f"{share:.2f}",
                    f"{cost.cpu_seconds:.1f}",
                    round(cost.megabytes),
                ]

            rows = (row(*pair) for pair in commands(frames, Path(scratch), options.python).items())
            print_table([frames.name, "s", "share", "processor, s", "MB"], rows)


if __name__ == "__main__":
    main()
