"""Turns models into cases whose answers come from ONNX Runtime, and runs them through Tenon.

TENON_BACKEND names the back end to test; it is `cpu` by default.
"""

import os
import subprocess
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

Array = Any
CONFORMANCE = Path(os.environ.get("TENON_BUILD", "build")) / "bin/conformance"
RANDOM = np.random.default_rng(0)


def reference(model: onnx.ModelProto) -> Callable[[Sequence[Array]], list[Array]]:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    # Without this, 8-bit products saturate on processors that lack VNNI.
    options.add_session_config_entry("session.x64quantprecision", "1")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    names = [each.name for each in model.graph.input]
    return lambda inputs: session.run(None, dict(zip(names, inputs, strict=True)))


def reference_outputs(model: onnx.ModelProto, data_sets: Iterable[Sequence[Array]]) -> list[list[Array]]:
    return list(map(reference(model), data_sets))


def write_case(
    folder: Path,
    model: onnx.ModelProto,
    data_sets: Sequence[Sequence[Array]],
    answers: Sequence[Sequence[Array]] | None = None,
) -> None:
    answers = answers or reference_outputs(model, data_sets)
    for port, array in zip(model.graph.output, answers[0], strict=True):
        port.type.tensor_type.elem_type = helper.np_dtype_to_tensor_dtype(array.dtype)
    for number, (inputs, outputs) in enumerate(zip(data_sets, answers, strict=True)):
        path = folder / f"test_data_set_{number}"
        path.mkdir(parents=True)
        for role, arrays in (("input", inputs), ("output", outputs)):
            for index, array in enumerate(arrays):
                onnx.save_tensor(numpy_helper.from_array(array), path / f"{role}_{index}.pb")
    onnx.save(model, folder / "model.onnx")


def assert_conforms(folder: Path, *options: str) -> None:
    command = [str(CONFORMANCE), "--backend", os.environ.get("TENON_BACKEND", "cpu"), *options, str(folder)]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def make_model(graph: onnx.GraphProto, opset: int) -> onnx.ModelProto:
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def declare(name: str, array: Array, shape: Sequence[int | str | None]) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), shape)


@dataclass
class Fed:
    """An input of the model, whose first `dynamic_axes` extents are not stated."""

    array: Array
    dynamic_axes: int = 1


def node_model(
    op_type: str, *inputs: Fed | Array | None, version: int = 21, outputs: str = "y", **attributes: Any
) -> tuple[onnx.ModelProto, list[Array]]:
    """A model of one node, and its inputs. Plain arrays become weights, and None skips an input."""
    names = ["" if each is None else f"x{index}" for index, each in enumerate(inputs)]
    declared, weights = [], []
    for name, each in zip(names, inputs, strict=True):
        if isinstance(each, Fed):
            shape = [
                None if axis < each.dynamic_axes else extent for axis, extent in enumerate(each.array.shape)
            ]
            declared.append(declare(name, each.array, shape))
        elif each is not None:
            weights.append(numpy_helper.from_array(np.asarray(each), name))
    domain, _, op_type = op_type.rpartition(".")
    node = helper.make_node(op_type, names, outputs.split(","), domain=domain, **attributes)
    results = [onnx.ValueInfoProto(name=name) for name in node.output if name]
    model = make_model(helper.make_graph([node], "case", declared, results, weights), version)
    return model, [each.array for each in inputs if isinstance(each, Fed)]


class Cases:
    """One-node cases in a folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.count = 0

    def add(self, op_type: str, *inputs: Fed | Array | None, **settings: Any) -> None:
        model, arrays = node_model(op_type, *inputs, **settings)
        self.count += 1
        write_case(self.folder / f"{self.count:03}-{op_type}", model, [arrays])

    def assert_conform(self) -> None:
        assert_conforms(self.folder)
        assert_conforms(self.folder, "--refittable")


def reals(*shape: int) -> Array:
    return RANDOM.standard_normal(shape).astype(np.float32)


def fractions(*shape: int) -> Array:
    return RANDOM.uniform(0.1, 1, shape).astype(np.float32)


def integers(low: int, high: int, *shape: int, dtype: type = np.int64) -> Array:
    return np.asarray(RANDOM.integers(low, high, shape)).astype(dtype)


def codes(*shape: int) -> Array:
    return integers(0, 256, *shape, dtype=np.uint8)


def ints(*values: int, dtype: type = np.int64) -> Array:
    return np.array(values, dtype)


def floats(*values: float) -> Array:
    return np.array(values, np.float32)
