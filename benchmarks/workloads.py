"""The folders of frames that the speed benchmark runs on, each made when it is first needed."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from pathlib import Path

from PIL import Image

from benchmarks.processes import measure, rpca
from rpca_cli.frames import InputOptions, list_files, natural_key
from sample_data.generate import START, Camera, save_shots


@dataclass
class Workloads:
    """All are made from the stills in `given`, or from generated video. None has more than `most` frames."""

    scratch: Path
    given: Path | None
    most: int

    @cached_property
    def paths(self) -> list[Path]:
        if self.given:
            files = sorted(
                (file.path for file in list_files([self.given], InputOptions(), ())), key=natural_key
            )
            return [Path(file).resolve() for file in files[: self.most]]
        shots = (Camera().shot(START + timedelta(seconds=second)) for second in range(self.most))
        return save_shots(shots, self.scratch / "generated")

    @cached_property
    def video(self) -> Path:
        return self.linked("video", self.paths)

    @cached_property
    def model(self) -> Path:
        measure(rpca("learn", self.video, "-o", self.scratch / "model.npz"))
        return self.scratch / "model.npz"

    @cached_property
    def paper_sized(self) -> Path:
        """The size at which Skočaj, Leonardis and Bischof timed Algorithm 5."""
        return self.converted("paper-sized", 506, (160, 120), "L", ".png")

    def converted(self, name: str, count: int, size: tuple[int, int], mode: str, suffix: str) -> Path:
        """Up to `count` frames from all along the sequence, at a width and height."""
        folder = self._folder(name)
        for number, path in enumerate(self.paths[:: max(1, len(self.paths) // count)][:count]):
            with Image.open(path) as image:
                image.convert(mode).resize(size).save(folder / f"{number:06d}{suffix}", quality=90)
        return folder

    def linked(self, name: str, paths: Iterable[Path], first: int = 0) -> Path:
        folder = self._folder(name)
        for number, path in enumerate(paths, first):
            (folder / f"{number:06d}{path.suffix}").symlink_to(path)
        return folder

    def _folder(self, name: str) -> Path:
        (self.scratch / name).mkdir(exist_ok=True)
        return self.scratch / name
