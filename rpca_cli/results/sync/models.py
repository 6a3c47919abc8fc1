"""A result folder's models by camera and shape, and the frames that each one judges."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rpca_cli.core import disk
from rpca_cli.core.maps import comparable
from rpca_cli.frames import FrameRef, Reader
from rpca_cli.models import Model
from rpca_cli.results.catalogue import Results, entering
from rpca_cli.results.store.documents import MODEL
from rpca_cli.results.store.model_file import encode_model, load_model


@dataclass
class Part:
    """Frames that one model judges. `file` is that model's place in the table, unless it is only borrowed.

    Without a model they are unreadable, or are skipped for the reason `why`.
    """

    camera: str
    refs: list[FrameRef]
    reader: Reader
    model: Model | None = None
    file: str = ""
    why: str = ""


class ModelTable:
    """Models by their files in the result folder. The main one is under model.npz, wherever it is kept.

    `camera` is the main one's, and None until a model that was given has seen one.
    `changed` has the models that the next commit stores. Unless it `goes_on`, the table starts empty.
    """

    def __init__(self, results: Results, main: Model | None = None, goes_on: bool = False) -> None:
        self._folder, self._catalogue = results.folder, results.catalogue
        self._loaded, self.changed = {MODEL: main} if main else {}, dict[str, Model]()
        self.camera: str | None = self._catalogue.note("model_camera") if goes_on else None
        listed = self._catalogue.note("models", []) if goes_on else []
        self._others: dict[str, Any] = {
            one["file"]: one for one in listed if (self._folder / one["file"]).exists()
        }

    @property
    def main(self) -> Model | None:
        return self._loaded.get(MODEL)

    def __getitem__(self, file: str) -> Model:
        if file not in self._loaded:
            self._loaded[file] = load_model(self._folder / file)
        return self._loaded[file]

    def __setitem__(self, file: str, model: Model) -> None:
        self._loaded[file] = self.changed[file] = model

    def adopt(self, parts: Iterable[Part]) -> None:
        """Keep the models that were learnt for these."""
        for part in parts:
            if part.file and part.model:
                self[part.file] = part.model
                if part.file != MODEL:
                    self._others[part.file] = {
                        "camera": part.camera,
                        "shape": part.model.shape,
                        "file": part.file,
                    }

    def file_for(self, ref: FrameRef) -> str:
        """That of its camera's model for its shape, or else of any for that shape; blank if there is none."""
        if not ref.origin or not self.main:
            return ""
        shape = ref.origin.layout.shape
        others = [file for file, one in self._others.items() if comparable(tuple(one["shape"]), shape)]
        of_camera = [file for file in others if self._others[file]["camera"] == ref.origin.camera]
        return [*of_camera, *[MODEL] * comparable(self.main.shape, shape), *others, ""][0]

    def stage(self, staged: Path) -> None:
        for file, model in self.changed.items():
            disk.write_atomically(staged / file, encode_model(model))

    def enter(self) -> None:
        """Within a commit, once the changed ones are staged."""
        entering.put_models(self._catalogue, self.changed, self._others)
        self._catalogue.set_note("models", list(self._others.values()))
        self._catalogue.set_note("model_camera", self.camera)
        self.changed = {}
