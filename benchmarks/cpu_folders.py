"""Times folders in ONNX's test layout on the CPU, beside ONNX Runtime and OpenVINO."""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor

from benchmarks import peers, runtime
from benchmarks.options import BUILD, ONNX_PEERS
from benchmarks.runtime import Runtime
from benchmarks.session import Session

# In int8, a sum that rounds the other way moves a code by a whole step, and later layers amplify that.
TOLERANCES = {"fp32": 2e-4, "bf16": 0.16, "int8": 0.16}
WARM_UP_S, ROUND_S = 0.04, 0.08


class Folder:
    def __init__(self, path: Path, options: argparse.Namespace) -> None:
        self.model, self.options = path / "model.onnx", options
        graph = onnx.load(self.model).graph
        weights = {weight.name for weight in graph.initializer}

        def read(kind: str, names: list[str]) -> dict[str, Tensor]:
            files = [path / "test_data_set_0" / f"{kind}_{i}.pb" for i in range(len(names))]
            arrays = [onnx.numpy_helper.to_array(onnx.load_tensor(file)) for file in files]
            batches = [np.concatenate([x] * options.batch) if x.ndim > 0 else x for x in arrays]
            return {name: torch.tensor(x) for name, x in zip(names, batches, strict=True)}

        self.inputs = read("input", [each.name for each in graph.input if each.name not in weights])
        self.expected = read("output", [each.name for each in graph.output])
        self.precision = "bf16" if options.precision == "bf16" else "fp32"

    def tenon(self) -> Runtime:
        session = Session(BUILD / "lib/libtenon_benchmark.so")
        for name, x in self.inputs.items():
            session.add_range(name, x.shape, x.shape, x.shape)
        session.build(self.model, "cpu", self.precision, self.options.threads, False)
        outputs = {name: torch.zeros_like(x) for name, x in self.expected.items()}
        for name, x in (self.inputs | outputs).items():
            session.bind(name, str(x.dtype).removeprefix("torch."), x.shape, x.data_ptr(), x.nbytes)
        enqueue = session.enqueuer(0)
        # The second call of each sample is the same for all runtimes, and here keeps the session alive.
        return Runtime(enqueue, lambda: session, lambda: list(outputs.values()))

    def latencies_ms(self) -> dict[str, float]:
        """A peer that fails or is wrong gets no time."""
        given = self.model, self.inputs, self.options.threads
        makers: dict[str, Callable[[], Runtime]] = {
            "tenon": self.tenon,
            "onnxruntime": lambda: peers.onnxruntime(*given),
            "openvino": lambda: peers.openvino(*given, self.precision),
        }
        right = {}
        for name in ["tenon", *self.options.peers]:
            try:
                candidate = makers[name]()
                error = runtime.relative_error(candidate, list(self.expected.values()))
                if error > TOLERANCES[self.options.precision]:
                    raise ValueError(f"its outputs are off by {error:.1e}")
                right[name] = candidate
            except Exception as failure:
                if name == "tenon":
                    raise
                print(f"{self.model}: {name}: {str(failure)[:200]}", file=sys.stderr)
        samples: dict[str, list[float]] = {name: [] for name in right}
        for _ in range(self.options.rounds):
            for name, each in right.items():
                # A short call needs its caches refilled, and the others' idle threads to stop spinning.
                first = runtime.sample_ms(each.launch, each.wait, WARM_UP_S)
                is_long = first[0] > 10 * 1e3 * WARM_UP_S
                samples[name] += first if is_long else runtime.sample_ms(each.launch, each.wait, ROUND_S)
        return {name: statistics.median(times) for name, times in samples.items()}

    def first_answers(self) -> tuple[dict[str, float], dict[str, float]]:
        """Milliseconds and peak resident MiB of fresh processes, each from its runtime's saved form."""
        with tempfile.TemporaryDirectory() as scratch:
            threads = str(self.options.threads)
            engine, inputs = Path(scratch, "model.tenon"), Path(scratch, "inputs.npz")
            np.savez(inputs, allow_pickle=False, **{name: x.numpy() for name, x in self.inputs.items()})
            shapes = ",".join(f"{name}:{'x'.join(map(str, x.shape))}" for name, x in self.inputs.items())
            tenon = BUILD / "bin/tenon"
            settings = ["--backend", "cpu", "--precision", self.precision, "--threads", threads]
            _run(tenon, "build", self.model, "-o", engine, "--opt-shapes", shapes, *settings)

            def start(name: str) -> tuple[float, float]:
                if name != "tenon":
                    script = Path(__file__).with_name("cpu_start.py")
                    seconds, peak = _run(sys.executable, script, name, self.model, scratch, threads).split()
                    return 1e3 * float(seconds), int(peak) / 2**20
                began = time.perf_counter()
                printed = _run("time", "-f%M", "-o/dev/stdout", tenon, "run", engine, "--inputs", inputs)
                return 1e3 * (time.perf_counter() - began), int(printed.split()[-1]) / 2**10

            names = ["tenon", *self.options.peers]
            turns = names * (1 + self.options.rounds)
            starts: dict[str, list[tuple[float, float]]] = {name: [] for name in names}
            for name in sorted(turns) if self.options.back_to_back else turns:
                starts[name].append(start(name))
        times = {name: statistics.median(ms for ms, _ in each[1:]) for name, each in starts.items()}
        return times, {name: statistics.median(mib for _, mib in each[1:]) for name, each in starts.items()}


def _run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cpu_folders", description=__doc__)
    add = parser.add_argument
    add("folders", nargs="+", type=Path)
    add("--precision", choices=TOLERANCES, default="fp32", help="int8 says that the models are quantised")
    add("--threads", type=int, default=1)
    add("--batch", type=int, default=1, help="repeat each folder's batch this often")
    add("--peers", nargs="+", choices=ONNX_PEERS, default=ONNX_PEERS)
    add("--rounds", type=int, default=5, help="turns that each runtime gets (default: 5)")
    add("--start-up", action="store_true", help="measure a fresh process's first answer and peak memory")
    add("--back-to-back", action="store_true", help="with --start-up: each runtime's starts in a row")
    options = parser.parse_args()
    if options.precision == "bf16" and (options.peers != ["openvino"] or options.start_up):
        parser.error("bf16 has only latencies, and only with --peers openvino")

    print("| Model | Unit | Tenon | ONNX Runtime | OpenVINO | Best peer over Tenon |\n" + "|---" * 6 + "|")
    for path in options.folders:
        folder = Folder(path, options)
        rows = folder.first_answers() if options.start_up else [folder.latencies_ms()]
        for unit, row in zip(["ms", "MiB"], rows, strict=False):
            cells = [f"{row[name]:.4g}" if name in row else "" for name in ["tenon", *ONNX_PEERS]]
            best = min((row[name] for name in ONNX_PEERS if name in row), default=float("nan"))
            print(f"| {path.name} | {unit} | {' | '.join(cells)} | {best / row['tenon']:.2f} |", flush=True)


if __name__ == "__main__":
    main()
