"""Draw the manual's picture of `rpca review`, on the generated sample frames. It needs Chromium.

python -m benchmarks.screenshot docs/images/review.jpg
"""

import argparse
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.browser import launch
from benchmarks.review_speed import serving
from rpca_cli.cli import run

SAMPLES = Path(__file__).parents[1] / "sample_data"
_LOADED = "() => [...document.querySelectorAll('.frame')].every((one) => one.complete)"


def main() -> None:
    """One deer and one fox are labelled, so that the others have guesses to confirm."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("picture", type=Path)
    picture = parser.parse_args().picture
    with tempfile.TemporaryDirectory() as top, sync_playwright() as playwright:
        folder, table = Path(top, "results"), Path(top, "labels.csv")
        inputs = str(SAMPLES / "frames"), str(SAMPLES / "sorted")
        run(["detect-outliers", *inputs, "-r", "-o", str(folder), "--event-gap", "1m", "-q"])
        rows = (f"{min((SAMPLES / 'sorted' / kind).iterdir()).name},{kind},1\n" for kind in ("deer", "fox"))
        table.write_text("frame,kind,count\n" + "".join(rows))
        run(["label", str(folder), str(table), "-q"])
        with serving(folder) as address:
            page = launch(playwright).new_page(viewport={"width": 1200, "height": 800})
            page.goto(f"{address}#kinds")
            page.click(".groups button:has-text('deer?')")
            page.wait_for_selector("#kinds .accept:has-text('Confirm')")
            page.wait_for_function(_LOADED)
            page.screenshot(path=picture, quality=80)


if __name__ == "__main__":
    main()
