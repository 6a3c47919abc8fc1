"""Result folders whose verdicts are known, the real server on them, and one browser."""

import shutil
import threading
from contextlib import ExitStack
from dataclasses import replace
from datetime import timedelta
from functools import partial

import numpy as np
import pytest

from benchmarks.browser import chromium_path, launch
from rpca_cli.core.records import Blob, Verdict
from rpca_cli.outputs.review.teacher import teach
from rpca_cli.workflows import review
from sample_data.generate import START, save_image
from tests.judged import frames_of, judged_folder, rewrite_tables
from tests.running import QUICK, rpca

DEVICES = {
    "desktop": {"viewport": {"width": 1100, "height": 700}},
    "second": {"viewport": {"width": 1100, "height": 700}},
    "phone": {"viewport": {"width": 390, "height": 700}, "is_mobile": True, "has_touch": True},
}


@pytest.fixture
def folder(captures, tmp_path):
    return judged_folder(captures, tmp_path)


@pytest.fixture(scope="session")
def judged_card(shots, tmp_path_factory):
    """28 bursts of three frames, an hour apart. The first two of each have an object at the top left."""
    top = tmp_path_factory.mktemp("card")
    for row in range(84):
        pixels = shots[0].frame ^ np.random.default_rng(row).integers(0, 2, shots[0].frame.shape, np.uint8)
        when = START + timedelta(hours=row // 3, seconds=5 * (row % 3))
        save_image(top / f"cam/{when:%Y-%m-%d_%H-%M-%S}.png", pixels)
    rpca("detect-outliers", top / "cam", "-o", top / "results", "--masks", "none", *QUICK)
    frames = []
    for row, frame in enumerate(frames_of(top / "results")):
        score = 0.1 + row / 1000 if row % 3 == 2 else 0.9 + (11 * (row // 3) % 28) / 1000 - row % 3 / 100
        blobs = (Blob(2, 2, 8, 8, 64, score),) if score > 0.5 else ()
        verdict = Verdict.OBJECTS if blobs else Verdict.EMPTY
        frames.append(replace(frame, verdict=verdict, score=score, blobs=blobs, near_misses=()))
    rewrite_tables(top / "results", frames)
    return top


@pytest.fixture
def card(judged_card, tmp_path):
    """A copy of its results, to label."""
    return shutil.copytree(judged_card / "results", tmp_path / "results")


@pytest.fixture
def serve(monkeypatch):
    """Starts `review` on a folder and gives its address. It runs and teaches in this process."""
    monkeypatch.setattr(review, "Teacher", lambda *given: partial(teach, *given))
    with ExitStack() as servers:

        def started(folder, port=0):
            server = servers.enter_context(review.reviewing(folder, port, pytest.fail))
            thread = threading.Thread(target=server.run, daemon=True)
            thread.start()
            servers.callback(thread.join)
            servers.callback(server.stop)
            return server.address

        yield started


@pytest.fixture(scope="session")
def tabs():
    """One tab for each device, which the tests share because a new one costs a process."""
    if chromium_path() is None:
        pytest.skip("no Chromium on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        # Without a graphics card, Chromium would emulate one.
        browser, opened = launch(playwright, "--disable-gpu", "--disable-software-rasterizer"), {}
        yield lambda name: opened.get(name) or opened.setdefault(name, browser.new_page(**DEVICES[name]))


@pytest.fixture
def visit(tabs, serve):
    """Opens an address. A script error, or a request beyond that server or folder, fails the test."""
    faults, allowed, used = [], ["data:", "blob:"], {}
    listeners = {
        "pageerror": lambda error: faults.append(error),
        "dialog": lambda dialog: dialog.accept() if dialog.type == "beforeunload" else faults.append(dialog),
        "request": lambda request: request.url.startswith(tuple(allowed)) or faults.append(request.url),
    }

    def visited(address, view="", device="desktop"):
        allowed.append(address.rpartition("/")[0])
        if device not in used:
            used[device] = tabs(device)
            used[device].set_viewport_size(DEVICES[device]["viewport"])
            for event, listener in listeners.items():
                used[device].on(event, listener)
        used[device].goto("about:blank")
        used[device].goto(address + (view and f"#{view}"))
        used[device].wait_for_selector("html.ready")
        return used[device]

    yield visited
    for page in used.values():
        page.evaluate("localStorage.clear()")
        page.goto("about:blank")
        for event, listener in listeners.items():
            page.remove_listener(event, listener)
    assert not faults


@pytest.fixture
def open_review(serve, visit):
    return lambda folder, *where, **device: visit(serve(folder), *where, **device)


@pytest.fixture
def open_report(visit, tmp_path):
    def opened(folder, view="", output="report.html"):
        rpca("report", folder, "-o", f"{tmp_path}/{output}")
        return visit((tmp_path / output).as_uri() + ("/index.html" if output.endswith("/") else ""), view)

    return opened
