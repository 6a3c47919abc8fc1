"""A result folder's models by camera and shape, and the frames that each one judges."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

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
    """Frames that one model judges. If the model was learnt for them, `file` is where it is to be stored.

    Without a model they are unreadable, or are skipped for the reason `why`.
    """

    camera: str
    refs: list[FrameRef]
    reader: Reader
    model: Model | None = None
    file: str = ""
    why: str = ""


class ModelTable:
    """The models of a run, by their files in the result folder. The main one is always under model.npz.

    `update` keeps the main model at a path of the user's, `kept_at`, and goes on with the last run's other
    models. Without that, the table starts empty. `camera` is the main model's, or None if it has seen none.
    `changed` has the models that the next commit stores.
    """

    def __init__(self, results: Results, main: Model | None = None, kept_at: KeptModel | None = None) -> None:
        self._folder, self._catalogue, self._kept_at = results.folder, results.catalogue, kept_at
        if main and kept_at:
            main = unknown_views.completed(main, kept_at.path, self._folder, MODEL)
        self._loaded, self.changed = {MODEL: main} if main else {}, dict[str, Model]()
        self._staged = dict[str, Model]()
        self.camera = self._catalogue.notes.model_camera if kept_at else None
        listed = self._catalogue.notes.models if kept_at else []
        self._others = {one["file"]: one for one in listed if (self._folder / one["file"]).exists()}
        self._kept_content = ""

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
                        "shape": list(part.model.shape),
                        "file": part.file,
                    }

    def file_for(self, ref: FrameRef) -> str:
        """The file of a model of this frame's shape, or blank. That of its own camera is preferred."""
        if not ref.origin or not self.main:
            return ""
        shape = ref.origin.layout.shape
        others = [file for file, one in self._others.items() if comparable(tuple(one["shape"]), shape)]
        of_camera = [file for file in others if self._others[file]["camera"] == ref.origin.camera]
        return [*of_camera, *[MODEL] * comparable(self.main.shape, shape), *others, ""][0]

    def stage(self, staged: Path) -> None:
        """Write the changed models aside, before their commit."""
        for file, model in self.changed.items():
            if file == MODEL and self._kept_at:
                encoded = unknown_views.encoded_without(model, self._folder, file)
                self._kept_content = self._kept_at.stage(encoded)
            elif self._staged.get(file) is not model:
                disk.write_atomically(staged / file, unknown_views.encoded_without(model, self._folder, file))
                self._staged[file] = model

    def enter(self) -> None:
        """Record the models within a commit, once the changed ones are staged."""
        notes = self._catalogue.notes
        entering.put_models(self._catalogue, self._staged, self._others)
        notes.models, notes.model_camera = list(self._others.values()), self.camera
        if self._kept_at and MODEL in self.changed:
            notes.model = self._kept_content
            if self._kept_at.path == (self._folder / MODEL).resolve():
                entering.put_output(self._catalogue, MODEL)

    def place(self) -> None:
        """Put the kept model in place after its commit. The others are published with the masks."""
        if self._kept_at and MODEL in self.changed:
            self._kept_at.place()
        self.changed, self._staged = {}, {}
