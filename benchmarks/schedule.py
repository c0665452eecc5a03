"""Gives each export and each row a process, so that they overlap and one's crash spares the rest.

Only those processes import PyTorch, which takes seconds.
"""

import faulthandler
import multiprocessing
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from benchmarks.options import Options
from benchmarks.result import Result
from benchmarks.suites import DECODERS, Case

Steps = Callable[..., Iterator[Any]]


def _serve(parent: Connection, steps: Steps, *arguments: Any) -> None:
    faulthandler.enable()
    # Standard output is the table's alone.
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    for answer in steps(*arguments):
        parent.send(answer)
        parent.recv()


class Worker:
    """Runs a generator in another process: up to its first `yield` at once, and onward on `resume`."""

    def __init__(self, timeout: float, steps: Steps, *arguments: Any) -> None:
        context = multiprocessing.get_context("spawn")
        self.timeout, self.failure = timeout, ""
        self.latest: Any = None
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=(theirs, steps, *arguments))
        self.process.start()
        self.deadline = time.monotonic() + timeout
        theirs.close()

    def resume(self) -> None:
        self.deadline = time.monotonic() + self.timeout
        # wait() reports a process that has ended.
        with suppress(ConnectionError):
            self.pipe.send(None)

    def wait(self) -> None:
        """Sets `latest` to what the current step yields, or sets `failure`."""
        if self.failure:
            return
        try:
            if self.pipe.poll(max(self.deadline - time.monotonic(), 0)):
                self.latest = self.pipe.recv()
                return
            self.failure = f"no answer in {self.timeout:g} s"
        except (EOFError, ConnectionError):
            self.process.join(5)
            self.failure = f"ended with status {self.process.exitcode}"
        self.stop()

    def stop(self) -> None:
        self.process.kill()
        self.process.join()


def _export(model: str, options: Options) -> Iterator[None]:
    import torch

    from benchmarks.export import export

    torch.set_num_threads(1)
    options.onnx_path(model).unlink(missing_ok=True)
    export(model, options.onnx_path(model), options.exporter == "dynamo")
    yield


def _row(case: Case, options: Options) -> Iterator[Result]:
    from benchmarks.costs import CostsRow
    from benchmarks.decode import DecodeRow
    from benchmarks.row import Row

    row = (CostsRow if case.suite == "costs" else DecodeRow if case.model in DECODERS else Row)(case, options)
    row.prepare()
    yield row.result
    for variant in options.variants_of(case):
        row.build(variant)
        yield row.result
        row.measure(variant)
        yield row.result


def _step_together(workers: list[Worker]) -> None:
    for worker in workers:
        worker.resume()
    for worker in workers:
        worker.wait()


def _build_groups(cases: list[Case], options: Options) -> Iterator[list[Case]]:
    """Rows that build at the same time. A row whose build is being timed stays alone."""
    shared = [case for case in cases if case.suite != "costs"]
    for first in range(0, len(shared), options.build_jobs):
        yield shared[first : first + options.build_jobs]
    yield from ([case] for case in cases if case not in shared)


def _build_and_time(rows: dict[Case, Worker], options: Options) -> Iterator[Result]:
    for variant in ("tenon", "generic"):
        wanted = {case: worker for case, worker in rows.items() if variant in options.variants_of(case)}
        _step_together(list(wanted.values()))
        for case, worker in wanted.items():
            _step_together([worker])
            if variant == options.variants_of(case)[-1]:
                worker.stop()
                result = worker.latest or Result(case)
                if worker.failure:
                    result.failures["process"] = worker.failure
                yield result


def _measure_together(cases: list[Case], models: set[str], options: Options) -> Iterator[Result]:
    start = time.monotonic()
    exports = {model: Worker(options.timeout, _export, model, options) for model in models}
    rows = {case: Worker(options.timeout, _row, case, options) for case in cases}
    try:
        for model, worker in exports.items():
            worker.wait()
            worker.stop()
            if worker.failure:
                print(f"FAILED export of {model}: {worker.failure}", file=sys.stderr)
        for worker in rows.values():
            worker.wait()
        print(f"Prepared {len(rows)} rows in {time.monotonic() - start:.0f} s", file=sys.stderr, flush=True)
        for group in _build_groups(cases, options):
            yield from _build_and_time({case: rows[case] for case in group}, options)
    finally:
        for worker in [*exports.values(), *rows.values()]:
            worker.stop()


def measure_all(options: Options) -> Iterator[Result]:
    # For the workers: the exporter warns of much that users cannot act on.
    os.environ.setdefault("PYTHONWARNINGS", "ignore")
    cases = list(dict.fromkeys(options.cases))
    exported = {
        case.model for case in cases if options.reuse_exports and options.onnx_path(case.model).exists()
    }
    for first in range(0, len(cases), options.jobs):
        group = cases[first : first + options.jobs]
        models = {case.model for case in group} - exported
        exported |= models
        yield from _measure_together(group, models, options)
