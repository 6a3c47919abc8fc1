import os
import subprocess
import sys
from pathlib import Path

from sample_data.generate import save_image
from tests.running import rows

MAKEFILE = Path(__file__).parents[3] / "examples/Makefile"


def test_the_makefile_keeps_several_cameras_up_to_date(tmp_path, pictures):
    def make():
        settings = f"RPCA={sys.executable} -m rpca_cli", "OPTIONS=--method oja --rank 2"
        alone = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
        subprocess.run(["make", "-j", "-s", "-f", MAKEFILE, *settings], cwd=tmp_path, env=alone, check=True)
        return {path.parent.name: path.stat().st_mtime_ns for path in tmp_path.glob("results/*/report.html")}

    for camera, count in {"gate": 20, "yard": 20, "new": 2}.items():
        for number in range(count):
            save_image(tmp_path / f"cameras/{camera}/{number}.png", pictures[number])
    first = make()
    save_image(tmp_path / "cameras/gate/20.png", pictures[20])
    second = make()
    assert first.keys() == second.keys() == {"gate", "yard"}
    assert second["gate"] > first["gate"] and second["yard"] == first["yard"]
    assert [len(rows(tmp_path / f"results/{camera}/frames.csv")) for camera in ("gate", "yard")] == [21, 20]
