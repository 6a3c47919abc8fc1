"""The time that `rpca review` takes for its first page and for each label, on a small card and a large one.

    python -m benchmarks.review_speed [--frames 1000 100000] [--labels 60]

The cards are made up: small frames in bursts of three, of which a tenth have an object, each with a
descriptor to learn from. Both times are taken in Chromium, against the command. The first page runs from the
address to the queue with its pictures, and a label from the key to "Saved". The keys come a second or two
apart, so learning goes on behind them.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np
from playwright.sync_api import sync_playwright

from benchmarks.browser import launch
from benchmarks.markdown import print_table
from benchmarks.rows import enter_still
from rpca_cli.cli import run
from rpca_cli.core.records import Blob, Verdict
from rpca_cli.models.scene.features.descriptor import Places
from rpca_cli.models.scene.features.extraction import TOKEN_WIDTH
from rpca_cli.results.catalogue import Results
from rpca_cli.results.catalogue.derive import derive
from rpca_cli.results.store.contents import content_of_bytes
from rpca_cli.results.sync import labelling
from sample_data.generate import START, Camera, save_shots

_LOADED = """() => document.querySelector("html.ready") &&
    [...document.querySelectorAll(".stage .frame")].every((image) => image.complete)"""
_TIMED_KEY = """() => new Promise((done) => {
    const start = performance.now();
    document.addEventListener("saved", () => done(performance.now() - start), { once: true });
    document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "o", bubbles: true }));
})"""


def made_up_places(rng: np.random.Generator, score: float, count: int = 4) -> Places:
    """Objects look somewhat alike, and unlike the rest."""
    is_object = (np.arange(count) == 0) & (score > 0.5)
    tokens = rng.normal(is_object[:, None] / 2, 1, (count, TOKEN_WIDTH))
    margins = 8 * (score - 0.5) - np.arange(count)
    return Places(tokens, np.full((count, 4), 0.2), margins, margins, is_object)


def make_card(top: Path, count: int) -> Path:
    """Twenty judged frames, and then copies of one of them with made-up judgements."""
    picture = save_shots(Camera(size=(120, 160)).shots(20), top / "card")[0].read_bytes()
    run(["detect-outliers", str(top / "card"), "-o", str(top / "results"), "--method", "pixels", "-q"])
    rng = np.random.default_rng(0)
    with Results.open(top / "results", live=True) as results, (catalogue := results.catalogue).writing():
        pattern = next(results.frames())
        for number in range(count - 20):
            when = START + timedelta(days=1, minutes=10 * (number // 3), seconds=5 * (number % 3))
            name, content = f"{when:%Y-%m-%d_%H-%M-%S}", picture + str(number).encode()
            (top / f"card/{name}.jpg").write_bytes(content)
            score = (rng.random() + (number // 3 % 10 == 0)) / 2
            blobs = (Blob(40, 60, 20, 20, 400, score),) if score > 0.5 else ()
            judgement = {
                "verdict": Verdict.OBJECTS if blobs else Verdict.EMPTY,
                "score": score,
                "blobs": blobs,
                "descriptor": made_up_places(rng, score).to_bytes(),
            }
            row = replace(pattern, frame=f"{name}.jpg", name=name, time=when.isoformat(), **judgement)
            row = replace(row, timestamp=when.timestamp())
            enter_still(catalogue, pattern.root, row, content_of_bytes(content), when.timestamp())
        derive(catalogue)
    labelling.publish(top / "results", print)
    return top / "results"


@contextmanager
def serving(folder: Path) -> Iterator[str]:
    command = [sys.executable, "-m", "rpca_cli", "review", str(folder), "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip() if server.stdout else ""
        finally:
            server.terminate()


def measure(browser: Any, folder: Path, labels: int) -> list[float]:
    """Milliseconds: the median start and first page of three, and the median and the slowest label."""
    starts, pages, keys = [], [], []
    for turn in range(3):
        began = time.perf_counter()
        with serving(folder) as address, browser.new_context() as context:
            starts.append(1000 * (time.perf_counter() - began))
            page, began = context.new_page(), time.perf_counter()
            page.goto(address)
            page.wait_for_function(_LOADED)
            pages.append(1000 * (time.perf_counter() - began))
            page.click("#start")
            for number in range(labels if turn == 2 else 0):
                page.wait_for_timeout(700 + 800 * (number % 2))
                page.wait_for_function(_LOADED)
                keys.append(page.evaluate(_TIMED_KEY))
    return [*map(np.median, (starts, pages, keys)), max(keys)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--frames", type=int, nargs=2, default=[1000, 100_000])
    parser.add_argument("--labels", type=int, default=60)
    options, times = parser.parse_args(), []
    with sync_playwright() as playwright:
        browser = launch(playwright)
        for count in options.frames:
            with tempfile.TemporaryDirectory() as top:
                times.append(measure(browser, make_card(Path(top), count), options.labels))
    rows = [
        [f"{count:,}", *(f"{ms:.0f} ms" for ms in row)]
        for count, row in zip(options.frames, times, strict=True)
    ]
    ratios = ["ratio", *(f"{ratio:.2f}" for ratio in np.divide(times[1], times[0]))]
    print_table(["frames", "start", "first page", "label, median", "label, slowest"], [*rows, ratios])


if __name__ == "__main__":
    main()
