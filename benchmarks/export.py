"""Exports a model with PyTorch's own exporter, with a dynamic batch and length."""

import tempfile
from pathlib import Path
from typing import Any

import torch

from benchmarks.models import MODELS


def export(name: str, path: Path, dynamo: bool) -> None:
    model = MODELS[name]
    # The exporter takes an extent of 1 for a constant.
    sample = model.sample(2, 16)
    axes = {name: model.dynamic_axes(name) for name in sample}
    options: dict[str, Any] = (
        {"dynamic_shapes": (tuple(axes.values()),), "external_data": False}
        if dynamo
        else {"dynamic_axes": axes, "opset_version": 17}
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    # A half-written file must never be taken for an export to reuse.
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        partial = Path(folder, path.name)
        torch.onnx.export(
            model.stock(),
            tuple(sample.values()),
            partial,
            input_names=list(sample),
            output_names=model.output_names,
            dynamo=dynamo,
            verbose=False,
            **options,
        )
        partial.rename(path)
