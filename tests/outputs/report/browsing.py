"""Working the pages as a user would, and reading what they stored."""

import re

import pytest

from rpca_cli.results.catalogue import Label, Results, labels
from rpca_cli.results.catalogue.label_rows import Kind
from tests.judged import frames_of

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=30_000)

ALL_LOADED = "[...document.querySelectorAll('.stage .frame')].every((image) => image.complete)"


def names(folder):
    return [frame.frame for frame in frames_of(folder)]


def given(folder):
    """The stored labels, by row."""
    return {row: frame.label for row, frame in enumerate(frames_of(folder)) if frame.label}


def named(folder):
    """The stored kinds and counts, by row."""
    return {row: dict(frame.given.kinds) for row, frame in enumerate(frames_of(folder)) if frame.given.kinds}


def kinds(*names):
    return Label(kinds=tuple((name, None) for name in names))


def store(folder, by_row, guesses=None):
    """`guesses` has a kind and a confidence by row."""
    frames = frames_of(folder)
    with Results.open(folder, live=True) as results:
        labels.store(results.catalogue, {frames[row].key: label for row, label in by_row.items()}, "test")
        guessed = {
            frames[row].key: [Kind(kind, None, "categorise", sure)]
            for row, (kind, sure) in (guesses or {}).items()
        }
        labels.store_guesses(results.catalogue, guessed)


def type_kind(page, kind):
    press(page, "k")
    page.keyboard.type(kind)
    press(page, "Enter")


def texts(page, selector):
    return page.locator(selector).all_inner_texts()


def press(page, *keys):
    """Each key once the pictures are there, as a user would."""
    for key in keys:
        page.wait_for_function(f"() => {ALL_LOADED}")
        page.keyboard.press(key)


def saved(page):
    expect(page.locator(".saved:visible").last).to_have_text(re.compile("Saved|Kept"))


def go(page, view):
    page.click(f"nav a[href='#{view}']")
    page.wait_for_selector(f"html.ready #{view}")


def choose_kind(page, value):
    """Until the view is drawn again, it shows all kinds."""
    page.select_option("#kind-filter", value)
    page.wait_for_selector("html.ready")


def close_viewer(page):
    page.keyboard.press("Escape")
    page.wait_for_function("() => history.state === null")


def downloaded(page, button, path):
    with page.expect_download() as download:
        page.click(button)
    download.value.save_as(path)
    return path
