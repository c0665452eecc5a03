"""The nodes that random graphs are made of. Each function proposes one that reads `x`."""

from typing import Any

import numpy as np
from onnx import helper
from random_graph import TYPES, Proposal, RandomGraph, Tensor, fixed, require

SMOOTH = [
    "Sigmoid",
    "Tanh",
    "Erf",
    "Gelu",
    "Softplus",
    "HardSigmoid",
    "HardSwish",
    "Elu",
    "LeakyRelu",
    "Softsign",
]


def is_filled(x: Tensor) -> bool:
    return all(value.size for value in x.values)


def unary(g: RandomGraph, x: Tensor) -> Tensor:
    if x.dtype.kind == "f" and g.random.random() < 0.5:
        return g.node(g.random.choice(SMOOTH), x, rounds=True)
    steps = ["Floor", "Ceil", "Round", "Sign", "Not", "BitwiseNot"] if x.is_exact else []
    return g.node(g.random.choice(["Neg", "Abs", "Relu", "Identity", *steps]), x)


def binary(g: RandomGraph, x: Tensor) -> Tensor:
    names = {"b": ["And", "Or", "Xor"], "f": []}.get(x.dtype.kind, ["BitwiseAnd", "BitwiseXor"])
    names += ["Add", "Add", "Sub", "Mul", "Mul", "Min", "Max", "Less", "Equal", "GreaterOrEqual"]
    return g.node(g.random.choice(names), *g.random.sample([x, g.partner(x)], 2))


def divide(g: RandomGraph, x: Tensor) -> Tensor:
    divisor = g.constant(g.random.choice([2, 3] if x.dtype.kind == "u" else [2, 3, -3]), x.dtype)
    if x.is_exact and g.random.random() < 0.5:
        return g.node("Mod", x, divisor, fmod=int(x.dtype.kind == "f"))
    return g.node("Div", x, divisor, rounds=x.dtype.kind == "f")


def where(g: RandomGraph, x: Tensor) -> Tensor:
    return g.node("Where", g.partner(x, "?"), x, g.partner(x))


def cast(g: RandomGraph, x: Tensor) -> Tensor:
    to = np.dtype(g.random.choice(TYPES))
    require(x.is_exact and (to.kind != "u" or all(np.all(value >= 0) for value in x.values)))
    return g.node("Cast", x, to=helper.np_dtype_to_tensor_dtype(to))


def transpose(g: RandomGraph, x: Tensor) -> Tensor:
    require(x.rank > 1)
    return g.node("Transpose", x, perm=g.random.sample(range(x.rank), x.rank))


def reshape(g: RandomGraph, x: Tensor) -> Tensor:
    match g.random.randrange(4):
        case 0:
            return g.node("Flatten", x, axis=g.axis(x))
        case 1:
            return g.node("Unsqueeze", x, g.constant([g.axis(x, extra=1)]))
        case 2:
            return g.node("Squeeze", x, g.constant([g.axis(x)]))
    require(is_filled(x))
    kept = [0] * g.random.randint(0, x.rank)
    return g.node("Reshape", x, g.constant(kept + g.random.sample([-1, g.random.randint(1, 4)], 2)))


def reshape_by_own_shape(g: RandomGraph, x: Tensor) -> Tensor:
    require(x.rank > 1)
    order = g.constant(g.random.sample(range(x.rank), x.rank))
    return g.node("Reshape", x, g.node("Gather", g.node("Shape", x), order), allowzero=1)


def expand(g: RandomGraph, x: Tensor) -> Tensor:
    if g.random.random() < 0.5:
        return g.node("Expand", x, g.node("Shape", g.random.choice(g.pool)))
    require(x.rank > 0)
    return g.node("Tile", x, g.constant(g.random.choices([1, 1, 2, 3], k=x.rank)))


def take_slice(g: RandomGraph, x: Tensor) -> Tensor:
    step = g.random.choice([1, 1, 1, 2, 3, -1, -2])
    start, end = g.random.choice([0, 1, -2, -(2**63)]), g.random.choice([-1, 2, 4, 2**62])
    if step < 0:
        require(is_filled(x))
        start, end = end, start
    return g.node("Slice", x, *(g.constant([each]) for each in (start, end, g.axis(x), step)))


def concat(g: RandomGraph, x: Tensor) -> Tensor:
    axis, shape = g.axis(x), x.shape
    shape[axis] = g.random.choice(g.symbols + fixed(0, 1, 3))
    return g.node(
        "Concat", *g.random.sample([x, x, g.fresh(shape, x.dtype)], g.random.randint(2, 3)), axis=axis
    )


def split(g: RandomGraph, x: Tensor) -> Tensor:
    return g.node("Split", x, axis=g.axis(x), num_outputs=2, count=2, output=g.random.randrange(2))


def pad(g: RandomGraph, x: Tensor) -> Tensor:
    require(x.rank > 0 and is_filled(x))
    mode = g.random.choice(["constant", "constant", "edge", "reflect", "wrap"])
    return g.node("Pad", x, g.constant(g.random.choices([0, 0, 1, 2], k=2 * x.rank)), mode=mode)


