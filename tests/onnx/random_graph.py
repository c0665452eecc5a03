"""Grows a graph by proposing random nodes, and keeping those that ONNX Runtime can run.

Each tensor has a value in each of three data sets, whose dynamic extents differ. Rounding must not change an
answer, so steps such as Floor and comparisons take only tensors whose values are exact.
"""

import contextlib
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnxruntime.capi import onnxruntime_pybind11_state as errors
from oracle import Array, declare, make_model, reference_outputs

OPSET = 21
DATA_SETS = 3
TYPES = ["f4"] * 8 + ["f2", "f8", "i8", "i8", "i4", "i2", "i1", "u1", "u2", "u4", "u8", "?"]
REJECTIONS = (
    errors.Fail,
    errors.InvalidArgument,
    errors.InvalidGraph,
    errors.NotImplemented,
    errors.RuntimeException,
)

# An extent in each data set.
Extent = tuple[int, ...]


class UnfitError(Exception):
    """The proposed node does not suit its inputs."""


@dataclass
class Tensor:
    name: str
    values: list[Array]
    is_exact: bool = True

    @property
    def shape(self) -> list[Extent]:
        return list(zip(*(value.shape for value in self.values), strict=True))

    @property
    def dtype(self) -> Any:
        return self.values[0].dtype

    @property
    def rank(self) -> int:
        return len(self.shape)


def fixed(*extents: int) -> list[Extent]:
    return [(extent,) * DATA_SETS for extent in extents]


class RandomGraph:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.symbols = [
            tuple(self.random.choices([0, 1, 1, 2, 3, 3, 4, 5, 7, 17], k=DATA_SETS)) for _ in range(2)
        ]
        self.graph = helper.make_graph([], "random", [], [])
        self.inputs: dict[str, Tensor] = {}
        self.pool: list[Tensor] = []
        self.count = 0

    def grown(
        self, proposals: "Sequence[Proposal]"
    ) -> tuple[onnx.ModelProto, list[list[Array]], list[list[Array]]]:
        """The model, its inputs and its outputs."""
        extents = self.symbols * 3 + fixed(1, 1, 2, 3, 4, 5, 8, 16, 33)
        shape = self.random.choices(extents, k=self.random.choice([1, 2, 2, 3, 3, 4, 4]))
        self.pool.append(self.fresh(shape, self.random.choice(TYPES), is_input=True))
        size = self.random.randint(2, 14)
        while len(self.pool) <= size:
            x = self.pool[-1] if self.random.random() < 0.6 else self.random.choice(self.pool)
            with contextlib.suppress(UnfitError):
                self.pool.append(self.random.choice(proposals)(self, x))
        read = {name for node in self.graph.node for name in node.input}
        outputs = [x for x in self.pool[1:] if x.name not in read or self.random.random() < 0.1]
        self.graph.output.extend(declare(x.name, x.values[0], [None] * x.rank) for x in outputs)
        return make_model(self.graph, OPSET), by_data_set(list(self.inputs.values())), by_data_set(outputs)

    def new_name(self) -> str:
        self.count += 1
        return f"t{self.count}"

    def constant(self, values: Any, dtype: Any = "i8") -> Tensor:
        tensor = Tensor(self.new_name(), [np.asarray(values, dtype)] * DATA_SETS)
        self.graph.initializer.append(numpy_helper.from_array(tensor.values[0], tensor.name))
        return tensor

    def fresh(
        self, shape: Sequence[Extent], dtype: Any, is_input: bool = False, span: range | None = None
    ) -> Tensor:
        """An input or a weight, of small numbers that every type holds exactly."""
        kind = np.dtype(dtype).kind
        span = span or {"b": range(2), "u": range(9)}.get(kind, range(-8, 9))
        values = [
            np.asarray(
                self.numbers.integers(span.start, span.stop, [extent[i] for extent in shape])
                / (4 if kind == "f" else 1)
            ).astype(dtype)
            for i in range(DATA_SETS)
        ]
        declared = [each[0] if len(set(each)) == 1 else f"n{'_'.join(map(str, each))}" for each in shape]
        if not is_input and all(isinstance(each, int) for each in declared) and self.random.random() < 0.7:
            return self.constant(values[0], dtype)
        tensor = Tensor(self.new_name(), values)
        self.inputs[tensor.name] = tensor
        self.graph.input.append(declare(tensor.name, values[0], declared))
        return tensor

    def partner(self, x: Tensor, dtype: Any = None) -> Tensor:
        """A tensor that may broadcast with `x`."""
        dtype = np.dtype(dtype or x.dtype)
        if self.random.random() < 0.4 and (known := [each for each in self.pool if each.dtype == dtype]):
            return self.random.choice(known)
        shape = [extent if self.random.random() < 0.6 else fixed(1)[0] for extent in x.shape]
        return self.fresh(shape[self.random.randint(0, x.rank) :], dtype)

    def axis(self, x: Tensor, extra: int = 0) -> int:
        require(x.rank + extra > 0)
        return self.random.randrange(-x.rank - extra, x.rank + extra)

    def node(
        self,
        op_type: str,
        *inputs: Tensor,
        rounds: bool = False,
        output: int = 0,
        count: int = 1,
        **attributes: Any,
    ) -> Tensor:
        """Adds a node with `count` outputs, and gives one. `rounds` marks a result that is not exact."""
        names = [self.new_name() for _ in range(count)]
        node = helper.make_node(op_type, [x.name for x in inputs], names, **attributes)
        distinct = list({x.name: x for x in inputs}.values())
        declared = [declare(x.name, x.values[0], [None] * x.rank) for x in distinct]
        model = make_model(
            helper.make_graph([node], "node", declared, [onnx.ValueInfoProto(name=names[output])]), OPSET
        )
        try:
            values = [each[0] for each in reference_outputs(model, by_data_set(distinct))]
        except REJECTIONS as error:
            raise UnfitError from error
        require(all(value.size < 50_000 and value.ndim == values[0].ndim <= 6 for value in values))
        is_exact = not rounds and all(x.is_exact for x in inputs)
        if values[0].dtype.kind == "f":
            is_exact &= all(np.all(np.abs(value) < 32) and np.all(value % 0.25 == 0) for value in values)
            # Tolerances follow the largest magnitude, which cancellation or growth would spoil.
            require(is_exact or all(0.2 < np.abs(value).max() < 200 for value in values if value.size))
        else:
            require(is_exact and all(np.all(np.abs(value.astype("f8")) < 100) for value in values))
        self.graph.node.append(node)
        return Tensor(names[output], values, is_exact)


Proposal = Callable[[RandomGraph, Tensor], Tensor]


def require(holds: object) -> None:
    if not holds:
        raise UnfitError


def by_data_set(tensors: Sequence[Tensor]) -> list[list[Array]]:
    return [[x.values[i] for x in tensors] for i in range(DATA_SETS)]
