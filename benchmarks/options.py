"""The command line."""

import argparse
import os
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.suites import DECODERS, MODEL_NAMES, SUITES, Case

BUILD = Path(__file__).resolve().parent.parent / "build"
PYTORCH_PEERS = ["compile", "max-autotune", "eager"]
ONNX_PEERS = ["onnxruntime", "openvino"]
CORES = len(os.sched_getaffinity(0))


@dataclass(frozen=True)
class Options:
    cases: list[Case]
    backend: str
    peers: list[str]
    max_autotune: list[str]
    generic: list[str]
    threads: int
    seconds: float
    jobs: int
    build_jobs: int
    timeout: float
    exporter: str
    exports: Path
    reuse_exports: bool
    kernels: bool
    library: Path
    json: Path

    def peers_of(self, case: Case) -> list[str]:
        if case.suite == "costs":
            return []
        extra = ["max-autotune"] if case.suite in self.max_autotune else []
        return list(dict.fromkeys(self.peers + extra))

    def variants_of(self, case: Case) -> list[str]:
        """Tenon's engines. "generic" has only the kernels that every NVIDIA GPU can run."""
        return ["tenon", "generic"] if case.suite in self.generic else ["tenon"]

    def onnx_path(self, model: str) -> Path:
        return self.exports / f"{model}-{self.exporter}.onnx"


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Times Tenon beside its peers.")
    add = parser.add_argument
    add("suites", nargs="*", default=["main"], metavar="SUITE", help=f"{', '.join(SUITES)} (default: main)")
    add("--backend", choices=["cpu", "cuda"], default="cuda" if shutil.which("nvidia-smi") else "cpu")
    add("--models", nargs="+", choices=MODEL_NAMES, help="in place of the suite's, as are the next three")
    add("--precisions", nargs="+", choices=["fp32", "tf32", "fp16", "bf16"])
    add("--batches", nargs="+", type=int)
    add("--lengths", nargs="+", type=int, help="tokens in a sequence")
    add(
        "--peers",
        nargs="*",
        choices=PYTORCH_PEERS + ONNX_PEERS,
        help="default: compile; on the CPU the last two",
    )
    add("--max-autotune", nargs="+", choices=SUITES, default=[], help="suites that also get this peer")
    add("--generic", nargs="+", choices=SUITES, default=[], help="suites also run without Hopper's kernels")
    add("--threads", type=int, default=CORES, help="CPU threads of every runtime (default: all cores)")
    add("--seconds", type=float, help="time spent timing each runtime in a row (default: 0.25; CPU 3)")
    add("--jobs", type=int, default=max(CORES // 2, 1), help="rows prepared at once; one is timed at a time")
    add("--build-jobs", type=int, default=1, help="engines built at once: quicker, but tuned in noise")
    add("--timeout", type=float, default=600, help="seconds allowed for each step of a row (default: 600)")
    add("--exporter", choices=["dynamo", "torchscript"], default="dynamo")
    add("--exports", type=Path, default=BUILD / "exports", help="folder for the ONNX files")
    add("--reuse-exports", action="store_true", help="export only the files that are missing")
    add("--kernels", action="store_true", help="print each runtime's GPU kernels and their times")
    add("--library", type=Path, default=BUILD / "lib/libtenon_benchmark.so")
    add("--json", type=Path, default=BUILD / "benchmark.json", help="rewritten after every row")
    return parser


def parse() -> Options:
    parser = _parser()
    given = vars(parser.parse_args())
    on_gpu = given["backend"] == "cuda"
    defaults = (
        {"peers": ["compile"], "seconds": 0.25}
        if on_gpu
        else {"peers": ONNX_PEERS, "seconds": 3.0, "precisions": ["fp32"], "batches": [1, 8]}
    )
    given |= {name: value for name, value in defaults.items() if given[name] is None}
    changes = {
        name: value for name in ("models", "precisions", "batches", "lengths") if (value := given.pop(name))
    }
    suites = given.pop("suites")
    if unknown := set(suites) - set(SUITES):
        parser.error(f"no suite is named {', '.join(unknown)}; there are {', '.join(SUITES)}")
    cases = [case for name in suites for case in replace(SUITES[name], **changes).cases(name)]
    options = Options(cases, **given)
    if set(options.peers) & set(ONNX_PEERS) and (on_gpu or changes["precisions"] != ["fp32"]):
        parser.error("onnxruntime and openvino are peers on the CPU in fp32 only")
    if set(options.peers) & set(ONNX_PEERS) and any(case.model in DECODERS for case in cases):
        parser.error("a decode has only PyTorch's peers: give --peers compile")
    if not on_gpu and (options.kernels or options.generic):
        parser.error("--kernels and --generic need a GPU")
    if min(options.jobs, options.build_jobs) < 1:
        parser.error("--jobs and --build-jobs must be at least 1")
    if not options.library.exists():
        parser.error(f"{options.library} is missing: build the target tenon_benchmark")
    return options
