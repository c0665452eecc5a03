"""The same code gives the same results with `import tenon as ort`."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import pytest
import tenon
from networks import X, Y, scale_and_rectify

BERT = Path(__file__).parents[3] / "tests/data/models/bert-dynamo-20/model.onnx"
CPU = ["CPUExecutionProvider"]


@pytest.fixture
def model(tmp_path: Path) -> Path:
    scale_and_rectify().save_onnx(tmp_path / "model.onnx")
    return tmp_path / "model.onnx"


def test_a_real_model_from_several_threads() -> None:
    def results(ort: Any) -> tuple[Any, Any]:
        options = ort.SessionOptions()
        options.intra_op_num_threads = 1
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
        session = ort.InferenceSession(BERT.read_bytes(), options, providers=CPU)
        feeds = [
            {"input_ids": np.arange(2 * n).reshape(2, n), "attention_mask": [[1] * n] * 2}
            for n in range(1, 13)
        ]
        with ThreadPoolExecutor(4) as pool:
            outputs = list(pool.map(lambda feed: session.run(None, feed), feeds))
        ports = [
            (each.name, each.type, len(each.shape)) for each in session.get_inputs() + session.get_outputs()
        ]
        return (ports, session.get_providers()), [x for each in outputs for x in each]

    (facts, found), (expected_facts, expected) = results(tenon), results(onnxruntime)
    assert facts == expected_facts
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=2e-4 * np.abs(theirs).max(), strict=True)


@pytest.mark.parametrize("ort", [tenon, onnxruntime])
def test_io_binding(ort: Any, model: Path) -> None:
    session = ort.InferenceSession(model, providers=CPU)
    binding = session.io_binding()
    binding.bind_cpu_input("x", X)
    binding.bind_output("y")
    session.run_with_iobinding(binding)
    np.testing.assert_array_equal(binding.copy_outputs_to_cpu()[0], Y)

    y, x = np.empty_like(Y), ort.OrtValue.ortvalue_from_numpy(np.zeros_like(X))
    binding.bind_ortvalue_input("x", x)
    binding.bind_output("y", "cpu", 0, np.float32, y.shape, y.ctypes.data)
    x.update_inplace(X)
    session.run_with_iobinding(binding)
    np.testing.assert_array_equal(y, Y)
    assert binding.get_outputs()[0].data_ptr() == y.ctypes.data


def test_providers_and_their_options(model: Path) -> None:
    shapes = {f"trt_profile_{end}_shapes": f"x:{n}x3" for end, n in (("min", 1), ("opt", 2), ("max", 4))}
    with pytest.warns(UserWarning, match="no CoreMLExecutionProvider"):
        session = tenon.InferenceSession(
            model, providers=["CoreMLExecutionProvider", (CPU[0], {"precision": "fp16"} | shapes)]
        )
    assert (session.engine.precision, session.engine.binding("x").profile_max_shape) == ("fp16", (4, 3))
    with pytest.raises(tenon.Error, match="none of the providers"):
        tenon.InferenceSession(model, providers=["CoreMLExecutionProvider"])
    with pytest.raises(tenon.Error, match="no output 'z'"):
        session.run(["z"], {"x": X})


@pytest.mark.parametrize("order", ["tenon, onnx, onnxruntime", "onnxruntime, onnx, tenon"])
def test_shares_a_process_in_any_order(order: str, model: Path) -> None:
    code = f"""import sys, {order}
for ort in tenon, onnxruntime:
    print(ort.InferenceSession(sys.argv[1]).run(None, dict(x=[[1, 1, 1]])))"""
    ours, theirs = subprocess.check_output([sys.executable, "-c", code, model], text=True).splitlines()
    assert ours == theirs
