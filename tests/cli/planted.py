"""A model with an fp16 overflow that only some inputs trigger."""

from pathlib import Path

import numpy as np
from commands import Array, save_model
from onnx.helper import make_node


def plant_overflow(folder: Path, rows: int, width: int, blocks: int) -> tuple[Path, Path, Path]:
    """Gives the model, inputs that are safe, and inputs for which node `culprit` passes 65,504."""
    random = np.random.default_rng(0)
    weights: dict[str, Array] = {}
    nodes, last = [], "x"
    for block in range(blocks):
        for name, shape in (("a", (width, 4 * width)), ("b", (4 * width, width))):
            weights[f"{name}{block}"] = random.normal(0, 0.5 / shape[0] ** 0.5, shape).astype(np.float32)
        nodes += [
            make_node("MatMul", [last, f"a{block}"], [f"wide{block}"]),
            make_node("Relu", [f"wide{block}"], [f"active{block}"]),
            make_node("MatMul", [f"active{block}", f"b{block}"], [f"change{block}"]),
            make_node("Add", [last, f"change{block}"], [last := f"sum{block}"]),
        ]
        if block == blocks // 2:
            rotation = np.linalg.qr(random.normal(size=(width, width)))[0].astype(np.float32)
            weights |= {"up": 1000 * rotation, "down": rotation.T / 1000}
            nodes += [
                make_node("MatMul", [last, "up"], ["large"], "culprit"),
                make_node("MatMul", ["large", "down"], [last := "restored"], "victim"),
            ]
    nodes.append(make_node("Identity", [last], ["y"]))
    x = random.normal(size=(rows, width)).astype(np.float32)
    np.savez(folder / "calm.npz", x=x)
    np.savez(folder / "wild.npz", x=100 * x)
    return save_model(folder / "planted.onnx", nodes, x, weights), folder / "calm.npz", folder / "wild.npz"
