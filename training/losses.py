"""The losses, for labels from exact masks down to "somewhere in this frame"."""

import cv2
import numpy as np
import torch
from torch.nn.functional import avg_pool2d, max_pool2d, softplus

from benchmarks.labelled import is_background, is_object
from rpca_cli.models.scene.detection.head import CELL, CLASSES
from training.prepared import BODY, PARTING, Example
from training.sources import ANYWHERE, FIRST_OBJECT, IN_BOX, SCENERY


def outline_loss(logits: torch.Tensor, labels: np.ndarray) -> torch.Tensor:
    """Cross-entropy and soft Dice where pixels are labelled. Both arguments are (N, height, width).

    Boxes are loose. In the middle of one, each row and column must hold some of the object
    (BoxInst: Tian, Shen, Wang and Chen, 2021).
    """
    inside, outside = (torch.from_numpy(kind(labels)).float() for kind in (is_object, is_background))
    inside_weights, loss = inside.clone(), logits.new_zeros(())
    for index, own in enumerate(labels):
        for x, y, width, height, _ in _parts(own == IN_BOX):
            box = logits[
                index, y + height // 7 : y + height - height // 7, x + width // 7 : x + width - width // 7
            ]
            loss = loss + 0.08 * (softplus(-box.amax(0)).mean() + softplus(-box.amax(1)).mean()) / len(labels)
            inside_weights[
                index, y + height // 3 : y + height - height // 3, x + width // 3 : x + width - width // 3
            ] = 0.4
    loss = loss + 4 * (inside_weights * softplus(-logits) + outside * softplus(logits)).mean()
    chance = logits.sigmoid()
    hits, false, whole = (
        (a * b).sum((1, 2)) for a, b in ((chance, inside), (chance, outside), (inside, inside))
    )
    return loss + 0.6 * ((1 - 2 * hits / (hits + false + whole + 1)) * (whole > 0)).mean()


def presence_loss(logits: torch.Tensor, labels: np.ndarray) -> torch.Tensor:
    """Cross-entropy of each cell, of each object's best cell, and of each frame's worst false alarm.

    logits: (N, rows, columns). labels: (N, height, width), whose sides are multiples of those.
    """
    cell = labels.shape[1] // logits.shape[1]

    def cells(flags: np.ndarray) -> torch.Tensor:
        return _shares(flags, cell)

    objects = is_object(labels) | (labels == IN_BOX)
    filled, clear = cells(objects) - 0.6 * cells(labels == IN_BOX), cells(is_background(labels)) == 1
    loss = 3 * ((1.5 * filled).clamp(max=1) * softplus(-logits) + clear * softplus(logits)).mean()
    reach = max(8 // cell, 1)
    far = clear & (max_pool2d((filled > 0).float()[:, None], 2 * reach + 1, 1, reach)[:, 0] == 0)
    loss = loss + 0.35 * softplus(logits.masked_fill(~far, -30).amax((1, 2))).mean()
    for index, own in enumerate(labels):
        parts = _parts(cv2.dilate((objects[index] | (own == ANYWHERE)).view(np.uint8), np.ones((5, 5))))
        for x, y, width, height, area in parts:
            box = logits[index, y // cell : -(-(y + height) // cell), x // cell : -(-(x + width) // cell)]
            loss = loss + 0.35 * (area > 45) * softplus(-box.amax()) / len(labels) / len(parts)
    return loss


def head_loss(
    outputs: list[torch.Tensor], labels: np.ndarray, examples: list[Example], has_tokens: torch.Tensor
) -> torch.Tensor:
    """`outputs` are the head's. labels: (N, height, width), in the place of the examples' own."""
    shape, presence, classes, recognised = outputs
    loss = 1.5 * outline_loss(shape[:, 0], labels) + presence_loss(presence[:, 0], labels)

    body, is_scored = np.stack([one.body for one in examples]), is_object(labels) | is_background(labels)
    weights = is_scored * np.where(body == PARTING, np.float32(8), np.float32(1))
    loss += (
        5
        * (
            torch.from_numpy(weights)
            * softplus(torch.where(torch.from_numpy(body == BODY), -1, 1) * shape[:, 1])
        ).mean()
    )

    numbers = np.where(is_object(labels), (labels - FIRST_OBJECT) // 10, 255)
    covers = torch.stack([_shares(numbers == number, CELL) for number in range(len(CLASSES) + 1)], 1)
    wanted, outlined = covers[:, :-1].clone(), avg_pool2d((shape[:, :1] > 0).float(), CELL)[:, 0]
    for row, (one, own) in enumerate(zip(examples, labels, strict=True)):
        if one.object_class and (unplaced := (own == ANYWHERE) | (own == IN_BOX)).any():
            wanted[row, CLASSES.index(one.object_class)] += outlined[row] * _shares(unplaced[None], CELL)[0]
    errors = -(wanted * classes.log_softmax(1)).sum((1, 2, 3)) / (wanted.sum((1, 2, 3)) + 1)
    loss += 0.4 * (errors * has_tokens).mean()

    visitors = (covers[:, :3].sum(1) > 0.4) & has_tokens[:, None, None]
    clear = (_shares(is_background(labels) & (labels != SCENERY), CELL) == 1) & has_tokens[:, None, None]
    missed, false = softplus(-recognised[:, 0]) * visitors, softplus(recognised[:, 0]) * clear
    hardest = false.flatten(1).topk(16).values.mean()
    return loss + 0.3 * (
        0.5 * (missed.sum((1, 2)) / (visitors.sum((1, 2)) + 2)).mean() + hardest + false.mean()
    )


def _shares(flags: np.ndarray, cell: int) -> torch.Tensor:
    """The share of each cell that is flagged. flags: (N, height, width)."""
    tall = flags.reshape(-1, flags.shape[2]).astype(np.float32)
    shares = cv2.resize(tall, (tall.shape[1] // cell, len(tall) // cell), interpolation=cv2.INTER_AREA)
    return torch.from_numpy(shares.round(4).reshape(len(flags), -1, shares.shape[1]))


def _parts(flags: np.ndarray) -> list[list[int]]:
    """The box and area of each connected part."""
    return cv2.connectedComponentsWithStats(flags.view(np.uint8))[2][1:].tolist() if flags.any() else []
