"""Products of dequantised tensors, which run on the integer codes where their scales allow it."""

import json
import subprocess
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from onnx import helper, numpy_helper
from oracle import CONFORMANCE, Cases, declare, fractions, integers, make_model, reals, write_case

# The operator, its attributes, the shapes of its factors, and the axis of the second that the output keeps.
PRODUCTS = {
    "conv": ("Conv", {"pads": [1, 0, 1, 2], "group": 2}, (2, 4, 5, 5), (6, 2, 3, 3), 0),
    "matmul": ("MatMul", {}, (2, 3, 8), (8, 5), 1),
    "gemm": ("Gemm", {"transB": 1}, (3, 8), (5, 8), 0),
}


def layers_of(model: Path) -> str:
    command = [str(CONFORMANCE.with_name("tenon")), "inspect", str(model), "--backend", "cpu", "--json"]
    return json.dumps(json.loads(subprocess.check_output(command))["layers"])


@pytest.mark.parametrize("name", PRODUCTS)
def test_dequantized_factors(name: str, cases: Cases) -> None:
    op_type, attributes, x_shape, w_shape, kept_axis = PRODUCTS[name]
    for kind, axis, has_offsets in product([np.uint8, np.int8], [None, 0, 1], [False, True]):
        x = reals(*x_shape)
        per_weight = () if axis is None else (w_shape[axis],)
        weights = {
            "x_scale": np.float32(0.03),
            "x_zero": kind(90 * has_offsets),
            "codes": integers(-60, 60, *w_shape, dtype=np.int8),
            "w_scale": fractions(*per_weight),
            "w_zero": integers(-9, 9, *per_weight, dtype=np.int8) * np.int8(has_offsets),
        }
        nodes = [
            helper.make_node("QuantizeLinear", ["x", "x_scale", "x_zero"], ["q"]),
            helper.make_node("DequantizeLinear", ["q", "x_scale", "x_zero"], ["a"]),
            helper.make_node("DequantizeLinear", ["codes", "w_scale", "w_zero"], ["b"], axis=axis or 0),
            helper.make_node(op_type, ["a", "b"], ["y"], **attributes),
        ]
        ports = [declare("x", x, ["N", *x_shape[1:]])], [declare("y", x, [None] * x.ndim)]
        initializers = [numpy_helper.from_array(np.asarray(value), key) for key, value in weights.items()]
        folder = cases.folder / f"{kind.__name__}-{axis}-{has_offsets}"
        write_case(
            folder, make_model(helper.make_graph(nodes, name, *ports, initializers), 21), [[x], [x[:1]]]
        )
        assert ("int32" in layers_of(folder / "model.onnx")) == (axis in (None, kept_axis))
    cases.assert_conform()
