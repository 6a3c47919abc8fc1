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
from rpca_cli.results.store.model_file import load_model
from rpca_cli.results.sync import unknown_views
from rpca_cli.results.sync.kept_model import KeptModel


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

    If it is `kept_at` a path of the user's, the table goes on from the last run's. Otherwise it starts empty.
    `camera` is the main one's, and None until a model that was given has seen one.
    `changed` has the models that the next commit stores.
    """

    def __init__(self, results: Results, main: Model | None = None, kept_at: KeptModel | None = None) -> None:
        self._folder, self._catalogue, self._kept_at = results.folder, results.catalogue, kept_at
        if main and kept_at:
            main = unknown_views.completed(main, kept_at.path, self._folder, MODEL)
        self._loaded, self.changed = {MODEL: main} if main else {}, dict[str, Model]()
        self._staged = dict[str, Model]()
        self.camera: str | None = self._catalogue.note("model_camera") if kept_at else None
        listed = self._catalogue.note("models", []) if kept_at else []
        self._others: dict[str, Any] = {
            one["file"]: one for one in listed if (self._folder / one["file"]).exists()
        }

    @property
    def main(self) -> Model | None:
        return self._loaded.get(MODEL)

    @property
    def kept_file(self) -> str:
        """The file of the model that is not stored in the result folder, if any."""
        return MODEL if self._kept_at else ""

    def camera_of(self, file: str) -> str | None:
        return self.camera if file == MODEL else self._others[file]["camera"]

    def __getitem__(self, file: str) -> Model:
        if file not in self._loaded:
            path = self._folder / file
            self._loaded[file] = unknown_views.completed(load_model(path), path, self._folder, file)
        return self._loaded[file]

    def __setitem__(self, file: str, model: Model) -> None:
        self._loaded[file] = self.changed[file] = model

    def adopt(self, parts: Iterable[Part]) -> None:
        """Keep the models that were learnt for these. The first is the main one, if there is none yet."""
        for part in parts:
            if part.model:
                self._loaded.setdefault(MODEL, part.model)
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

    def stage(self, staged: Path) -> dict[str, str]:
        """Write the changed models aside. Returns the notes that their commit needs."""
        notes = {}
        for file, model in self.changed.items():
            if file == MODEL and self._kept_at:
                notes["model"] = self._kept_at.stage(unknown_views.encoded_without(model, self._folder, file))
            elif self._staged.get(file) is not model:
                disk.write_atomically(staged / file, unknown_views.encoded_without(model, self._folder, file))
                self._staged[file] = model
        return notes

    def enter(self) -> None:
        """Within a commit, once the changed ones are staged."""
        entering.put_models(self._catalogue, self._staged, self._others)
        self._catalogue.set_note("models", list(self._others.values()))
        self._catalogue.set_note("model_camera", self.camera)

    def place(self) -> None:
        """After that commit. Those in the result folder are put in place with its masks."""
        if self._kept_at and MODEL in self.changed:
            self._kept_at.place()
        self.changed, self._staged = {}, {}
