"""The Chromium on PATH, for the pages' tests, benchmark and screenshot. Playwright downloads nothing."""

import shutil
from typing import Any

_NAMES = ("chromium", "chromium-browser", "google-chrome")
_OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


def chromium_path() -> str | None:
    return next(filter(None, map(shutil.which, _NAMES)), None)


def launch(playwright: Any, *flags: str) -> Any:
    return playwright.chromium.launch(executable_path=chromium_path(), args=[*_OFFLINE, *flags])
