"""What a user pays beside the steady latency: starting, new shapes and buffers, sharing, diagnostics."""

import os
import statistics
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import onnx

from benchmarks import runtime
from benchmarks.model import Tensors
from benchmarks.options import Options
from benchmarks.row import Row, bind
from benchmarks.session import Session
from benchmarks.suites import Case

NEW_LENGTHS = (9, 45, 77, 100, 200, 333, 384, 500)


class CostsRow(Row):
    def __init__(self, case: Case, options: Options) -> None:
        # The driver keeps compiled kernels on disk, where earlier builds would shorten this one.
        os.environ["CUDA_CACHE_DISABLE"] = "1"
        super().__init__(case, options)
        self.costs = self.result.costs

    def configure(self, name: str, session: Session) -> None:
        super().configure(name, session)
        if name == "marked":
            norms = [node for node in onnx.load(self.path).graph.node if "Norm" in node.op_type]
            session.mark_debug(norms[len(norms) // 2].output[0])

    def build(self, variant: str) -> None:
        for name in ("tenon", "refittable", "marked"):
            self.add(name, self.tenon)

    def measure(self, variant: str) -> None:
        self.time()
        medians = self.result.median_ms
        if "tenon" not in medians:
            return
        self.costs |= {"Build (s)": self.result.build_s["tenon"], "Usual call (ms)": medians["tenon"]}
        for name, title in (("refittable", "Refittable"), ("marked", "A debug tensor and no listener")):
            if name in medians:
                self.costs[f"{title}, over plain (%)"] = 100 * (medians[name] / medians["tenon"] - 1)
        steps = self.snapshot, self.refit, self.concurrent, self.new_addresses, self.on_host, self.new_lengths
        for step in (*steps, self.load):
            with self.attempt(step.__name__):
                step()

    def median_ms(self, call: Callable[[], object]) -> float:
        return statistics.median(runtime.sample_ms(call, lambda: None, self.options.seconds))

    def call_ms(self, tensors: Tensors) -> float:
        """Launch and wait, on tensors that are bound first."""
        bind(self.sessions["tenon"], tensors)
        self.wait()
        return runtime.once_ms(self.runtimes["tenon"].run)

    def snapshot(self) -> None:
        self.costs["Deployment snapshot (us)"] = 1e3 * self.median_ms(self.sessions["tenon"].snapshot)

    def refit(self) -> None:
        session = self.sessions["refittable"]
        session.copy_weights()
        # It also builds the kernels that validate weights.
        self.costs["An engine's first refit from device memory (ms)"] = runtime.once_ms(session.refit)
        time = self.median_ms(session.refit)
        self.expect_small(self.error_of(self.runtimes["refittable"]))
        self.costs["Refit of every weight from device memory (ms)"] = time

    def concurrent(self) -> None:
        calls = max(int(2e3 * self.options.seconds / self.result.median_ms["tenon"]), 2)
        percentiles = statistics.quantiles(self.sessions["tenon"].run_concurrently(4, calls), n=100)
        self.costs["Four contexts at once, median (ms)"] = percentiles[49]
        self.costs["Four contexts at once, p99 (ms)"] = percentiles[98]

    def new_addresses(self) -> None:
        count = 100 if self.on_gpu else 3
        outputs = [self.poisoned_outputs(self.expected) for _ in range(count)]
        sets = [{name: x.clone() for name, x in self.inputs.items()} | each for each in outputs]
        fresh = statistics.median(map(self.call_ms, sets))
        usual = statistics.median(map(self.call_ms, [sets[-1]] * count))
        self.expect_small(max(runtime.difference(list(each.values()), self.expected) for each in outputs))
        self.costs["A call with new addresses, over the usual (us)"] = 1e3 * (fresh - usual)
        self.runtimes["tenon"] = self.started(self.sessions["tenon"])

    def on_host(self) -> None:
        self.costs["`run`, host to host (ms)"] = self.median_ms(self.sessions["tenon"].run_on_host)

    def new_lengths(self) -> None:
        times = []
        for length in NEW_LENGTHS if self.case.length else ():
            inputs = self.sample(length)
            expected = self.reference(inputs)
            outputs = self.poisoned_outputs(expected)
            times.append(self.call_ms(inputs | outputs))
            self.expect_small(runtime.difference(list(outputs.values()), expected))
        if times:
            self.costs["First call at a new length, median (ms)"] = statistics.median(times)
            self.costs["First call at a new length, worst (ms)"] = max(times)

    def load(self) -> None:
        def start(path: Path, name: str) -> runtime.Runtime:
            self.sessions[name] = Session(self.options.library)
            self.sessions[name].load(path)
            return self.started(self.sessions[name])

        with tempfile.TemporaryDirectory(dir=self.options.exports) as folder:
            path = Path(folder, "saved.engine")
            self.sessions["tenon"].save(path)
            # The device closes with them, so no kernel stays loaded.
            self.close_engines()
            self.add("loaded", partial(start, path))
        if "loaded" in self.check_all():
            self.costs["Saved engine to first answer (s)"] = self.result.build_s["loaded"]
