"""Training the recogniser, from masks, boxes, and frames whose class is known but not the object's place."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import nn
from torch.nn.functional import dropout, relu

from benchmarks.labelled import UNSCORED, is_background, is_object
from rpca_cli.models.scene.features.extraction import TOKEN_WIDTH
from rpca_cli.models.scene.features.recogniser import CLASSES, VISITORS, visitor_odds
from rpca_cli.models.scene.features.scoring import OUTLINE, PER_LOGIT, PRESENCE
from training.prepared import CELL, Picture, Prepared
from training.sources import ANYWHERE, IN_BOX, PRESENT, SCENERY
from training.variations import Rng

_BACKGROUND = len(CLASSES)
# Unit tokens times this have components of about 1.
_GAIN = TOKEN_WIDTH**0.5
_BATCH, _OBJECT_SHARE = 1024, 0.25
_BACKGROUND_PER_PICTURE, _OBJECT_PER_PICTURE = 40, 24


class Recogniser(nn.Module):
    def __init__(self, width: int = 64) -> None:
        super().__init__()
        self.direct, self.hidden = nn.Linear(TOKEN_WIDTH, _BACKGROUND + 1), nn.Linear(TOKEN_WIDTH, width)
        self.output = nn.Linear(width, _BACKGROUND + 1, bias=False)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        tokens = dropout(tokens * _GAIN, 0.3, self.training)
        return self.direct(tokens) + self.output(dropout(relu(self.hidden(tokens)), 0.3, self.training))

    @torch.no_grad()
    def logits(self, picture: Picture) -> np.ndarray:
        return self(torch.from_numpy(picture.tokens).float()).numpy()

    def save(self, path: Path) -> None:
        layers = {
            "direct": self.direct.weight.T * _GAIN,
            "bias": self.direct.bias,
            "hidden": self.hidden.weight.T * _GAIN,
            "hidden_bias": self.hidden.bias,
            "output": self.output.weight.T,
        }
        np.savez(path, **{name: one.detach().numpy().astype(np.float16) for name, one in layers.items()})


@dataclass(frozen=True)
class _Patches:
    """tokens: (n, 384). allowed: (n, classes + 1), the outputs that may be right. chances: (n,)."""

    tokens: np.ndarray
    allowed: np.ndarray
    chances: np.ndarray


def located(picture: Picture, teacher: Recogniser) -> Picture:
    """If its object's place is unknown, label it where the detector and the teacher agree."""
    if picture.inputs is None or not (picture.labels == ANYWHERE).any():
        return picture
    recognised = visitor_odds(teacher.logits(picture))
    presence, outlined = picture.inputs[PRESENCE] / PER_LOGIT, picture.inputs[OUTLINE] > 1
    present = (recognised > 2) | (outlined & (presence > 2) & (recognised > -2))
    if not present.any():
        return picture
    doubtful = cv2.dilate((present | (recognised > -1.5)).view(np.uint8), np.ones((5, 5), np.uint8)) > 0
    # A vehicle can fill the frame, and then nothing is surely background.
    doubtful |= picture.object_class not in ("animal", "person") or present.mean() > 0.3
    labels = np.where(present, PRESENT, UNSCORED * doubtful).astype(np.uint8).repeat(CELL, 0).repeat(CELL, 1)
    return picture._replace(labels=np.where(picture.labels == ANYWHERE, labels, picture.labels))


def _patches(sequence: Prepared, teacher: Recogniser | None, rng: Rng) -> _Patches:
    tokens, allowed, chances = [], [], []
    for picture in [*sequence.frames.values(), *sequence.close_ups]:
        picture = located(picture, teacher) if teacher else picture
        labels, (rows, columns) = picture.labels, picture.tokens.shape[:2]

        def share(flags: np.ndarray, rows: int = rows, columns: int = columns) -> np.ndarray:
            return flags.reshape(rows, CELL, columns, CELL).mean((1, 3))

        odds = visitor_odds(teacher.logits(picture)) if teacher else np.zeros((rows, columns))
        boxed = share(labels == IN_BOX)
        # A box's rim is mostly background, unless the teacher sees the animal there.
        inside = (cv2.blur(boxed, (3, 3)) > 0.8) | (
            (boxed > 0.5) & (boxed >= boxed.max()) & (boxed.sum() < 9)
        )
        if teacher:
            inside = (inside & (odds > -3)) | ((boxed > 0.4) & (odds > 0))
        inside |= share(is_object(labels) | (labels == PRESENT)) > 0.4
        outside = share(is_background(labels) & (labels != SCENERY)) == 1
        outside = cv2.erode(outside.view(np.uint8), np.ones((3, 3), np.uint8)) > 0
        outputs = np.eye(_BACKGROUND + 1, dtype=bool)
        wanted = outputs[CLASSES.index(picture.object_class)] if picture.object_class else ~outputs[-1]
        if not picture.object_class and not sequence.is_staged:
            wanted = outputs[VISITORS].any(0)
        # The teacher's worst mistakes come first among the background.
        order = (odds + 3 * rng.gumbel(size=odds.shape))[outside].argsort()[::-1]
        groups = (
            (rng.permutation(picture.tokens[inside])[:_OBJECT_PER_PICTURE], wanted),
            (picture.tokens[outside][order[:_BACKGROUND_PER_PICTURE]], outputs[-1]),
        )
        for group, right in groups:
            tokens.append(group)
            allowed.append(np.tile(right, (len(group), 1)))
            chances.append(np.full(len(group), (len(group) + 2) ** -0.7))
    # A long camera counts for more than a short one, but not in proportion.
    return _Patches(*map(np.concatenate, (tokens, allowed)), np.concatenate(chances) * len(tokens) ** -0.4)


def train_recogniser(
    sequences: list[Prepared], teacher: Recogniser | None, steps: int, rng: Rng
) -> Recogniser:
    parts = [_patches(sequence, teacher, rng) for sequence in sequences if sequence.frames]
    tokens, allowed, chances = (
        np.concatenate(arrays) for arrays in zip(*(vars(p).values() for p in parts), strict=True)
    )
    groups = np.where(allowed.sum(1) == 1, allowed.argmax(1), -1)
    for group in range(-1, _BACKGROUND):
        # Rare classes are drawn more often.
        chances[groups == group] /= chances[groups == group].sum() ** 0.5 or 1
    is_background = groups == _BACKGROUND
    for side, part in (is_background, 1 - _OBJECT_SHARE), (~is_background, _OBJECT_SHARE):
        chances[side] *= part / chances[side].sum()
    batches = rng.choice(len(tokens), (steps, _BATCH), p=chances / chances.sum())
    network = Recogniser()
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.5)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, total_steps=steps, pct_start=0.1)
    for batch in batches:
        logits = network(torch.from_numpy(tokens[batch]).float()).log_softmax(-1)
        loss = -logits.masked_fill(torch.from_numpy(~allowed[batch]), -1e4).logsumexp(-1).mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return network.eval()
