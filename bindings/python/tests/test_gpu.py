"""Tensors of PyTorch and CuPy are used in place, in order with those libraries' own work."""

from typing import Any

import numpy as np
import pytest
import tenon
from networks import X, Y, scale_and_rectify

pytestmark = pytest.mark.skipif(
    "CUDAExecutionProvider" not in tenon.get_available_providers(), reason="no GPU"
)


@pytest.fixture
def context() -> tenon.Context:
    return tenon.build(scale_and_rectify(), backend="cuda").create_context()


def test_pytorch_on_a_busy_stream(context: tenon.Context) -> None:
    torch = pytest.importorskip("torch")
    with torch.cuda.stream(torch.cuda.Stream()):
        source = torch.from_numpy(X).cuda()
        x, y = torch.zeros_like(source), torch.zeros_like(source)
        context.bind("x", x)
        context.bind("y", y)
        context.enqueue()
        torch.cuda._sleep(100_000_000)
        x.copy_(source)
        context.enqueue()
        np.testing.assert_array_equal(y.cpu(), Y)


def test_cupy_on_its_own_stream(context: tenon.Context) -> None:
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.Stream(non_blocking=True):
        y = tenon.Device("cuda").allocate(Y.shape, np.float32)
        context.bind("x", cupy.asarray(X))
        context.bind("y", y)
        context.enqueue()
        np.testing.assert_array_equal(cupy.from_dlpack(y).get(), Y)


def test_io_binding_copies_host_memory(tmp_path: Any) -> None:
    scale_and_rectify().save_onnx(tmp_path / "model.onnx")
    session = tenon.InferenceSession(tmp_path / "model.onnx", providers=["CUDAExecutionProvider"])
    binding, y = session.io_binding(), np.empty_like(Y)
    binding.bind_cpu_input("x", X)
    binding.bind_output("y", "cpu", 0, np.float32, y.shape, y.ctypes.data)
    session.run_with_iobinding(binding)
    np.testing.assert_array_equal(y, Y)
