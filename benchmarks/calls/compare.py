"""Times `run` on one CPU thread from each language: the best of 300 rounds, in microseconds.

Arguments are the commands of the other languages' programs, such as build/bin/calls. Each gets an engine,
its inputs and the calls in a round.
"""

import shlex
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import tenon
from huggingface_hub import hf_hub_download


def compare(model: str | Path, inputs: dict[str, Any], calls: int, folder: Path) -> None:
    engine = tenon.build(tenon.Network.from_onnx(model), backend="cpu", threads=1)
    files = folder / "model.tenon", folder / "inputs.npz"
    engine.save(files[0])
    np.savez(files[1], **inputs)
    for command in sys.argv[1:]:
        subprocess.run([*shlex.split(command), *files, str(calls)], check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    runs: dict[str, Callable[[], object]] = {
        "Python, Context": partial(engine.create_context().run, inputs),
        "Python, InferenceSession": partial(tenon.InferenceSession(files[0]).run, None, inputs),
        "Python, ONNX Runtime": partial(onnxruntime.InferenceSession(model, options).run, None, inputs),
    }
    for name, run in runs.items():
        print(name, f"{min(timeit.repeat(run, number=calls, repeat=300)) / calls * 1e6:.2f}", flush=True)


with tempfile.TemporaryDirectory() as name:
    network = tenon.Network()
    network.add_input("x", np.float32, (1, 8))
    network.add_node("Relu", ["x"], ["y"])
    network.mark_output("y")
    network.save_onnx(Path(name, "relu.onnx"))
    print("One node", flush=True)
    compare(Path(name, "relu.onnx"), {"x": np.ones((1, 8), np.float32)}, 200, Path(name))
    print("MiniLM-L6, 8 tokens", flush=True)
    ones = np.ones((1, 8), np.int64)
    tokens = {"input_ids": ones * 2000, "attention_mask": ones, "token_type_ids": ones * 0}
    compare(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), tokens, 1, Path(name))
