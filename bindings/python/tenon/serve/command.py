"""The command line of `tenon serve`."""

import argparse
import signal
import sys
from importlib.util import find_spec
from pathlib import Path

from tenon import Error
from tenon.serve.cluster import connected
from tenon.serve.folder import find_models
from tenon.serve.settings import Settings


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)


def port(text: str) -> int:
    if positive(text) > 65535:
        raise argparse.ArgumentTypeError("must be 65535 or less")
    return int(text)


def parse(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "tenon serve", description="Serve a folder of models and engines over the Open Inference Protocol."
    )
    add = parser.add_argument
    add("folder", type=Path, metavar="DIR", help="each .onnx, .tenon, .plan or .engine file, under its stem")
    add("--host", default="127.0.0.1", help="default: %(default)s")
    add("--port", type=port, default=8000, help="default: %(default)s")
    add("--metrics-port", type=port, help="for a local cluster; default: any free port")
    add("--address", help="a Ray cluster's HOST:PORT; default: start a local one")
    add("--replicas", type=positive, help="default: one for each GPU, or else for each set of --cores")
    add("--max-replicas", type=positive, help="let Ray add replicas under load, up to this many")
    add("--cores", type=positive, help="for each replica; default: 1 beside a GPU, else the smallest node's")
    add("--batchable", action="append", default=[], metavar="NAME", help="a model whose rows are independent")
    add("--max-batch", type=positive, default=Settings.max_batch, help="rows; default: %(default)s")
    add("--max-queue", type=positive, default=Settings.max_queue, help="requests; default: %(default)s")
    add(
        "--max-request-mib",
        type=positive,
        default=Settings.max_request_bytes >> 20,
        help="default: %(default)s",
    )
    add("--backend", choices=["cpu", "cuda", "tensorrt"], help="default: cuda if the cluster has GPUs")
    add("--precision", choices=["fp32", "tf32", "fp16", "bf16"], default="fp32", help="for ONNX models")
    add("--refittable", action="store_true", help="let ONNX models take new weights")
    options = parser.parse_args(words)
    if options.address and options.metrics_port:
        parser.error("an existing cluster has its own metrics ports: see `ray start --metrics-export-port`")
    return options


def run(options: argparse.Namespace) -> None:
    models = find_models(options.folder)
    if unknown := set(options.batchable) - set(models):
        raise Error(f"--batchable names {sorted(unknown)}, but the models are {list(models)}")
    if not (find_spec("ray") and find_spec("kserve")):
        raise Error("serving needs the extra `serve`: pip install 'tenon-rt[serve]'", "dependency_missing")
    with connected(options.address, options.metrics_port):
        # Ray reads its environment when it is first imported, which `connected` must do.
        from tenon.serve.service import serve_forever

        signal.signal(signal.SIGTERM, signal.default_int_handler)
        serve_forever(models, options)


def serve_command(words: list[str]) -> int:
    try:
        run(parse(words))
    except KeyboardInterrupt:
        pass
    except (Error, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0
