"""The command line."""

import argparse
import os
from dataclasses import dataclass
from pathlib import Path

import torch

from benchmarks.models import MODELS

BUILD = Path(__file__).resolve().parent.parent / "build"
PEERS = ["compile", "max-autotune", "eager", "onnxruntime", "openvino"]
CORES = len(os.sched_getaffinity(0))


@dataclass(frozen=True)
class Case:
    model: str
    precision: str
    batch: int
    length: int  # 0 for a model without a sequence

    def __str__(self) -> str:
        return f"{self.model} {self.precision} {self.batch}" + (f"x{self.length}" if self.length else "")


@dataclass(frozen=True)
class Options:
    backend: str
    models: list[str]
    precisions: list[str]
    batches: list[int]
    lengths: list[int]
    peers: list[str]
    threads: int
    seconds: float
    jobs: int
    timeout: float
    exporter: str
    exports: Path
    reuse_exports: bool
    build_together: bool
    refittable: bool
    kernels: bool
    library: Path
    json: Path

    def cases(self) -> list[Case]:
        return [
            Case(model, precision, batch, length)
            for precision in self.precisions
            for batch in self.batches
            for model in self.models
            for length in (self.lengths if MODELS[model].has_length else [0])
        ]

    def onnx_path(self, model: str) -> Path:
        return self.exports / f"{model}-{self.exporter}.onnx"


def parse() -> Options:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Times Tenon beside its peers.")
    add = parser.add_argument
    add("--backend", choices=["cpu", "cuda"], help="default: cuda if PyTorch sees a GPU")
    add("--models", nargs="+", choices=MODELS, default=list(MODELS)[:4], help="default: the first four")
    add("--precisions", nargs="+", choices=["fp32", "tf32", "fp16", "bf16"], help="default: fp16; CPU fp32")
    add("--batches", nargs="+", type=int, help="default: 1 32; CPU 1 8")
    add("--lengths", nargs="+", type=int, default=[128], help="tokens in a sequence (default: 128)")
    add("--peers", nargs="*", choices=PEERS, help="default: compile; CPU onnxruntime openvino; empty: none")
    add("--threads", type=int, default=CORES, help="CPU threads of every runtime (default: all cores)")
    add("--seconds", type=float, help="time spent timing each runtime in a row (default: 0.5; CPU 3)")
    add("--jobs", type=int, default=max(CORES // 2, 1), help="rows prepared at once; one is timed at a time")
    add("--timeout", type=float, default=300, help="seconds allowed for each step of a row (default: 300)")
    add("--exporter", choices=["dynamo", "torchscript"], default="dynamo")
    add("--exports", type=Path, default=BUILD / "exports", help="folder for the ONNX files")
    add("--reuse-exports", action="store_true", help="export only the files that are missing")
    add(
        "--build-together", action="store_true", help="build engines in parallel: quicker, but tuned in noise"
    )
    add("--refittable", action="store_true", help="also time a refittable engine, a refit and a snapshot")
    add("--kernels", action="store_true", help="print each runtime's GPU kernels and their times")
    add("--library", type=Path, default=BUILD / "lib/libtenon_benchmark.so")
    add("--json", type=Path, default=BUILD / "benchmark.json", help="rewritten after every row")
    given = vars(parser.parse_args())

    backend = given["backend"] = given["backend"] or ("cuda" if torch.cuda.is_available() else "cpu")
    defaults = {
        "cuda": {"precisions": ["fp16"], "batches": [1, 32], "peers": ["compile"], "seconds": 0.5},
        "cpu": {"precisions": ["fp32"], "batches": [1, 8], "peers": PEERS[3:], "seconds": 3.0},
    }[backend]
    given |= {name: value for name, value in defaults.items() if given[name] is None}
    options = Options(**given)
    if set(options.peers) & set(PEERS[3:]) and (backend, options.precisions) != ("cpu", ["fp32"]):
        parser.error("onnxruntime and openvino are peers on the CPU in fp32 only")
    if not options.library.exists():
        parser.error(f"{options.library} is missing: build the target tenon_benchmark")
    return options