def gather(g: RandomGraph, x: Tensor) -> Tensor:
    axis = g.axis(x)
    length = min(x.shape[axis])
    require(length > 0)
    op_type = g.random.choice(["Gather", "Gather", "GatherElements", "ScatterElements"])
    shape = (
        g.random.choices(g.symbols + fixed(1, 2), k=g.random.randint(0, 2))
        if op_type == "Gather"
        else x.shape
    )
    indices = g.fresh(shape, g.random.choice(["i4", "i8"]), span=range(-length, length))
    if op_type == "ScatterElements":
        require(x.dtype.kind != "b")
        return g.node(
            op_type, x, indices, g.fresh(shape, x.dtype), axis=axis, reduction=g.random.choice(["add", "max"])
        )
    return g.node(op_type, x, indices, axis=axis)


def reduce(g: RandomGraph, x: Tensor) -> Tensor:
    axes = g.constant(sorted({g.axis(x) % x.rank for _ in range(2)}))
    name = g.random.choice(["Sum", "Sum", "Mean", "Max", "Min", "L1", "L2", "LogSumExp"])
    rounds = name in ("Mean", "L2", "LogSumExp")
    require(is_filled(x))
    return g.node("Reduce" + name, x, axes, keepdims=g.random.randrange(2), rounds=rounds)


def along_axis(g: RandomGraph, x: Tensor) -> Tensor:
    require(is_filled(x))
    match g.random.choice(["Softmax", "LogSoftmax", "CumSum", "ArgMax", "ArgMin", "TopK", "Trilu"]):
        case "CumSum":
            flags: dict[str, Any] = {"exclusive": g.random.randrange(2), "reverse": g.random.randrange(2)}
            return g.node("CumSum", x, g.constant(g.axis(x)), **flags)
        case "TopK":
            k = g.constant([g.random.randint(1, 3)])
            return g.node("TopK", x, k, axis=g.axis(x), count=2, output=g.random.randrange(2))
        case "Trilu":
            return g.node("Trilu", x, g.constant(g.random.randint(-1, 1)), upper=g.random.randrange(2))
        case name:
            return g.node(name, x, axis=g.axis(x), rounds=name.endswith("Softmax"))


def sized_by_data(g: RandomGraph, x: Tensor) -> Tensor:
    require(x.rank > 0 and x.is_exact)
    if g.random.random() < 0.5:
        return g.node("NonZero", x)
    axis = g.axis(x)
    return g.node("Compress", x, g.fresh([x.shape[axis]], "?"), axis=axis)


def normalize(g: RandomGraph, x: Tensor) -> Tensor:
    require(x.rank > 1 and is_filled(x))
    if g.random.random() < 0.5:
        scale, bias = (g.fresh(x.shape[-1:], x.dtype) for _ in range(2))
        return g.node("LayerNormalization", x, scale, bias, epsilon=0.1, rounds=True)
    statistics = [g.fresh(x.shape[1:2], x.dtype, span=range(1, 9)) for _ in range(4)]
    return g.node("BatchNormalization", x, *statistics, rounds=True)


def matmul(g: RandomGraph, x: Tensor) -> Tensor:
    require(x.rank > 0 and is_filled(x))
    batch = x.shape[g.random.randint(0, x.rank) : -2]
    return g.node(
        "MatMul", x, g.fresh([*batch, x.shape[-1], *fixed(g.random.choice([1, 3, 8, 17]))], x.dtype)
    )


def window(g: RandomGraph, x: Tensor) -> Tensor:
    require(3 <= x.rank <= 5 and is_filled(x))
    size = [g.random.randint(1, min(3, *extent)) for extent in x.shape[2:]]
    settings: dict[str, Any] = {
        "kernel_shape": size,
        "strides": g.random.choices([1, 1, 2], k=len(size)),
        "pads": [g.random.randrange(each) for each in size * 2],
    }
    name = g.random.choice(["Conv", "Conv", "Conv", "ConvTranspose", "MaxPool", "AveragePool"])
    if name.endswith("Pool"):
        return g.node(name, x, rounds=name == "AveragePool", **settings)
    channels = x.shape[1]
    require(len(set(channels)) == 1)
    groups = g.random.choice([1, channels[0]])
    outputs = g.random.choice([1, 2, 5]) * groups
    leading = (outputs, channels[0] // groups) if name == "Conv" else (channels[0], outputs // groups)
    return g.node(
        name,
        x,
        g.fresh(fixed(*leading, *size), x.dtype),
        g.fresh(fixed(outputs), x.dtype),
        group=groups,
        **settings,
    )


PROPOSALS: list[Proposal] = [
    *[unary, binary, binary, transpose, reshape, take_slice, matmul, window] * 2,
    *[divide, where, cast, reshape_by_own_shape, expand, concat, split, pad, gather, reduce, along_axis],
    *[sized_by_data, normalize],
]
