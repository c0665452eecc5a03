"""One row of the table, measured in a process of its own."""

import os
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch
import torch._inductor.config
from torch import Tensor

from benchmarks import peers, runtime
from benchmarks.model import Tensors
from benchmarks.models import MODELS
from benchmarks.options import CORES, ONNX_PEERS, PYTORCH_PEERS, Options
from benchmarks.result import Result
from benchmarks.runtime import Runtime
from benchmarks.session import Session
from benchmarks.suites import MAX_LENGTH, Case

# Relative to an output's largest magnitude. bf16 keeps three bits fewer than fp16 and tf32.
TOLERANCES = {"fp32": 2e-4, "tf32": 2e-2, "fp16": 2e-2, "bf16": 8 * 2e-2}
MIB = 1 << 20


def type_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def bind(session: Session, tensors: Tensors) -> None:
    for name, x in tensors.items():
        session.bind(name, type_name(x.dtype), x.shape, x.data_ptr(), x.nbytes)


class Row:
    def __init__(self, case: Case, options: Options) -> None:
        self.case, self.options, self.result = case, options, Result(case)
        self.runtimes: dict[str, Runtime] = {}
        self.sessions: dict[str, Session] = {}
        self.model, self.path = MODELS[case.model], options.onnx_path(case.model)
        self.peers, self.on_gpu = options.peers_of(case), options.backend == "cuda"

        cores = max(CORES // min(options.jobs, len(options.cases)), 1)
        torch._inductor.config.compile_threads = min(2 * cores, 8) if cores > 1 else 1
        torch.set_num_threads(cores if self.on_gpu else options.threads)
        torch.set_grad_enabled(False)
        self.stream = 0
        if self.on_gpu:
            torch.cuda.set_stream(torch.cuda.Stream())  # type: ignore[no-untyped-call]
            self.stream = torch.cuda.current_stream().cuda_stream
            self.result.device = torch.cuda.get_device_name()
        else:
            self.result.device = f"{torch.cpu.get_capabilities()['cpu_name']}, {options.threads} threads"
        self.wait = runtime.waiter(options.backend)

        self.stock = self.model.stock().to(options.backend)
        self.inputs = self.sample(case.length)
        self.expected = self.reference(self.inputs)

    def sample(self, length: int) -> Tensors:
        sample = self.model.sample(self.case.batch, length)
        return {name: tensor.to(self.options.backend) for name, tensor in sample.items()}

    def reference(self, inputs: Tensors) -> Sequence[Tensor]:
        peers.allow_tf32(False)
        return self.stock(*inputs.values())  # type: ignore[no-any-return]

    def poisoned_outputs(self, like: Sequence[Tensor]) -> Tensors:
        outputs = [torch.full(x.shape, torch.nan, device=x.device) for x in like]
        return dict(zip(self.model.output_names, outputs, strict=True))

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
            total_ms = runtime.once_ms(lambda: self.runtimes.update({name: make(name)}))
            self.result.build_s.setdefault(name, total_ms / 1e3)

    def prepare(self) -> None:
        """The step that needs no ONNX file."""
        for name in self.peers:
            if name in PYTORCH_PEERS:
                self.add(name, self.pytorch)
        self.wait()
        torch.cuda.empty_cache()

    def pytorch(self, mode: str) -> Runtime:
        module = self.model.fastest(self.stock)
        return peers.pytorch(mode, module, self.inputs, self.case.precision, self.options.backend)

    def onnx_peer(self, name: str) -> Runtime:
        return getattr(peers, name)(self.path, self.inputs, self.options.threads)  # type: ignore[no-any-return]

    def build(self, variant: str) -> None:
        if variant == "generic":
            # Read when a device opens, and measure() has closed it.
            os.environ["TENON_CUDA_GENERIC"] = "1"
        self.add(variant, self.tenon)
        for name in self.peers:
            if name in ONNX_PEERS and name not in self.runtimes:
                self.add(name, self.onnx_peer)

    def configure(self, name: str, session: Session) -> None:
        """An engine for every batch and length up to the suite's limits, tuned for this row's."""
        batch, length = self.case.max_batch, max(MAX_LENGTH, self.case.length)
        for input_name, tensor in self.inputs.items():
            fixed = tensor.shape[1:]
            least, most = ((1, 1), (batch, length)) if self.case.length else ((1, *fixed), (batch, *fixed))
            session.add_range(input_name, least, tensor.shape, most)

    def built_session(self, name: str) -> Session:
        session = self.sessions[name] = Session(self.options.library)
        self.configure(name, session)
        settings = self.options.backend, self.case.precision, self.options.threads, name == "refittable"
        self.result.build_s[name] = runtime.once_ms(lambda: session.build(self.path, *settings)) / 1e3
        return session

    def tenon(self, name: str) -> Runtime:
        return self.started(self.built_session(name))

    def started(self, session: Session) -> Runtime:
        outputs = self.poisoned_outputs(self.expected)
        bind(session, self.inputs | outputs)
        enqueue = session.enqueuer(self.stream)
        enqueue()
        session.synchronize()
        return Runtime(enqueue, self.wait, lambda: list(outputs.values()))

    def error_of(self, each: Runtime) -> float:
        return runtime.relative_error(each, self.expected)

    def expect_small(self, error: float) -> None:
        if error > TOLERANCES[self.case.precision]:
            raise ValueError(f"outputs differ from PyTorch's in fp32 by {error:.1e}")

    def check_all(self) -> dict[str, Runtime]:
        """The runtimes that have been right so far."""
        for name in self.runtimes.keys() - self.result.failures.keys():
            with self.attempt(name):
                self.result.error[name] = self.error_of(self.runtimes[name])
                self.expect_small(self.result.error[name])
        return {name: each for name, each in self.runtimes.items() if name not in self.result.failures}

    def time(self) -> None:
        result, right = self.result, self.check_all()
        ours = right.keys() - set(self.peers)
        first = {name: [x.clone() for x in right[name].outputs()] for name in ours}
        medians = runtime.median_ms(right, self.options.seconds)
        for name in ours:
            if not all(map(torch.equal, first[name], right[name].outputs())):
                result.failures[name] = "outputs changed between runs"
        # Again, since a race or stale state may show only after many runs.
        medians = {name: medians[name] for name in self.check_all()}
        result.median_ms = medians | result.median_ms
        # A ratio to the peers that are left would flatter Tenon.
        if self.peers and medians.keys() >= set(self.peers):
            fastest = min(medians[name] for name in self.peers)
            result.speedup |= {name: fastest / medians[name] for name in ours & medians.keys()}
        if self.options.kernels:
            result.layers |= {
                name: session.layers() for name, session in self.sessions.items() if name in right
            }
            for name in right.keys() - result.kernels:
                with self.attempt(f"profile of {name}"):
                    result.kernels[name] = runtime.kernels(right[name])

    def close_engines(self) -> None:
        self.runtimes = {name: each for name, each in self.runtimes.items() if name in self.peers}
        while self.sessions:
            self.sessions.popitem()[1].close()

    def measure(self, variant: str) -> None:
        self.time()
        # An engine sets memory aside for its largest shape, and the peer only for the row's.
        is_largest = self.case.batch == self.case.max_batch and self.case.length in (0, MAX_LENGTH)
        if not (self.on_gpu and is_largest and variant in self.result.median_ms):
            self.close_engines()
            return
        free = torch.cuda.mem_get_info()[0]
        self.close_engines()
        held = torch.cuda.mem_get_info()[0] - free + sum(x.nbytes for x in self.expected)
        peaks = {name: each.peak_bytes for name, each in self.runtimes.items() if each.peak_bytes}
        self.result.memory_mib |= {name: size / MIB for name, size in (peaks | {variant: held}).items()}
