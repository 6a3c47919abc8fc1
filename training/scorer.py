"""Training the scorer, which weighs the distances, the recogniser and the detector at each patch."""

from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn.functional import dropout2d, relu

from benchmarks.labelled import UNSCORED
from rpca_cli.models.scene.features.scoring import CHANNELS, OUTLINE, PER_LOGIT, PRESENCE, RECOGNISED, SHOWN
from training.fitting import fit
from training.losses import presence_loss
from training.prepared import CELL, Picture
from training.variations import Rng

_GRID = 18, 24
_BATCH = 24


class Scorer(nn.Module):
    """What a patch shows passes a narrow layer, shared by frame and scene, so that few cameras suffice."""

    def __init__(self, meanings: int = 6, width: int = 32) -> None:
        super().__init__()
        self.meaning = nn.Conv2d((CHANNELS - SHOWN.start) // 2, meanings, 1)
        self.first = nn.Conv2d(SHOWN.start + 2 * meanings, width, 1)
        self.layers = nn.ModuleList(
            nn.Conv2d(width, width, 3, padding=step, dilation=step) for step in (1, 2)
        )
        self.context = nn.Conv2d(width, width, 1)
        self.last = nn.Conv2d(width, 1, 1)
        nn.init.constant_(self.last.bias, -3)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        middle = (SHOWN.start + CHANNELS) // 2
        maps, frame, scene = inputs[:, : SHOWN.start], inputs[:, SHOWN.start : middle], inputs[:, middle:]
        if self.training:
            # Often the distances alone must do, since any kind of thing may be an object.
            kept = dropout2d(torch.ones_like(frame[..., :1, :1]), 0.25) * (
                torch.rand(len(inputs), 1, 1, 1) > 0.3
            )
            frame, scene = frame * kept, scene * kept
        values = relu(self.first(torch.cat([maps, self.meaning(frame), self.meaning(scene)], 1)))
        values = values + relu(self.layers[0](values))
        # The whole frame tells one object from a change that is everywhere.
        values = values + relu(
            self.layers[1](values) + self.context(values.mean((2, 3), True)).expand_as(values)
        )
        return self.last(values)

    @torch.no_grad()
    def logits(self, picture: Picture) -> np.ndarray:
        return self(torch.from_numpy(picture.inputs).float()[None])[0, 0].numpy()


def train_scorer(groups: list[tuple[list[Picture], float]], steps: int, work: Path, rng: Rng) -> Scorer:
    """Each group is a sequence's pictures, with the recogniser's word in their inputs, and its share."""
    shares, scorer = np.array([share for _, share in groups]), Scorer().to(memory_format=torch.channels_last)

    def loss() -> torch.Tensor:
        inputs = np.zeros((_BATCH, *_GRID, CHANNELS), np.float32)
        labels = np.full((_BATCH, _GRID[0] * CELL, _GRID[1] * CELL), UNSCORED, np.uint8)
        for row, group in enumerate(rng.choice(len(groups), _BATCH, p=shares / shares.sum())):
            picture = groups[group][0][rng.integers(len(groups[group][0]))]
            mirror, (rows, columns) = rng.choice([-1, 1]), np.minimum(picture.inputs.shape[1:], _GRID)
            shown = inputs[row, :rows, :columns]
            shown[:] = (
                torch.from_numpy(picture.inputs)
                .float()
                .permute(1, 2, 0)
                .numpy()[:, ::mirror][:rows, :columns]
            )
            _doubt(shown, rng)
            part = np.s_[: rows * CELL, : columns * CELL]
            labels[row][part] = picture.labels[:, ::mirror][part]
        return presence_loss(scorer(torch.from_numpy(inputs).permute(0, 3, 1, 2))[:, 0], labels)

    return fit(scorer, loss, steps, 5e-3, work / "scorer.pt")


def _doubt(inputs: np.ndarray, rng: Rng) -> None:
    """Weaken the other networks' words, (rows, columns, channels), as on a camera unlike their training."""
    inputs[..., PRESENCE] = inputs[..., PRESENCE] * rng.uniform(0.6, 1.1) + PER_LOGIT * rng.normal(0, 1.5)
    inputs[..., RECOGNISED] += PER_LOGIT * rng.normal(0, 1)
    if rng.random() < 0.15:
        inputs[..., [PRESENCE, OUTLINE]] = 0
