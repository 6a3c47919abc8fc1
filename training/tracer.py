"""Train the tracer, a small copy of the detector, to give the detector's logits on steady video."""

from fnmatch import fnmatch

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from benchmarks.labelled import is_background, is_object
from rpca_cli.core.execution import single_threaded
from rpca_cli.models.scene.detection.inputs import TRACED
from rpca_cli.models.scene.detection.network import CELL, detect
from training.clips import prepared_clips
from training.examples import Example, cropped, example_of
from training.fitting import export, fit
from training.options import parser_for
from training.pasting import Cutouts
from training.sources import cutout_paths, read_manifest
from training.unet import UNet

LEVELS = (len(TRACED), 8, 0), (8, 16, 1), (16, 24, 1), (24, 32, 1)
_BATCH, _AUGMENTED = 16, 0.5


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--steps", type=int, default=3000)
    parser.add_argument("--examples", type=int, default=2400)
    parser.add_argument("--cameras", default="video/*", help="a glob of the steady videos among the cameras")
    options = parser.parse_args()
    torch.manual_seed(options.seed)
    torch.set_flush_denormal(True)
    rng = np.random.default_rng(options.seed)
    sources = [
        source
        for source in read_manifest(options.data, options.manifest)
        if fnmatch(source.name, options.cameras)
    ]
    clips, shares = zip(*prepared_clips(sources, options.work, generated=0), strict=True)
    folders = [folder for group in cutout_paths(options.data, options.manifest).values() for folder in group]
    cutouts, examples = Cutouts.of(folders, [clip.frames[0] for clip in clips]), []
    for number in rng.choice(len(clips), options.examples, p=np.array(shares) / sum(shares)):
        clip = clips[number]
        inputs, labels = example_of(
            clip, rng.choice(list(clip.labels)), cutouts if rng.random() < _AUGMENTED else None, rng
        )
        chances = 1 / (1 + np.exp(-np.stack(detect(inputs))))
        # Where there is a true mask, it counts as much as the detector does.
        chances[0] = np.where(
            is_object(labels) | is_background(labels), (chances[0] + is_object(labels)) / 2, chances[0]
        )
        examples.append(Example(np.concatenate([inputs, chances]).astype(np.float16), labels))
    network = UNet(LEVELS).to(memory_format=torch.channels_last)

    def loss() -> torch.Tensor:
        crops = np.stack(
            [cropped(examples[at], rng).inputs for at in rng.integers(len(examples), size=_BATCH)]
        )
        inputs, wanted = torch.from_numpy(crops[:, TRACED]), torch.from_numpy(crops[:, -2:])
        outline, presence = network(inputs.contiguous(memory_format=torch.channels_last))
        chance, target = outline[:, 0].sigmoid(), wanted[:, 0]
        dice = 1 - (2 * (chance * target).sum((1, 2)) + 20) / ((chance**2 + target**2).sum((1, 2)) + 20)
        return (
            4 * binary_cross_entropy_with_logits(outline[:, 0], target)
            + 2
            * binary_cross_entropy_with_logits(
                presence[:, 0], wanted[:, 1, CELL // 2 :: CELL, CELL // 2 :: CELL]
            )
            + dice.mean()
        )

    trained = fit(network, loss, options.steps, 8e-3, options.work / "tracer.pt")
    export(trained, {"inputs": (len(TRACED), 128, 128)}, ["outline", "presence"], options.output)


if __name__ == "__main__":
    with single_threaded():
        main()
