"""The keys and clicks with which a user gives every event of a camera its true kinds and counts.

    python -m benchmarks.review_keys CAMERA [--names A,B,...] [--call A=B,...] [--results DIR]

CAMERA has frames/ and a labels.csv with each frame's `kind`; several are joined by `;`. A kind's count is the
number of objects that outlines.json gives its frame, and 1 where there is no such entry. The user works the
Kinds view in Chromium against the real server, and makes no mistake. They correct only the crops that are on
the screen, scroll with a key, and let the labels teach before turning a page. Each typed letter counts. At
the end, the stored labels are compared with the truth.
"""

import argparse
import json
import shutil
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import groupby
from pathlib import Path
from typing import Any

from playwright.sync_api import sync_playwright

from benchmarks.browser import launch
from benchmarks.markdown import print_table
from benchmarks.review_speed import serving
from rpca_cli.cli import run
from rpca_cli.outputs.report.proposals import names_given
from rpca_cli.results.catalogue import Results, review_queries
from rpca_cli.results.catalogue.label_rows import NOT_ANIMALS
from training.sources import Source

Truth = Mapping[str, Mapping[str, int]]
"""By a frame's name, its kinds and their counts."""

_BOARD = '(await import(document.querySelector("script[src]").src.replace("main", "confirm"))).board'
_ITEMS = f"""async () => {{
    const board = {_BOARD}, pause = () => new Promise((wake) => setTimeout(wake, 20));
    const isLoading = () => [...board.tiles.querySelectorAll(".frame")].some((one) => !one.complete);
    while (board.isTurning || isLoading()) await pause();
    return board.items.map(({{ frames, proposal }}) => [frames.map(({{ frame }}) => frame), proposal]);
}}"""
_SEEN = """async () => {
    for (const _ of [1, 2, 3]) await new Promise(requestAnimationFrame);
    const crops = [...document.querySelectorAll(".crop")];
    return crops.flatMap((crop, place) => crop.matches(".seen") ? place : []);
}"""
_TAUGHT = """async () => {
    const isBusy = async () => document.querySelector(".statusbar .saved").textContent === "Saving…" ||
        (await (await fetch("state")).json()).isLearning;
    while (await isBusy()) await new Promise((wake) => setTimeout(wake, 50));
}"""


def event_truth(frames: list[str], truth: Truth) -> dict[str, int]:
    most = Counter[str]()
    for frame in frames:
        most |= Counter(truth.get(frame, {}))
    return dict(most)


class User:
    """`acts` counts the keys and clicks by their purpose."""

    def __init__(self, page: Any, truth: Truth) -> None:
        self._page, self._truth, self.acts = page, truth, Counter[str]()

    def finish(self) -> None:
        self._click("nav a[href='#kinds']", "turning pages")
        self._page.wait_for_selector("html.ready #kinds")
        while items := self._page.evaluate(_ITEMS):
            left = {place: event_truth(frames, self._truth) for place, (frames, _) in enumerate(items)}
            while left:
                wanted = {place: left.pop(place) for place in self._page.evaluate(_SEEN) if place in left}
                self._name(wanted)
                self._count(wanted)
                # A click near the screen's edge may have brought the last row into sight.
                if left.keys().isdisjoint(self._page.evaluate(_SEEN)):
                    self._page.evaluate(_TAUGHT)
                    self._press("a", "turning pages")

    def _name(self, wanted: Mapping[int, Mapping[str, int]]) -> None:
        """A crop without any right kind gets one in their place. Then the kinds that it lacks are added."""
        replaced, added, items = defaultdict(list), defaultdict(list), self._page.evaluate(_ITEMS)
        for place, true in wanted.items():
            kinds = [kind for kind, _ in items[place][1]]
            if true.keys().isdisjoint(kinds):
                replaced[(kinds := [*true, ""][:1])[0]].append(place)
            for kind in set(true) - set(kinds):
                added[kind].append(place)
        for kind, places in replaced.items():
            self._mark(places)
            self._give(kind)
        for kind, places in added.items():
            self._add(kind, places)

    def _add(self, kind: str, places: list[int]) -> None:
        if kind in NOT_ANIMALS:
            for crop in (f"#kinds .crop >> nth={place}" for place in places):
                self._page.hover(crop)
                self._click(f"{crop} >> .add [value={kind}]", "naming")
        else:
            self._mark(places)
            self._press("s", "naming")
            self._give(kind)

    def _mark(self, places: list[int]) -> None:
        for _, numbered in groupby(enumerate(places), lambda pair: pair[1] - pair[0]):
            first, *others = (f"#kinds .picture >> nth={place}" for _, place in numbered)
            self._click(first, "marking")
            if others:
                self._click(others[-1], "marking", "Shift")

    def _give(self, kind: str) -> None:
        choices = self._page.locator("#kinds .choices bdi").all_inner_texts()
        if not kind:
            self._press("u", "naming")
        elif kind in choices:
            self._click(f"#kinds .choices button >> nth={choices.index(kind)}", "naming")
        else:
            self.acts["typing"] += len(kind) + 2
            self._page.keyboard.press("k")
            self._page.keyboard.type(kind)
            self._page.keyboard.press("Enter")
            self._page.wait_for_selector(
                f"#kinds .choices bdi:text-is({json.dumps(kind, ensure_ascii=False)})"
            )

    def _count(self, wanted: Mapping[int, Mapping[str, int]]) -> None:
        items = self._page.evaluate(_ITEMS)
        for place, true in wanted.items():
            # From the last row up, since a wrong kind's row goes when it is counted down to 0.
            for row, (kind, count) in reversed(list(enumerate(items[place][1] if true else ()))):
                for _ in range(abs(missing := true.get(kind, 0) - count)):
                    button = ".more" if missing > 0 else ".fewer"
                    self._click(f"#kinds .crop >> nth={place} >> {button} >> nth={row}", "counting")

    def _click(self, selector: str, purpose: str, *keys: str) -> None:
        """A key that is held with a click counts too."""
        self.acts[purpose] += 1 + len(keys)
        self._page.locator(selector).click(modifiers=keys)

    def _press(self, key: str, purpose: str) -> None:
        self.acts[purpose] += 1
        self._page.keyboard.press(key)


