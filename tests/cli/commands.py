"""Runs the command line as a user would, and makes small models for it."""

import json
import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import onnx
from onnx import helper, numpy_helper

Array = npt.NDArray[Any]

ROOT = Path(__file__).resolve().parents[2]
BERT = ROOT / "tests/data/models/bert-dynamo-20"
TENON = os.environ.get("TENON", str(ROOT / "build/bin/tenon"))


def tenon(*words: str | Path, status: int = 0) -> subprocess.CompletedProcess[str]:
    result = subprocess.run([TENON, *words], capture_output=True, text=True, check=False, timeout=120)
    assert result.returncode == status, result.stderr
    return result


def tenon_json(*words: str | Path, status: int = 0) -> Any:
    return json.loads(tenon(*words, "--json", status=status).stdout)


def save_model(
    path: Path,
    nodes: Sequence[onnx.NodeProto],
    example: Array,
    weights: Mapping[str, Array] | None = None,
) -> Path:
    """A model from input x, which is like the example, to output y of the same type."""
    number = helper.np_dtype_to_tensor_dtype(example.dtype.newbyteorder("="))
    graph = helper.make_graph(
        nodes,
        "model",
        [helper.make_tensor_value_info("x", number, example.shape)],
        [helper.make_tensor_value_info("y", number, None)],
        [numpy_helper.from_array(values, name) for name, values in (weights or {}).items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)])
    helper.set_model_props(model, {"classes": "cat,dog"})
    onnx.save(model, path)
    return path


def run_on(file: Path, x: Array, *words: str | Path) -> Array:
    inputs, outputs = file.with_name("in put.npz"), file.with_name("résultat.npz")
    np.savez(inputs, x=x)
    tenon("run", file, "--inputs", inputs, "--outputs", outputs, *words)
    return np.asarray(np.load(outputs)["y"])


def read_pb(path: Path) -> Array:
    return numpy_helper.to_array(onnx.load_tensor(str(path)))
