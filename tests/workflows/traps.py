"""A tiny triggered camera, for tests that are about files and events."""

import io
import zlib
from datetime import datetime, timedelta

import numpy as np
from PIL import Image

from sample_data.generate import save_image
from tests.running import rows, rpca

ONLINE = ("--method", "oja", "--rank", 1, "--param", "tolerance=1000", "--jobs", 1)


def pixels(second, mark):
    frame = np.random.default_rng(second).integers(100, 104, (24, 32), np.uint8)
    if mark == "#":
        frame[4:9, second % 25 :][:, :5] = 250
    return frame


def stem(second):
    return f"{datetime(2025, 6, 1) + timedelta(seconds=second):%Y%m%d_%H%M%S}"


class Trap:
    """A triggered camera, with a model of its empty scene."""

    def __init__(self, folder):
        self.cam, self.out, self.keep, self.model = (
            folder / name for name in ("cam", "out", "keep", "m.npz")
        )
        np.save(folder / "quiet.npy", [pixels(second, ".") for second in range(30)])
        rpca("learn", folder / "quiet.npy", *ONLINE, "-o", self.model)

    def burst(self, start, marks, folder=""):
        for second, mark in zip(range(start, 10**6, 7), marks, strict=False):
            save_image(self.cam / folder / f"{stem(second)}.png", pixels(second, mark))

    def line(self, command, *options):
        return command, self.cam, "-m", self.model, "-o", self.out, *options

    def numbers(self):
        return "".join(row["event"] or "." for row in rows(self.out / "frames.csv"))


def retag(path, keyword):
    """Write a keyword as a photo manager does, which leaves the picture's own bytes as they are."""
    content, text = path.read_bytes(), keyword.encode()
    if path.suffix == ".jpg":
        path.write_bytes(content[:2] + b"\xff\xfe" + (len(text) + 2).to_bytes(2) + text + content[2:])
    elif path.suffix == ".png":
        chunk = b"tEXtKeywords\0" + text
        chunk = (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4)
        path.write_bytes(content[:33] + chunk + content[33:])
    else:
        Image.open(io.BytesIO(content)).save(path, description=keyword)
