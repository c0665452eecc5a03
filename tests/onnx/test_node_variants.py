"""ONNX's node tests again, in the form that exported models have.

As shipped, their shapes are fixed and all their operands are inputs. Here the first input has dynamic extents
and the others are weights, which takes other paths through import and folding.
"""

import re
from pathlib import Path

import onnx
from onnx import numpy_helper
from oracle import assert_conforms, write_case

NODE_TESTS = Path(onnx.__file__).parent / "backend/test/data/node"
# The answers are unseeded random numbers, and sums that wrap where the operator saturates.
NOT_COMPARABLE = "test_bernoulli|test_qlinearmatmul_.D_int8"


def test_dynamic_input_and_weights(tmp_path: Path) -> None:
    for folder in sorted(NODE_TESTS.iterdir()):
        model = onnx.load(folder / "model.onnx")
        graph = model.graph
        ports = [*graph.input, *graph.output]
        is_comparable = not re.search(NOT_COMPARABLE, folder.name)
        if (
            not is_comparable
            or not graph.input
            or not all(port.type.HasField("tensor_type") for port in ports)
        ):
            continue
        inputs, outputs = (
            [
                numpy_helper.to_array(onnx.load_tensor(folder / f"test_data_set_0/{role}_{i}.pb"))
                for i in range(count)
            ]
            for role, count in (("input", len(graph.input)), ("output", len(graph.output)))
        )
        graph.initializer.extend(
            map(numpy_helper.from_array, inputs[1:], [port.name for port in graph.input[1:]])
        )
        del graph.input[1:]
        for dimension in graph.input[0].type.tensor_type.shape.dim:
            dimension.Clear()
        write_case(tmp_path / folder.name, model, [inputs[:1]], [outputs])
    assert_conforms(tmp_path, "--onnx-tolerance", "--min-passed", "0.95")
