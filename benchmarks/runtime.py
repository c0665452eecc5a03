"""What is timed: every runtime is two calls, measured by the same loop."""

import json
import math
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from benchmarks.result import Kernel

ROUNDS = 5
# Parts the runs in a profile.
PAUSE_S = 0.01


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


def charge(launches: list[Any]) -> list[Kernel]:
    """Kernels may overlap, so each is charged only its time after earlier ones ended."""
    runs: list[list[Kernel]] = []
    busy_until = -math.inf
    for launch in sorted(launches, key=lambda each: each["ts"]):
        start, end = launch["ts"], launch["ts"] + launch["dur"]
        if start - busy_until > 1e6 * PAUSE_S / 2:
            runs.append([])
        charged = max(end - max(start, busy_until), 0)
        runs[-1].append(Kernel(launch["name"][:200], launch["args"].get("grid"), charged))
        busy_until = max(busy_until, end)
    # The profiler may miss some of the first run.
    count = statistics.mode(map(len, reversed(runs)))
    return [
        replace(same[0], microseconds=statistics.median(each.microseconds for each in same))
        for same in zip(*(run for run in runs if len(run) == count), strict=True)
    ]


def kernels(runtime: Runtime, runs: int = 7) -> list[Kernel]:
    """The GPU's work in one inference, in order, each with its median time."""
    with torch.profiler.profile() as profiler:
        for _ in range(runs):
            runtime.run()
            time.sleep(PAUSE_S)
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder, "trace.json")
        profiler.export_chrome_trace(str(trace))
        events = json.loads(trace.read_text())["traceEvents"]
    return charge([each for each in events if each.get("cat") in ("kernel", "gpu_memcpy", "gpu_memset")])
