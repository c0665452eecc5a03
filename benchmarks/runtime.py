"""What is timed: every runtime is two calls, measured by the same loop."""

import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from benchmarks.result import Kernel

ROUNDS = 5


@dataclass
class Runtime:
    launch: Callable[[], object]
    wait: Callable[[], object]
    outputs: Callable[[], Sequence[Tensor]]
    peak_bytes: int | None = None

    def run(self) -> None:
        self.launch()
        self.wait()


def waiter(device: str) -> Callable[[], object]:
    """Waits for PyTorch's current stream, on which every runtime launches."""
    return torch.cuda.current_stream().synchronize if device == "cuda" else lambda: None


def difference(found: Sequence[Tensor], expected: Sequence[Tensor]) -> float:
    """The largest difference, relative to its output's largest magnitude. NaN counts as infinite."""
    errors = [(x - y).abs().max() / y.abs().max() for x, y in zip(found, expected, strict=True)]
    return float(torch.stack(errors).nan_to_num(torch.inf, torch.inf).max())


def relative_error(runtime: Runtime, expected: Sequence[Tensor]) -> float:
    runtime.run()
    return difference(runtime.outputs(), expected)


def once_ms(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return (time.perf_counter() - start) * 1e3


def sample_ms(launch: Callable[[], object], wait: Callable[[], object], seconds: float) -> list[float]:
    samples: list[float] = []
    clock = time.perf_counter
    end = clock() + seconds
    while not samples or clock() < end:
        start = clock()
        launch()
        wait()
        samples.append((clock() - start) * 1e3)
    return samples


def median_ms(runtimes: dict[str, Runtime], seconds: float) -> dict[str, float]:
    """Times the runtimes in turns, so that a drift in clocks or load falls on all alike."""
    samples: dict[str, list[float]] = {name: [] for name in runtimes}
    for _ in range(ROUNDS):
        for name, runtime in runtimes.items():
            # Refills the caches, and outlasts the spinning of the previous runtime's idle threads.
            sample_ms(runtime.launch, runtime.wait, seconds / ROUNDS / 4)
            samples[name] += sample_ms(runtime.launch, runtime.wait, seconds / ROUNDS)
    return {name: statistics.median(times) for name, times in samples.items()}


def kernels(runtime: Runtime, runs: int = 10) -> list[Kernel]:
    """The GPU's work in one inference, longest first."""
    with torch.profiler.profile() as profiler:
        for _ in range(runs):
            runtime.run()
    found = [
        Kernel(event.key, event.count / runs, event.self_device_time_total / runs)
        for event in profiler.key_averages()
        if event.device_type.name == "CUDA"
    ]
    return sorted(found, key=lambda kernel: -kernel.total_us)
