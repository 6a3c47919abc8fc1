"""Have public models outline the real frames, and keep what agrees with each frame's label and boxes.

The results are model-labelled. They go to WORK/outlines, with a sheet for each camera to look at.
"""

import gzip
import pickle
from pathlib import Path

import cv2
import numpy as np
import torch

from benchmarks.labelled import UNSCORED, evenly, is_object
from benchmarks.sheets import save_sheet
from rpca_cli.core.records import ObjectClass
from rpca_cli.frames import read_image
from training.options import parser_for
from training.sources import FIRST_OBJECT, IN_BOX, Source, object_label, read_manifest
from training.teachers import Answer, answers_for, overlap

_LEAST_QUALITY, _LEAST_FIRMNESS = 0.87, 0.6


def _is_sure(answer: Answer, is_occupied: bool) -> bool:
    """Where the frame's label says that something is there, less will do."""
    words, coco = answer.by_words, answer.by_coco
    if is_occupied:
        return (
            answer.is_given or words > 0.25 or (words > 0.05 and coco > 0.6) or (words > 0.02 and coco > 0.97)
        )
    return words > 0.35 or (words > 0.1 and coco > 0.8)


def labels_from(answers: list[Answer], classes: set[str], is_occupied: bool) -> np.ndarray | None:
    """A frame's label image, or None if the teachers are no help. Its label names the `classes`."""
    sure = [one for one in answers if _is_sure(one, is_occupied)]
    firm = [one for one in sure if one.quality > _LEAST_QUALITY and one.firmness > _LEAST_FIRMNESS]
    # A teacher that sees nothing may call the whole picture an animal.
    firm = [one for one in firm if one.mask.mean() < 0.8 or classes != {ObjectClass.ANIMAL}]
    if not firm:
        return None
    # The teachers take a tractor's wheel for an animal. Then the label names it, and the rest is unknown.
    is_mistaken = (
        len(classes) == 1 and ObjectClass.ANIMAL not in classes and firm[0].object_class not in classes
    )
    is_partial = is_mistaken or (classes == {ObjectClass.VEHICLE} and firm[0].by_coco < 0.8)
    labels = np.full(firm[0].mask.shape, UNSCORED * is_partial, np.uint8)
    for one in answers:
        left, top, right, bottom = map(round, one.box)
        if all(one is not other and overlap(one.box, other.box) < 0.7 for other in firm):
            is_there = one.is_given and any(one is other for other in sure)
            labels[top:bottom, left:right] = IN_BOX if is_there else UNSCORED
    kept: list[tuple[Answer, int]] = []
    for one in sorted(firm, key=lambda one: -one.mask.sum()):
        # A driver is part of the vehicle, and a second outline of one animal is no second animal.
        whole = next((pair for pair in kept if overlap(one.box, pair[0].box, of_smaller=True) > 0.85), None)
        is_part = whole and (one.object_class == ObjectClass.PERSON or whole[0].mask[one.mask].mean() > 0.5)
        number = whole[1] if whole and is_part else len(kept)
        is_aboard = (
            one.object_class == ObjectClass.PERSON
            and ObjectClass.VEHICLE in classes
            and (whole or one.by_words > 0.1)
        )
        name = min(classes) if len(classes) == 1 and not is_aboard else one.object_class
        if len(classes) == 1 and one.object_class != name and one.by_coco > 0.95 and one.by_words > 0.2:
            name = ""
        labels[_tidied(one.mask)] = object_label(name, number)
        kept.append((one, number))
    return labels


def _tidied(mask: np.ndarray) -> np.ndarray:
    """Without specks and pinholes."""
    for value in True, False:
        _, parts, stats, _ = cv2.connectedComponentsWithStats((mask == value).view(np.uint8))
        mask = mask ^ ((stats[:, cv2.CC_STAT_AREA] < 0.02 * mask.sum())[parts] & (parts > 0))
    return mask


def outline(source: Source, work: Path) -> list[tuple[str, np.ndarray]]:
    """Write the label images of one camera. Returns its outlined frames, as pictures for a sheet."""
    rows, boxes, pictures = {row["frame"]: row for row in source.table("labels.csv")}, source.boxes(), []
    # Without labels, little is kept of each frame, and the frames of a burst are much alike.
    for path in sorted(source.paths)[:: 1 if rows else 2]:
        row = rows.get(path.name, {})
        if rows and row.get("label") != "occupied":
            continue
        picture = read_image(path)
        picture = np.dstack([picture] * 3) if picture.ndim == 2 else picture
        cached = work / "answers" / source.name / f"{path.name}.gz"
        if not cached.exists():
            cached.parent.mkdir(parents=True, exist_ok=True)
            given = [(x, y, x + width, y + height) for x, y, width, height in boxes[path.name]]
            cached.write_bytes(gzip.compress(pickle.dumps(answers_for(picture, given)), 1))
        answers, classes = (
            pickle.loads(gzip.decompress(cached.read_bytes())),
            source.classes_of(row.get("kind", "")),
        )
        labels, target = labels_from(answers, classes, bool(rows)), source.outline_path(work, path)
        target.unlink(missing_ok=True)
        if labels is not None:
            target.parent.mkdir(parents=True, exist_ok=True)
            cv2.imwrite(str(target), labels)
            pictures.append((path.stem[-24:], _drawn(picture, labels)))
    return pictures


def _drawn(picture: np.ndarray, labels: np.ndarray) -> np.ndarray:
    shown = np.where((labels == UNSCORED)[..., None], picture // 2 + np.uint8([0, 0, 80]), picture)
    for value in np.unique(labels[is_object(labels)]):
        outlines = cv2.findContours((labels == value).view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[
            0
        ]
        colour = [(0, 255, 0), (255, 0, 0), (0, 200, 255), (255, 255, 0), (255, 255, 255)][
            (value - FIRST_OBJECT) // 10
        ]
        cv2.drawContours(shown, outlines, -1, colour, 2)
    return shown


def main() -> None:
    options = parser_for(__doc__, has_output=False).parse_args()
    torch.set_num_threads(1)
    for source in read_manifest(options.data, options.manifest):
        if source.is_outlined and (pictures := outline(source, options.work)):
            chosen = [pictures[place] for place in evenly(range(len(pictures)), 48)]
            sheet = options.work / "outlines" / f"{source.name.replace('/', '-')}.png"
            save_sheet([chosen[start : start + 8] for start in range(0, len(chosen), 8)], sheet)
            print(f"{source.name}: {len(pictures)} frames outlined", flush=True)


if __name__ == "__main__":
    main()
