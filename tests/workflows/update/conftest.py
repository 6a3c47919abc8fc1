import os
import time

import pytest

from sample_data.generate import Camera, save_image
from tests.running import rows, rpca, summary


@pytest.fixture(scope="session")
def pictures():
    return [shot.frame for shot in Camera(size=(30, 40)).shots(70)]


class Site:
    """A camera's folder and the `update` that keeps up with it, with a quick method unless told otherwise."""

    def __init__(self, folder, pictures):
        self.frames, self.model, self.results = folder / "cam", folder / "cam.npz", folder / "results"
        self.frames.mkdir()
        self.pictures, self.sent = pictures, []
        self.learning = ("--method", "oja", "--rank", 2, "--param", "tolerance=1000", "--jobs", 1)

    def put(self, name, pixels, age=0):
        path = self.frames / name
        save_image(path, pixels)
        os.utime(path, (time.time() - age,) * 2)
        return path

    def arrive(self, count, name=None, age=0):
        for _ in range(count):
            number = len(self.sent)
            self.sent.append(name or f"f{number}.png")
            self.put(self.sent[-1], self.pictures[number], age)

    @property
    def command(self):
        return "update", self.frames, "-m", self.model, "-o", self.results, "-q", *self.learning

    def update(self, *options, code=0):
        return rpca(*self.command, *options, code=code)

    def summary(self, *options):
        return summary(*self.command, *options)

    def rows(self):
        return rows(self.results / "frames.csv")

    def assert_each_once(self):
        table = self.rows()
        assert [row["frame"] for row in table] == self.sent
        masks = [path.name for path in (self.results / "masks").iterdir()]
        assert sorted(masks) == sorted(f"{row['name']}.png" for row in table)
        boxes = [row["frame"] for row in table for _ in range(int(row["objects"]))]
        assert [row["frame"] for row in rows(self.results / "objects.csv")] == boxes


@pytest.fixture
def site(tmp_path, pictures):
    return Site(tmp_path, pictures)


@pytest.fixture
def running(site):
    """A site that has its model."""
    site.arrive(20)
    site.update()
    return site
