"""Running an ONNX graph on the calling thread: with ONNX Runtime, or with OpenCV where that is lacking."""

import os
import threading
import warnings
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, Protocol

import cv2
import numpy as np

from rpca_cli.core.errors import RpcaError

_importing = threading.Lock()


class Session(Protocol):
    """Any number of threads may run one at once."""

    def run(self, outputs: Sequence[str] | None, inputs: Mapping[str, np.ndarray], /) -> list[np.ndarray]:
        """The named outputs, or all of them."""


def why_slow() -> str | None:
    """Why ONNX Runtime cannot be used, and the remedy; None where it can."""
    # While one thread's import fails, another would get the half-made module.
    with _importing:
        return _import_failure()


@cache
def _import_failure() -> str | None:
    # Read on import. Without it, ONNX Runtime reports its use to its makers.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    try:
        with warnings.catch_warnings(action="ignore"):
            import onnxruntime
    except ImportError as error:
        if "DLL load failed" in str(error):
            return (
                "the networks run more slowly, because onnxruntime needs the Microsoft Visual C++ runtime; "
                "install it from https://learn.microsoft.com/cpp/windows/latest-supported-vc-redist"
            )
        cause = " ".join(str(error).split())
        return f"the networks run more slowly without onnxruntime ({cause}); install it if it has a wheel"
    onnxruntime.disable_telemetry_events()
    return None


def open_session(graph: bytes) -> Session:
    """For a small network of standard operators."""
    if why_slow():
        return _OpenCvSession(graph)
    import onnxruntime

    return _opened(graph, onnxruntime.SessionOptions())


def open_quantised(graph: bytes, external: Mapping[str, np.ndarray]) -> Session:
    """For a graph of ONNX Runtime's fused operators. `external` has the constants that it leaves out."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    # Further fusing would change the rounding, and a memory plan for each size of input holds more memory.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.enable_mem_pattern = False
    values = [onnxruntime.OrtValue.ortvalue_from_numpy(array) for array in external.values()]
    options.add_external_initializers(list(external), values)
    return _opened(graph, options)


def _opened(graph: bytes, options: Any) -> Session:
    import onnxruntime

    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


class _OpenCvSession:
    """A network of OpenCV's holds its inputs, so each thread reads one for itself."""

    def __init__(self, graph: bytes) -> None:
        self._graph = np.frombuffer(graph, np.uint8)
        self._thread = threading.local()

    def run(self, outputs: Sequence[str] | None, inputs: Mapping[str, np.ndarray]) -> list[np.ndarray]:
        network: Any = getattr(self._thread, "network", None)
        if network is None:
            try:
                network = self._thread.network = cv2.dnn.readNetFromONNX(self._graph)
            except cv2.error as error:
                raise RpcaError(
                    f"onnxruntime does not load, and OpenCV {cv2.__version__} cannot run the networks in its "
                    "place; install onnxruntime, or opencv-python-headless 5 or later"
                ) from error
        for name, values in inputs.items():
            network.setInput(np.ascontiguousarray(values), name)
        return [one.copy() for one in network.forward(outputs or network.getUnconnectedOutLayersNames())]
