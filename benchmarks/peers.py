"""The runtimes that Tenon is compared with."""

import copy
import gc
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torch._inductor.config
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from benchmarks.model import Tensors
from benchmarks.runtime import Runtime, waiter

ATTENTION_BY_PREFERENCE = [
    SDPBackend.CUDNN_ATTENTION,
    SDPBackend.FLASH_ATTENTION,
    SDPBackend.EFFICIENT_ATTENTION,
    SDPBackend.MATH,
]


class InPrecision(nn.Module):
    """Runs a copy of a module channels-last in `dtype`, behind the model's own input and output types."""

    def __init__(self, module: nn.Module, dtype: torch.dtype) -> None:
        super().__init__()
        self.dtype = dtype
        self.module = copy.deepcopy(module).to(dtype).requires_grad_(False)
        self.module.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def convert(self, x: Tensor) -> Tensor:
        layout = torch.channels_last if x.dim() == 4 else torch.preserve_format
        return x.to(self.dtype, memory_format=layout) if x.is_floating_point() else x

    def forward(self, *inputs: Tensor) -> list[Tensor]:
        return [output.float() for output in self.module(*[self.convert(x) for x in inputs])]


def allow_tf32(allowed: bool) -> None:
    torch.backends.cuda.matmul.allow_tf32 = allowed
    torch.backends.cudnn.allow_tf32 = allowed


def _direct(call: Callable[[], Any]) -> Runtime:
    """A runtime whose call returns its outputs when they are ready."""
    return Runtime(call, waiter("cpu"), lambda: [torch.as_tensor(output) for output in call()])


def working_type(precision: str) -> torch.dtype:
    return {"fp16": torch.float16, "bf16": torch.bfloat16}.get(precision, torch.float32)


def compiled(mode: str, module: nn.Module, precision: str) -> Any:
    """The module with frozen weights and static shapes."""
    allow_tf32(precision == "tf32")
    torch.backends.cudnn.benchmark = True
    torch._inductor.config.freezing = True
    tuning = "max-autotune-no-cudagraphs" if mode == "max-autotune" else None
    return module if mode == "eager" else torch.compile(module, mode=tuning, dynamic=False)


def stepper(call: Callable[[], Any], device: str, attention: list[SDPBackend], bytes_before: int) -> Runtime:
    """On the GPU, `call` as one CUDA graph, with its peak memory over `bytes_before` once it is compiled."""
    if device == "cpu":
        latest = [call()]
        return Runtime(lambda: latest.__setitem__(0, call()), waiter(device), lambda: latest[0])
    with sdpa_kernel(attention, set_priority=True):
        for _ in range(2):
            call()
        gc.collect()
        torch.cuda.reset_peak_memory_stats()
        call()
        peak = torch.cuda.max_memory_allocated() - bytes_before
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=torch.cuda.current_stream(), capture_error_mode="thread_local"):
            outputs = call()
    # The graph reads the weights that `call` owns.
    graph.owner = call  # type: ignore[attr-defined]
    return Runtime(graph.replay, waiter(device), lambda: outputs, peak)


def pytorch(mode: str, module: nn.Module, inputs: Tensors, precision: str, device: str) -> Runtime:
    before = torch.cuda.memory_allocated()
    forward = compiled(mode, InPrecision(module, working_type(precision)).eval(), precision)
    return stepper(lambda: forward(*inputs.values()), device, ATTENTION_BY_PREFERENCE, before)


def onnxruntime(path: Path, inputs: Tensors, threads: int) -> Runtime:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    session = ort.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    arrays = {name: tensor.numpy() for name, tensor in inputs.items()}
    return _direct(lambda: session.run(None, arrays))


def openvino(path: Path, inputs: Tensors, threads: int, precision: str = "fp32") -> Runtime:
    # OpenVINO reports its use over the network unless this package is absent.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino as ov

    # Left alone, it computes in bf16 on processors with AMX and uses one thread of each core.
    settings = {
        "INFERENCE_PRECISION_HINT": precision.replace("fp", "f"),
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
        "ENABLE_HYPER_THREADING": True,
        "ENABLE_CPU_PINNING": False,
    }
    request = ov.Core().compile_model(path, "CPU", settings).create_infer_request()
    arrays = {name: tensor.numpy() for name, tensor in inputs.items()}
    return _direct(lambda: request.infer(arrays, share_inputs=True, share_outputs=True).to_tuple())
