"""The small networks run where ONNX Runtime does not."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import pytest

from rpca_cli.core.errors import RpcaError
from rpca_cli.models.networks import runtime


@pytest.mark.parametrize(
    "file",
    [file for file in sorted(Path(runtime.__file__).parents[1].rglob("*.onnx")) if file.stem != "head"],
    ids=lambda f: f.name,
)
def test_opencv_gives_the_same_numbers_on_any_thread(file, monkeypatch):
    pytest.importorskip("onnxruntime")
    fast = runtime.open_session(file.read_bytes())
    monkeypatch.setattr(runtime, "why_slow", lambda: "lacking")
    slow, rng = runtime.open_session(file.read_bytes()), np.random.default_rng(0)

    def random_inputs(side):
        shapes = {
            one.name: [n if isinstance(n, int) else side for n in one.shape] for one in fast.get_inputs()
        }
        return {name: rng.standard_normal(shape, np.float32) for name, shape in shapes.items()}

    inputs = [random_inputs(side) for side in (16, 32, 48, 16)]
    if cv2.getVersionMajor() < 5 and file.parent.name == "detection":
        with pytest.raises(RpcaError, match="opencv-python-headless 5 or later"):
            slow.run(None, inputs[0])
        return
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda given: slow.run(None, given), inputs))
    for given, result in zip(inputs, results, strict=True):
        for got, wanted in zip(result, fast.run(None, given), strict=True):
            np.testing.assert_allclose(got, wanted, atol=1e-3)


@pytest.mark.parametrize(
    ("error", "named"),
    [
        (ImportError("DLL load failed while importing onnxruntime_pybind11_state"), "Visual C++ runtime"),
        (ModuleNotFoundError("No module named 'onnxruntime'"), "without onnxruntime"),
    ],
)
def test_what_is_lacking_is_named(error, named, monkeypatch):
    class Refusing:
        def find_spec(self, name, *_):
            if name == "onnxruntime":
                raise error

    monkeypatch.delitem(sys.modules, "onnxruntime", raising=False)
    monkeypatch.setattr(sys, "meta_path", [Refusing(), *sys.meta_path])
    assert named in runtime._import_failure.__wrapped__()
