"""Train the recogniser and the scorer. With --folds, also train each without a third of the cameras."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

from rpca_cli.core.execution import single_threaded
from rpca_cli.core.records import ObjectClass
from rpca_cli.frames import read_image
from rpca_cli.models.scene.features.recogniser import visitor_odds
from rpca_cli.models.scene.features.scoring import CHANNELS, PER_LOGIT, RECOGNISED
from training.fitting import export
from training.options import parser_for
from training.pasting import Cutouts, read_cutout
from training.prepared import Picture, Prepared, prepared
from training.recogniser import Recogniser, located, train_recogniser
from training.scorer import Scorer, train_scorer
from training.sources import FOLDS, cutout_paths, read_manifest
from training.variations import Rng

_STAGED_SHARE = 0.4
_RECOGNISER_STEPS = 700


def recogniser_of(sequences: list[Prepared], teacher: Recogniser, rng: Rng) -> Recogniser:
    return train_recogniser(sequences, teacher, 2 * _RECOGNISER_STEPS, rng)


def tell(sequence: Prepared, recogniser: Recogniser) -> None:
    """Put the recogniser's word into the scorer's inputs."""
    for picture in sequence.frames.values():
        picture.inputs[RECOGNISED] = PER_LOGIT * visitor_odds(recogniser.logits(picture)).clip(-10, 10)


def scorer_of(sequences: list[Prepared], teacher: Recogniser, steps: int, work: Path, rng: Rng) -> Scorer:
    def groups(is_staged: bool, share: float) -> Iterator[tuple[list[Picture], float]]:
        chosen = [one for one in sequences if one.is_staged == is_staged and one.frames]
        sizes = np.array(
            [len(one.frames) ** 0.6 * (0.3 if one.source.is_video and not is_staged else 1) for one in chosen]
        )
        for one, size in zip(chosen, sizes / sizes.sum(), strict=True):
            yield [located(picture, teacher) for picture in one.frames.values()], share * size

    return train_scorer([*groups(True, _STAGED_SHARE), *groups(False, 1 - _STAGED_SHARE)], steps, work, rng)


def save(recogniser: Recogniser, scorer: Scorer, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    recogniser.save(folder / "recogniser.npz")
    export(scorer, CHANNELS, ["presence"], folder / "scorer.onnx")


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--steps", type=int, default=1500, help="of the scorer")
    parser.add_argument("--stagings", type=int, default=160)
    parser.add_argument(
        "--folds", action="store_true", help="write those to WORK/folds, for benchmarks.field"
    )
    options = parser.parse_args()
    torch.manual_seed(options.seed)
    torch.set_flush_denormal(True)
    rng, work = np.random.default_rng(options.seed), options.work
    sources = [s for s in read_manifest(options.data, options.manifest) if s.split != "test" and s.has_labels]
    textures = [read_image(source.paths[0]) for source in sources]
    cutouts = {
        name: Cutouts(
            [list(map(read_cutout, paths)) for paths in folders], textures, 0.6 * (name == ObjectClass.OTHER)
        )
        for name, folders in cutout_paths(options.data, options.manifest).items()
    }
    sequences = list(prepared(sources, cutouts, options.stagings, work))
    teacher = train_recogniser(sequences, None, _RECOGNISER_STEPS, rng)
    rests = [[one for one in sequences if one.source.fold != fold] or sequences for fold in range(FOLDS)]
    strangers = [recogniser_of(rest, teacher, rng) for rest in rests]
    # The scorer must learn how far to trust a recogniser that has never seen the camera.
    for sequence in sequences:
        tell(sequence, strangers[sequence.source.fold])
    save(
        recogniser_of(sequences, teacher, rng),
        scorer_of(sequences, teacher, options.steps, work, rng),
        options.output,
    )
    for fold, rest in enumerate(rests if options.folds else ()):
        save(strangers[fold], scorer_of(rest, teacher, options.steps, work, rng), work / "folds" / str(fold))


if __name__ == "__main__":
    with single_threaded():
        main()
