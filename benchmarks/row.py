"""One row of the table, measured in a process of its own."""

import os
import statistics
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import torch

from benchmarks import peers, runtime
from benchmarks.models import MAX_LENGTH, MODELS
from benchmarks.options import CORES, Case, Options
from benchmarks.runtime import Kernel, Runtime
from benchmarks.session import Session

# Relative to an output's largest magnitude. bf16 keeps three bits fewer than fp16 and tf32.
TOLERANCES = {"fp32": 2e-4, "tf32": 2e-2, "fp16": 2e-2, "bf16": 8 * 2e-2}


@dataclass
class Result:
    """Dictionaries are keyed by runtime. Only a runtime with right outputs has a median."""

    case: Case
    device: str = ""
    median_ms: dict[str, float] = field(default_factory=dict)
    build_s: dict[str, float] = field(default_factory=dict)
    error: dict[str, float] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    kernels: dict[str, list[Kernel]] = field(default_factory=dict)
    snapshot_us: float | None = None
    refit_ms: float | None = None


class Row:
    def __init__(self, case: Case, options: Options) -> None:
        self.case, self.options, self.result = case, options, Result(case)
        self.runtimes: dict[str, Runtime] = {}
        self.sessions: dict[str, Session] = {}
        self.model, self.path = MODELS[case.model], options.onnx_path(case.model)

        os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = str(max(2 * CORES // options.jobs, 1))
        on_gpu = options.backend == "cuda"
        torch.set_num_threads(max(CORES // options.jobs, 1) if on_gpu else options.threads)
        torch.set_grad_enabled(False)
        if on_gpu:
            torch.cuda.set_stream(torch.cuda.Stream())  # type: ignore[no-untyped-call]
        self.result.device = (
            torch.cuda.get_device_name() if on_gpu else torch.cpu.get_capabilities()["cpu_name"]
        )

        self.stock = self.model.stock().to(options.backend)
        sample = self.model.sample(case.batch, case.length)
        self.inputs = {name: tensor.to(options.backend) for name, tensor in sample.items()}
        peers.allow_tf32(False)
        self.expected = self.stock(*self.inputs.values())

    @contextmanager
    def attempt(self, name: str) -> Iterator[None]:
        """A failure costs only the step that failed."""
        try:
            yield
        except Exception as error:
            traceback.print_exc()
            self.result.failures[name] = f"{type(error).__name__}: {error}"[:500]

    def add(self, name: str, make: Callable[[str], Runtime]) -> None:
        with self.attempt(name):
            start = time.perf_counter()
            self.runtimes[name] = make(name)
            self.result.build_s[name] = time.perf_counter() - start

    def compile_pytorch(self) -> None:
        """The step that needs no ONNX file."""

        def make(mode: str) -> Runtime:
            module = self.model.fastest(self.stock)
            return peers.pytorch(mode, module, self.inputs, self.case.precision, self.options.backend)

        for name in self.options.peers:
            if name not in ("onnxruntime", "openvino"):
                self.add(name, make)

    def build(self) -> None:
        for name in ["tenon", "refittable"] if self.options.refittable else ["tenon"]:
            self.add(name, self.tenon)
        for name in self.options.peers:
            if name in ("onnxruntime", "openvino"):
                self.add(
                    name, lambda peer: getattr(peers, peer)(self.path, self.inputs, self.options.threads)
                )

    def tenon(self, name: str) -> Runtime:
        """An engine for every batch in the run and every length, tuned for this row's."""
        session = self.sessions[name] = Session(self.options.library)
        batch, length = max(self.options.batches), max(MAX_LENGTH, self.case.length)
        for input_name, tensor in self.inputs.items():
            fixed = tensor.shape[1:]
            least, most = ((1, 1), (batch, length)) if self.case.length else ((1, *fixed), (batch, *fixed))
            session.add_range(input_name, least, tensor.shape, most)
        backend = self.options.backend
        session.build(self.path, backend, self.case.precision, self.options.threads, name == "refittable")
        outputs = [torch.full(x.shape, torch.nan, device=backend) for x in self.expected]
        for bound, x in (self.inputs | dict(zip(self.model.output_names, outputs, strict=True))).items():
            session.bind(bound, str(x.dtype).removeprefix("torch."), x.shape, x.data_ptr(), x.nbytes)
        enqueue = session.enqueuer(torch.cuda.current_stream().cuda_stream if backend == "cuda" else 0)
        enqueue()
        session.synchronize()
        return Runtime(enqueue, runtime.waiter(backend), lambda: outputs)

    def check(self, name: str) -> None:
        error = self.result.error[name] = runtime.relative_error(self.runtimes[name], self.expected)
        if error > TOLERANCES[self.case.precision]:
            raise ValueError(f"outputs differ from PyTorch's in fp32 by {error:.1e}")

    def check_all(self) -> dict[str, Runtime]:
        """The runtimes that have been right so far."""
        for name in self.runtimes.keys() - self.result.failures.keys():
            with self.attempt(name):
                self.check(name)
        return {name: each for name, each in self.runtimes.items() if name not in self.result.failures}

    def time_diagnostics(self, session: Session) -> None:
        def median_ms(call: Callable[[], object]) -> float:
            return statistics.median(runtime.sample_ms(call, lambda: None, self.options.seconds))

        self.result.snapshot_us = 1e3 * median_ms(session.snapshot)
        session.copy_weights()
        self.result.refit_ms = median_ms(session.refit)

    def measure(self) -> Result:
        right = self.check_all()
        medians = runtime.median_ms(right, self.options.seconds)
        if "refittable" in right:
            with self.attempt("refit"):
                self.time_diagnostics(self.sessions["refittable"])
        # Again, since a race or stale state may show only after many runs.
        self.result.median_ms = {name: medians[name] for name in self.check_all()}
        if self.options.kernels:
            with self.attempt("profiler"):
                self.result.kernels = {name: runtime.kernels(each) for name, each in self.runtimes.items()}
        return self.result
