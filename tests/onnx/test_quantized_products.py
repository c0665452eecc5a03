"""Products of dequantised tensors, which run on the integer codes where their scales allow it."""

import json
import subprocess
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from oracle import (
    CONFORMANCE,
    Array,
    Cases,
    assert_conforms,
    declare,
    fractions,
    integers,
    make_model,
    reals,
    write_case,
)

# The operator, its attributes, the shapes of its factors, and the axis of the second that the output keeps.
PRODUCTS: dict[str, Any] = {
    "conv": ("Conv", {"pads": [1, 0, 1, 2]}, (2, 16, 5, 5), (16, 16, 3, 3), 0),
    "grouped": ("Conv", {"pads": [1, 0, 1, 2], "group": 2}, (2, 4, 5, 5), (6, 2, 3, 3), 0),
    "matmul": ("MatMul", {}, (2, 3, 8), (8, 5), 1),
    "gemm": ("Gemm", {"transB": 1}, (3, 8), (5, 8), 0),
}


FLOAT8 = helper.tensor_dtype_to_np_dtype(TensorProto.FLOAT8E4M3FN)


def tactics_of(model: Path, *options: str) -> str:
    command = [str(CONFORMANCE.with_name("tenon")), "inspect", str(model), "--backend", "cpu", "--json"]
    layers = json.loads(subprocess.check_output([*command, *options]))["layers"]
    return " ".join(layer["tactic"] for layer in layers if layer["kind"] in ("conv", "matmul"))


def quantized_product(
    name: str, x_zero: Array, codes: Array, w_zero: Array, axis: int | None
) -> onnx.ModelProto:
    op_type, attributes, x_shape, _, _ = PRODUCTS[name]
    weights = {
        "x_scale": np.float32(0.03),
        "x_zero": x_zero,
        "codes": codes,
        "w_scale": fractions(*w_zero.shape),
        "w_zero": w_zero,
    }
    nodes = [
        helper.make_node("QuantizeLinear", ["x", "x_scale", "x_zero"], ["q"]),
        helper.make_node("DequantizeLinear", ["q", "x_scale", "x_zero"], ["a"]),
        helper.make_node("DequantizeLinear", ["codes", "w_scale", "w_zero"], ["b"], axis=axis or 0),
        helper.make_node(op_type, ["a", "b"], ["y"], **attributes),
    ]
    ports = [declare("x", reals(), ["N", *x_shape[1:]])], [declare("y", reals(), [None] * len(x_shape))]
    initializers = [numpy_helper.from_array(np.asarray(value), key) for key, value in weights.items()]
    return make_model(helper.make_graph(nodes, name, *ports, initializers), 21)


@pytest.mark.parametrize("name", PRODUCTS)
def test_integer_factors(name: str, cases: Cases) -> None:
    _, _, x_shape, w_shape, kept_axis = PRODUCTS[name]
    for kind, axis, has_offsets in product([np.uint8, np.int8], [None, 0, 1], [False, True]):
        x, codes = reals(*x_shape), integers(-60, 60, *w_shape, dtype=np.int8)
        w_zero = integers(-9, 9, *(() if axis is None else (w_shape[axis],)), dtype=np.int8) * np.int8(
            has_offsets
        )
        folder = cases.folder / f"{kind.__name__}-{axis}-{has_offsets}"
        write_case(
            folder, quantized_product(name, kind(90 * has_offsets), codes, w_zero, axis), [[x], [x[:1]]]
        )
        assert ("int8" in tactics_of(folder / "model.onnx")) == (axis in (None, kept_axis))
    cases.assert_conform()


@pytest.mark.parametrize("name", PRODUCTS)
def test_float8_factors(name: str, cases: Cases) -> None:
    _, _, x_shape, w_shape, kept_axis = PRODUCTS[name]
    for axis in (None, 0, 1):
        # Some of these saturate, and some become subnormal.
        x, codes = reals(*x_shape) ** 5, (reals(*w_shape) * 30).astype(FLOAT8)
        w_zero = np.zeros(() if axis is None else w_shape[axis], FLOAT8)
        model = quantized_product(name, np.zeros((), FLOAT8), codes, w_zero, axis)
        path = cases.folder / str(axis) / "model.onnx"
        write_case(path.parent, model, [[x]], [list(ReferenceEvaluator(model).run(None, {"x": x}))])
        assert "float8" not in tactics_of(path)
        assert ("float8" in tactics_of(path, "--precision", "fp16")) == (
            axis in (None, kept_axis) and name != "grouped"
        )
    cases.assert_conform()
    assert_conforms(cases.folder, "--precision", "fp16")
