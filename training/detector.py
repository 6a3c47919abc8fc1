"""Train the detector that `auto` and `deep` use."""

from pathlib import Path

import numpy as np
import torch

from rpca_cli.core.execution import single_threaded
from rpca_cli.models.scene.detection.inputs import CHANNELS
from training.clips import prepared_clips
from training.examples import batches, cropped, whole
from training.fitting import export, fit
from training.losses import outline_loss, presence_loss
from training.options import parser_for
from training.pasting import Cutouts
from training.sources import cutout_paths, read_manifest
from training.unet import UNet

_BATCH, _WHOLE_BATCH = 16, 9


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--steps", type=int, default=6000)
    parser.add_argument("--rate", type=float, default=6e-3)
    parser.add_argument(
        "--start", type=Path, help="an ONNX file to go on from, on whole frames; without it, crops are used"
    )
    options = parser.parse_args()
    torch.manual_seed(options.seed)
    clips = list(prepared_clips(read_manifest(options.data, options.manifest), options.work))
    folders = [folder for group in cutout_paths(options.data, options.manifest).values() for folder in group]
    cutouts = Cutouts.of(folders, [clip.frames[0] for clip, _ in clips])
    size, cut = (_WHOLE_BATCH, whole) if options.start else (_BATCH, cropped)
    examples = batches(clips, cutouts, size, cut, np.random.default_rng(options.seed))
    # Whole frames come in small groups of one shape, too few for a batch norm's statistics.
    network = UNet().to(memory_format=torch.channels_last).train(not options.start)
    if options.start:
        network.load(options.start)

    def loss_of(inputs: np.ndarray, labels: np.ndarray) -> torch.Tensor:
        outline, presence = network(torch.from_numpy(inputs).contiguous(memory_format=torch.channels_last))
        return (outline_loss(outline[:, 0], labels) + presence_loss(presence[:, 0], labels)) * len(labels)

    def loss() -> torch.Tensor:
        return sum(loss_of(*alike) for alike in next(examples)) / size

    trained = fit(network, loss, options.steps, options.rate, options.work / "detector.pt")
    export(trained, {"inputs": (CHANNELS, 128, 128)}, ["outline", "presence"], options.output)


if __name__ == "__main__":
    with single_threaded():
        main()
