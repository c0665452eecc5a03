"""Small networks whose results are easy to work out."""

from typing import Any

import numpy as np
import tenon

W = np.array([2, 3, -1], np.float32)
X = np.arange(-3, 3, dtype=np.float32).reshape(2, 3)
Y = np.maximum(X * W, 0)


def scale_and_rectify() -> tenon.Network:
    """y = Relu(x * w)"""
    network = tenon.Network()
    network.add_input("x", np.float32, (-1, 3))
    network.add_weight("w", W)
    network.add_node("Mul", ["x", "w"], ["scaled"], name="scale")
    network.add_node("Relu", ["scaled"], ["y"])
    network.mark_output("y")
    return network


def one_node(op_type: str, dtype: Any, rank: int, **attributes: Any) -> tenon.Context:
    network = tenon.Network()
    network.add_input("x", dtype, (-1,) * rank)
    network.add_node(op_type, ["x"], ["y"], **attributes)
    network.mark_output("y")
    return tenon.build(network, backend="cpu").create_context()
