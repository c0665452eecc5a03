"""A peer's first answer in a fresh process: `cpu_start.py PEER MODEL FOLDER THREADS`.

The folder holds inputs.npz, and the first run saves the optimised model there for the later ones.
It prints the seconds and the peak resident bytes that came on top of Python, NumPy and the inputs.
"""

import os
import re
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np


def resident_bytes(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def onnxruntime(source: Path, saved: Path, inputs: dict[str, Any], threads: int) -> None:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    if saved.exists():
        source, options.graph_optimization_level = saved, ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    else:
        options.optimized_model_filepath = str(saved)
    ort.InferenceSession(source, options, providers=["CPUExecutionProvider"]).run(None, inputs)


def openvino(source: Path, saved: Path, inputs: dict[str, Any], threads: int) -> None:
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino as ov

    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": threads, "CACHE_DIR": str(saved)}
    ov.Core().compile_model(source, "CPU", settings)(inputs)


if __name__ == "__main__":
    peer, model, folder, threads = sys.argv[1:]
    inputs = dict(np.load(Path(folder, "inputs.npz")))
    bytes_before, start = resident_bytes("VmRSS"), time.perf_counter()
    globals()[peer](Path(model), Path(folder, peer), inputs, int(threads))
    print(time.perf_counter() - start, resident_bytes("VmHWM") - bytes_before)
