"""Writes models as folders in ONNX's test layout, with ONNX Runtime's outputs, for cpu_folders."""

import argparse
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import onnx
import torch
from huggingface_hub import hf_hub_download
from torch import Tensor, nn

from benchmarks import peers
from benchmarks.export import export
from benchmarks.model import Tensors
from benchmarks.models import MODELS
from benchmarks.options import BUILD


def _lstm(path: Path) -> Tensors:
    steps = torch.randn(100, 1, 128)
    module = nn.LSTM(128, 256, num_layers=2, bidirectional=True).eval()
    torch.onnx.export(module, (steps,), path, input_names=["steps"], dynamo=False)
    return {"steps": steps}


def _piper(path: Path) -> Tensors:
    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    shutil.copyfile(hf_hub_download("rhasspy/piper-voices", voice), path)
    # Without noise, the sound is the same in every runtime.
    scales = torch.tensor([0.0, 1.0, 0.0])
    return {"input": torch.randint(14, 60, (1, 61)), "input_lengths": torch.tensor([61]), "scales": scales}


OWN_MODELS = {"lstm": _lstm, "piper": _piper}


def _quantize(source: Path, path: Path, inputs: Tensors) -> None:
    """As ONNX Runtime advises: ranges found at run time for text, and calibrated ones for images."""
    from onnxruntime import quantization

    if "input_ids" in inputs:
        # The quantiser's own shape inference disagrees with the exporter's annotations.
        model = onnx.load(source)
        del model.graph.value_info[:]
        quantization.quantize_dynamic(model, path)
        return
    samples = [{name: x.numpy() for name, x in inputs.items()}]

    class Samples(quantization.CalibrationDataReader):  # type: ignore[misc]
        def get_next(self) -> Any:
            return samples.pop() if samples else None

    unsigned = quantization.QuantType.QUInt8
    quantization.quantize_static(source, path, Samples(), per_channel=True, activation_type=unsigned)


def _library_model(name: str, path: Path, exports: Path, length: int) -> Tensors:
    plain = name.removesuffix("-int8")
    source = exports / f"{plain}-dynamo.onnx"
    if not source.exists():
        export(plain, source, dynamo=True)
    inputs = MODELS[plain].sample(1, length)
    if name == plain:
        path.symlink_to(source.resolve())
    else:
        _quantize(source, path, inputs)
    return inputs


def _save(tensors: Iterable[Tensor], folder: Path, kind: str) -> None:
    folder.mkdir(exist_ok=True)
    for i, x in enumerate(tensors):
        onnx.save_tensor(onnx.numpy_helper.from_array(x.numpy()), folder / f"{kind}_{i}.pb")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cpu_models", description=__doc__)
    names = [*OWN_MODELS, *MODELS, *(f"{name}-int8" for name in MODELS)]
    parser.add_argument("names", nargs="+", choices=names, metavar="NAME", help=", ".join(names))
    parser.add_argument("--length", type=int, default=128, help="tokens in a sequence or a cache")
    parser.add_argument("--exports", type=Path, default=BUILD / "exports", help="the folders go here")
    given = parser.parse_args()
    torch.set_grad_enabled(False)
    for name in given.names:
        path = given.exports / name / "model.onnx"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        torch.manual_seed(0)
        if name in OWN_MODELS:
            inputs = OWN_MODELS[name](path)
        else:
            inputs = _library_model(name, path, given.exports, given.length)
        _save(inputs.values(), path.parent / "test_data_set_0", "input")
        _save(peers.onnxruntime(path, inputs, 1).outputs(), path.parent / "test_data_set_0", "output")


if __name__ == "__main__":
    main()
