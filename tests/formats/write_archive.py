"""Write the current format's archive, before its release: python -m tests.formats.write_archive"""

import shutil
import tempfile
from pathlib import Path

from rpca_cli.results.store.documents import FORMAT_VERSION
from sample_data.generate import Camera, save_shots
from tests.random_weights import save_random_weights
from tests.running import rpca


def fill(folder, weights):
    shots, frames, later = Camera(size=(36, 48)).shots(26), folder / "frames", folder / "later"
    save_shots(shots[:22], frames, suffix=".png")
    first_later = save_shots(shots[22:], later, suffix=".png")[0]
    rpca("update", frames, "-m", folder / "auto.npz", "-o", folder / "updated")
    rpca("update", later, "-m", folder / "none.npz", "-o", folder / "waiting")
    rpca("detect-outliers", frames, "-m", folder / "auto.npz", "-o", folder / "detected")
    for method in ("auto", "ppca", "oja", "rpca"):
        model = folder / f"{method}.npz"
        if method != "auto":
            rpca("learn", frames, "--method", method, "--rank", 2, "-o", model)
        rpca("reconstruct", first_later, "-m", model, "--format", "npz", "-o", folder / f"rebuilt-{method}")
    deep = "--method", "deep", "--param", f"weights={weights}"
    rpca("update", frames, "-m", folder / "deep.npz", "-o", folder / "updated-deep", *deep)
    for kind, own in ("early", shots[:3]), ("late", shots[-3:]):
        save_shots(own, folder / "examples" / kind, suffix=".png")
    rpca("learn", folder / "examples", "--per-category", "-o", folder / "kinds", *deep)
    rpca("categorise", folder / "detected", "-m", folder / "kinds", "-o", folder / "detected/kinds.csv")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="example-") as temporary:
        with tempfile.TemporaryDirectory(prefix="weights-") as weights:
            fill(Path(temporary), save_random_weights(Path(weights)))
        print(shutil.make_archive(str(Path(__file__).with_name(str(FORMAT_VERSION))), "zip", temporary))
