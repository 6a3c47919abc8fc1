"""The manifest's cameras, each read as frames with one label image for every frame that has any label."""

import csv
import tomllib
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from benchmarks.labelled import UNSCORED, Labelled, evenly
from rpca_cli.core.records import ObjectClass
from rpca_cli.frames import natural_key, read_image

MANIFEST = Path(__file__).with_name("manifest.toml")
SCENERY = 40
"""Background, though it looks like an object: it is always there."""
# Beside CDnet's labels, two that are weaker. All lie in the range that is not scored.
IN_BOX = 180
"""Inside a loose box around an object."""
ANYWHERE = 190
"""The frame holds an object, at an unknown place."""
FIRST_OBJECT = 201
"""The first of the labels that tell objects apart: ten for each class, then ten for an unknown class."""


def object_label(object_class: str, number: int) -> int:
    return FIRST_OBJECT + 10 * [*ObjectClass, ""].index(object_class) + number % 10


@dataclass(frozen=True)
class Source:
    """One camera. `share` is its share of the training examples, and `recipes` are its variations.

    `stages` is its share of the staged sequences. `classes` gives the class of each kind in its labels.csv,
    and under its folder's name or `*`, that of the objects which have no other. The teachers outline it if
    it `is_outlined`. If it `is_loose`, each of its pictures is from another camera.
    """

    name: str
    folder: Path
    split: str
    share: float
    recipes: tuple[str, ...]
    stages: float = 0
    classes: Mapping[str, str] = field(default_factory=dict)
    is_outlined: bool = False
    is_loose: bool = False

    @property
    def paths(self) -> list[Path]:
        folder = self.folder / "frames" if (self.folder / "frames").is_dir() else self.folder
        return sorted(folder.iterdir(), key=lambda path: (_taken(path) or 0, natural_key(path.name)))

    @property
    def is_video(self) -> bool:
        """Whether it has masks for some frames, and no labels."""
        return (self.folder / "truth").exists() and not (self.folder / "labels.csv").exists()

    def classes_of(self, kind: str) -> set[str]:
        """Those of a frame of that kind, which may join several by semicolons; empty if any is unknown."""
        usual = self.classes.get(self.folder.name, self.classes.get("*", ""))
        classes = {self.classes.get(one, usual) for one in kind.split(";")}
        return set() if "" in classes else classes

    def class_of(self, kind: str) -> str:
        classes = self.classes_of(kind)
        return classes.pop() if len(classes) == 1 else ""

    def outline_path(self, work: Path, frame: Path) -> Path:
        """Where `training.outlines` puts a frame's label image."""
        return work / "outlines" / self.name / f"{frame.stem}.png"

    def table(self, name: str) -> list[dict[str, str]]:
        if not (self.folder / name).exists():
            return []
        with (self.folder / name).open(newline="", encoding="utf-8-sig") as file:
            return list(csv.DictReader(file))

    def boxes(self) -> dict[str, list[list[int]]]:
        """Each frame's boxes, as x, y, width and height."""
        found = defaultdict(list)
        for row in self.table("boxes.csv"):
            found[row["frame"]].append([round(float(row[key])) for key in ("x", "y", "width", "height")])
        return found

    def load(
        self, most_labelled: int = 400, most_others: int = 400, reach: int = 0, work: Path | None = None
    ) -> Labelled:
        """With `reach`, each labelled frame brings along the frames that far before and after it.

        With `work`, the teachers' outlines in that folder come before boxes and labels of whole frames.
        """
        paths, boxes = self.paths, self.boxes()
        masks = {path.stem: path for path in (self.folder / "truth").glob("*")}
        masks |= {
            path.stem: one for path in paths if work and (one := self.outline_path(work, path)).exists()
        }
        words = {row["frame"]: row["label"] for row in self.table("labels.csv") if row["label"] != "unsure"}
        if "vacant" in self.recipes:
            words = {path.name: "empty" for path in paths}
        kinds = {row["frame"]: row.get("kind", "") for row in self.table("labels.csv")}
        labelled = [at for at, path in enumerate(paths) if path.stem in masks or path.name in words]
        labelled = evenly(labelled, most_labelled) if labelled else []
        near = {at + step for at in labelled for step in (-reach, 0, reach)} & set(range(len(paths)))
        places = sorted({*near, *evenly(range(len(paths)), most_others)})
        frames = [read_image(paths[place]) for place in places]
        frames = [np.dstack([frame] * 3) if frame.ndim == 2 else frame for frame in frames]

        def label(path: Path) -> np.ndarray:
            if path.stem in masks:
                return np.atleast_3d(read_image(masks[path.stem]))[..., 0].copy()
            unplaced = words[path.name] == "occupied" and path.name not in boxes
            size = frames[places.index(paths.index(path))].shape[:2]
            return _with_boxes(np.full(size, ANYWHERE * unplaced, np.uint8), boxes[path.name])

        truth = {places.index(at): label(paths[at]) for at in labelled}
        classes = {places.index(at): self.class_of(kinds.get(paths[at].name, "")) for at in labelled}
        times = [_taken(paths[place]) for place in places]
        return Labelled(self.name, frames, truth, classes, times if all(times) else None)


def _taken(path: Path) -> float | None:
    with Image.open(path) as image:
        text = image.getexif().get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.DateTimeOriginal)
    return text and datetime.strptime(text, "%Y:%m:%d %H:%M:%S").replace(tzinfo=UTC).timestamp()


def _with_boxes(labels: np.ndarray, boxes: list[list[int]]) -> np.ndarray:
    for margin, value in (0.1, UNSCORED), (0, IN_BOX):
        for x, y, width, height in boxes:
            across, down = round(margin * (width + 30)), round(margin * (height + 30))
            labels[max(y - down, 0) : y + height + down, max(x - across, 0) : x + width + across] = value
    return labels


def read_manifest(data: Path, manifest: Path = MANIFEST) -> list[Source]:
    """A group's share is divided among its training cameras by the root of their numbers of frames."""
    sources = []
    for group in tomllib.loads(manifest.read_text("utf-8"))["cameras"]:
        folders = sorted(folder for pattern in group["folders"] for folder in data.glob(pattern))
        if not folders:
            raise SystemExit(f"{data} holds none of {group['folders']}, which {manifest} names")
        splits = {name: split for split in ("validation", "test") for name in group.get(split, ())}
        roots = {f: sum(1 for _ in f.glob("frames/*")) ** 0.5 * (f.name not in splits) for f in folders}
        for folder, root in roots.items():
            share = group["share"] * root / (sum(roots.values()) or 1)
            name, split = folder.relative_to(data).as_posix(), splits.get(folder.name, "train")
            stages = group.get("stages", 0) / len(folders) * (folder.name not in group.get("unstaged", ()))
            recipes, classes = tuple(group["recipes"]), group.get("classes", {})
            flags = group.get("outlined", False), group.get("loose", False)
            sources.append(Source(name, folder, split, share, recipes, stages, classes, *flags))
    return sources


def cutout_paths(data: Path, manifest: Path = MANIFEST) -> dict[str, list[list[Path]]]:
    """The pictures to paste, by class and folder."""
    table = tomllib.loads(manifest.read_text("utf-8"))["cutouts"]
    return {
        name: [
            sorted(folder.glob("*.png")) for pattern in table[name] for folder in sorted(data.glob(pattern))
        ]
        for name in ObjectClass
        if name in table
    }