def wrong_events(folder: Path, truth: Truth) -> list[str]:
    """A line for each event whose stored kinds and counts are not the true ones."""
    with Results.open(folder) as results:
        labels, frames = review_queries.every_label_by_event(results.catalogue), defaultdict(list)
        for frame in review_queries.every_frame(results.catalogue):
            frames[frame.event].append(frame.frame)
    events = ((frames[id], names_given(labels.get(id, ()))) for id in frames if id)
    return [f"{names}: {given}" for names, given in events if given != event_truth(names, truth)]


def truth_of(camera: Path, words: Mapping[str, str]) -> Truth:
    path = camera / "outlines.json"
    outlines, truth = json.loads(path.read_text("utf-8")) if path.exists() else {}, {}
    for row in Source("", camera, "", 0, ()).table("labels.csv"):
        objects = Counter(one["class"] for one in outlines.get(row["frame"], ()))
        kinds = (words.get(kind, kind) for kind in row["kind"].split(";") if kind)
        truth[row["frame"]] = {
            kind: objects[kind if kind in NOT_ANIMALS else "animal"] or 1 for kind in kinds
        }
    return truth


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("camera", type=Path)
    parser.add_argument("--names", help="as for `categorise`; without it, the user types each kind once")
    parser.add_argument("--call", default="", help="the user's words for the table's, as in humain=person")
    parser.add_argument("--results", type=Path, help="a result folder of the camera, to spare judging it")
    options = parser.parse_args()
    truth = truth_of(options.camera, dict(pair.split("=") for pair in options.call.split(",") if pair))
    with tempfile.TemporaryDirectory() as top, sync_playwright() as playwright:
        folder = Path(top, "results")
        if options.results:
            shutil.copytree(options.results, folder)
        elif code := run(["detect-outliers", str(options.camera / "frames"), "-o", str(folder), "-q"]):
            sys.exit(code)
        if options.names and (code := run(["categorise", str(folder), "--names", options.names, "-q"])):
            sys.exit(code)
        with serving(folder) as address:
            page = launch(playwright).new_page(viewport={"width": 1400, "height": 900})
            page.goto(address)
            (user := User(page, truth)).finish()
        events, wrong = Results.open(folder).catalogue.counts().events, wrong_events(folder, truth)
    print(*wrong, sep="\n", file=sys.stderr)
    print_table(
        ["events", "left wrong", *user.acts, "for each event"],
        [[events, len(wrong), *user.acts.values(), f"{user.acts.total() / events:.2f}"]],
    )


if __name__ == "__main__":
    main()
