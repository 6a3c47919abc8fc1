"""The options that the training commands share."""

import argparse
from pathlib import Path

from training.sources import MANIFEST


def parser_for(description: str, has_output: bool = True) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--data", type=Path, required=True, help="the folder that the manifest's globs lie below"
    )
    parser.add_argument("--manifest", type=Path, default=MANIFEST)
    parser.add_argument(
        "--work", type=Path, default=Path("build/training"), help="for caches and checkpoints"
    )
    if has_output:
        parser.add_argument("-o", "--output", type=Path, required=True, help="where to write the weights")
    parser.add_argument("--seed", type=int, default=0)
    return parser
