"""Gives each export and each row a process, so that they overlap and one's crash spares the rest."""

import faulthandler
import multiprocessing
import os
import sys
import time
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from typing import Any

from benchmarks.export import export
from benchmarks.options import Case, Options
from benchmarks.row import Result, Row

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
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=(theirs, steps, *arguments))
        self.process.start()
        self.deadline = time.monotonic() + timeout
        theirs.close()

    def resume(self) -> None:
        self.deadline = time.monotonic() + self.timeout
        if not self.failure and self.process.is_alive():
            self.pipe.send(None)

    def answer(self) -> Any:
        """What the current step yields, or None once the process has failed."""
        if self.failure:
            return None
        try:
            if self.pipe.poll(max(self.deadline - time.monotonic(), 0)):
                return self.pipe.recv()
            self.failure = f"no answer in {self.timeout:g} s"
        except (EOFError, ConnectionError):
            self.process.join(5)
            self.failure = f"ended with status {self.process.exitcode}"
        self.stop()
        return None

    def stop(self) -> None:
        self.process.kill()
        self.process.join()


def _export(model: str, options: Options) -> Iterator[None]:
    options.onnx_path(model).unlink(missing_ok=True)
    export(model, options.onnx_path(model), options.exporter == "dynamo")
    yield


def _row(case: Case, options: Options) -> Iterator[Result | None]:
    row = Row(case, options)
    row.compile_pytorch()
    yield None
    row.build()
    yield None
    yield row.measure()


def _measure_together(cases: list[Case], models: set[str], options: Options) -> Iterator[Result]:
    exports = [Worker(options.timeout, _export, model, options) for model in models]
    rows = [Worker(options.timeout, _row, case, options) for case in cases]
    try:
        for worker in exports + rows:
            worker.answer()
        for worker in exports:
            worker.stop()
        if options.build_together:
            for worker in rows:
                worker.resume()
            for worker in rows:
                worker.answer()
        for case, worker in zip(cases, rows, strict=True):
            if not options.build_together:
                worker.resume()
                worker.answer()
            worker.resume()
            result = worker.answer()
            worker.stop()
            yield result or Result(case, failures={"process": worker.failure})
    finally:
        for worker in exports + rows:
            worker.stop()


def measure_all(options: Options) -> Iterator[Result]:
    # For the workers: the exporter warns of much that users cannot act on.
    os.environ.setdefault("PYTHONWARNINGS", "ignore")
    cases = options.cases()
    exported = {
        model for model in options.models if options.reuse_exports and options.onnx_path(model).exists()
    }
    for first in range(0, len(cases), options.jobs):
        group = cases[first : first + options.jobs]
        models = {case.model for case in group} - exported
        exported |= models
        yield from _measure_together(group, models, options)
