"""Times models with int8 and FP8 Q/DQ nodes beside the same model without them.

They are quantised as for TensorRT: symmetrically, activations per tensor and weights per channel, in every
product that has weights. Attention stays in floating point.
"""

import argparse
import json
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper, version_converter

from benchmarks import peers
from benchmarks.export import export
from benchmarks.models import MODELS
from benchmarks.options import BUILD

# ONNX's type, and its largest code.
KINDS = {"int8": (TensorProto.INT8, 127), "fp8": (TensorProto.FLOAT8E4M3FN, 448)}
FLOAT8_OPSET = 19
# A convolution of an image's few channels gains nothing from narrower codes.
FEWEST_CHANNELS = 16


def _products(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    shapes = {weight.name: weight.dims for weight in graph.initializer}
    products = [node for node in graph.node if node.op_type in ("Conv", "MatMul") and node.input[1] in shapes]
    return [node for node in products if shapes[node.input[1]][1] >= FEWEST_CHANNELS]


def calibrate(model: onnx.ModelProto, inputs: dict[str, torch.Tensor], scratch: Path) -> dict[str, float]:
    """The largest magnitude of each activation that a product reads."""
    names = sorted({node.input[0] for node in _products(model.graph)})
    probe = onnx.ModelProto()
    probe.CopyFrom(model)
    del probe.graph.output[:]
    probe.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    onnx.save(probe, scratch)
    session = peers.onnxruntime(scratch, inputs, 0)
    return {name: float(x.abs().max()) for name, x in zip(names, session.outputs(), strict=True)}


def quantize(model: onnx.ModelProto, ranges: dict[str, float], kind: str) -> onnx.ModelProto:
    result = version_converter.convert_version(model, max(FLOAT8_OPSET, model.opset_import[0].version))
    result.ir_version = max(result.ir_version, 9)
    graph, (element, largest) = result.graph, KINDS[kind]
    dtype = helper.tensor_dtype_to_np_dtype(element)
    weights = {weight.name: weight for weight in graph.initializer}
    nodes: list[onnx.NodeProto] = []

    def add(op_type: str, source: str, target: str, name: str, **attributes: Any) -> None:
        nodes.append(
            helper.make_node(op_type, [source, f"{name}/scale", f"{name}/zero"], [target], **attributes)
        )

    def add_scale(name: str, scale: Any) -> None:
        graph.initializer.append(numpy_helper.from_array(np.asarray(scale, np.float32), f"{name}/scale"))
        graph.initializer.append(numpy_helper.from_array(np.zeros(np.shape(scale), dtype), f"{name}/zero"))

    products = _products(graph)
    for node in products:
        name, axis = node.input[1], 0 if node.op_type == "Conv" else 1
        values = numpy_helper.to_array(weights[name])
        scale = np.abs(values).max(tuple(set(range(values.ndim)) - {axis}), keepdims=True) / largest
        codes = np.rint(values / scale) if kind == "int8" else values / scale
        weights[name].CopyFrom(numpy_helper.from_array(codes.astype(dtype), f"{name}/codes"))
        add_scale(name, scale.ravel())
        add("DequantizeLinear", f"{name}/codes", name, name, axis=axis)
    # A convolutional network's shortcuts read the codes too, so that nothing wider is stored.
    shared = {node.input[0] for node in products if node.op_type == "Conv"}
    readers = {node.output[0] for node in products}
    for node in graph.node:
        node.input[:] = [
            f"{x}/rounded" if x in shared or (x in ranges and node.output[0] in readers) else x
            for x in node.input
        ]
        nodes.append(node)
        for name in ranges.keys() & set(node.output):
            add_scale(name, ranges[name] / largest)
            add("QuantizeLinear", name, f"{name}/codes", name)
            add("DequantizeLinear", f"{name}/codes", f"{name}/rounded", name)
    changed = helper.make_graph(nodes, graph.name, graph.input, graph.output, graph.initializer)
    graph.CopyFrom(changed)
    return result


def write_models(name: str, folder: Path) -> dict[str, Path]:
    paths = {kind: folder / f"{name}-qdq-{kind}.onnx" for kind in ["none", *KINDS]}
    if not all(path.exists() for path in paths.values()):
        export(name, paths["none"], dynamo=False)
        model = onnx.load(paths["none"])
        ranges = calibrate(model, MODELS[name].sample(2, 128), paths["int8"])
        for kind in KINDS:
            onnx.save(quantize(model, ranges, kind), paths[kind])
    return paths


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.quantized", description=__doc__)
    parser.add_argument("names", nargs="+", choices=MODELS, metavar="NAME")
    parser.add_argument(
        "--backend", choices=["cuda", "cpu"], default="cuda", help="in fp16, or on cpu in fp32"
    )
    parser.add_argument("--batch", type=int, default=32)
    parser.add_argument("--exports", type=Path, default=BUILD / "exports", help="models here are reused")
    given = parser.parse_args()

    def tenon(command: str, model: Path, *options: str | Path) -> str:
        on_gpu = ["--precision", "fp16"] if command == "build" else []
        precision = on_gpu if given.backend == "cuda" else ["--threads", "1"]
        arguments = [
            BUILD / "bin/tenon",
            command,
            model,
            "--backend",
            given.backend,
            "-q",
            *precision,
            *options,
        ]
        return subprocess.check_output(arguments, text=True)

    print("| Model | Codes | ms | Speed-up | Error, as a share of the output's norm |\n" + "|---" * 5 + "|")
    for name in given.names:
        paths = write_models(name, given.exports)
        inputs = {key: x.numpy() for key, x in MODELS[name].sample(given.batch, 128).items()}
        fed, found = given.exports / f"{name}-inputs.npz", given.exports / f"{name}-outputs.npz"
        np.savez(fed, allow_pickle=False, **inputs)
        shapes = ",".join(f"{key}:{'x'.join(map(str, x.shape))}" for key, x in inputs.items())
        times, outputs = {}, {}
        for kind, path in paths.items():
            engine = path.with_suffix(".tenon")
            tenon("build", path, "--opt-shapes", shapes, "-o", engine)
            tenon("run", engine, "--inputs", fed, "--outputs", found)
            outputs[kind] = np.load(found)[MODELS[name].output_names[0]]
            times[kind] = json.loads(tenon("bench", engine, "--inputs", fed, "--duration", "0.5", "--json"))[
                "median_ms"
            ]
            error = np.linalg.norm(outputs[kind] - outputs["none"]) / np.linalg.norm(outputs["none"])
            print(
                f"| {name} | {kind} | {times[kind]:.4g} | {times['none'] / times[kind]:.2f} | {error:.3f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
