"""Attribute combinations, older opsets and dynamic shapes that ONNX's node tests leave out."""

from itertools import product
from typing import Any

import numpy as np
from oracle import Cases, Fed, codes, floats, fractions, integers, ints, reals


def test_resize(cases: Cases) -> None:
    transforms = ["half_pixel", "pytorch_half_pixel", "asymmetric", "half_pixel_symmetric", "align_corners"]
    kinds: list[dict[str, Any]] = [
        {"mode": "linear"},
        {"mode": "cubic"},
        {"mode": "linear", "antialias": 1},
        {"nearest_mode": "floor"},
        {},
    ]
    for transform, kind in product(transforms, kinds):
        x = Fed(reals(2, 3, 5, 8), 4)
        settings = {"coordinate_transformation_mode": transform, **kind}
        cases.add("Resize", x, None, floats(1, 1, 2, 3), **settings)
        cases.add("Resize", x, None, None, ints(2, 3, 8, 3), **settings)
        if transform != "align_corners":
            cases.add("Resize", x, None, floats(1, 1, 1.7, 0.7), **settings)
    for mode in ("nearest", "linear"):
        cases.add("Resize", Fed(reals(1, 2, 5, 7), 4), floats(1, 1, 1.5, 0.6), version=10, mode=mode)
        cases.add("Upsample", Fed(reals(1, 2, 3, 4), 4), version=7, mode=mode, scales=[1.0, 1.0, 2.0, 2.5])
    cases.assert_conform()


def test_sampling(cases: Cases) -> None:
    for mode, padding, aligns in product(
        ["linear", "nearest", "cubic"], ["zeros", "border", "reflection"], [0, 1]
    ):
        grid = Fed(reals(2, 4, 3, 2), 3)
        cases.add(
            "GridSample",
            Fed(reals(2, 3, 5, 6), 4),
            grid,
            mode=mode,
            padding_mode=padding,
            align_corners=aligns,
        )
    boxes = np.array([[1, 2, 17, 11], [-3, -2, 5, 30], [4.5, 4.5, 5, 5]], np.float32)
    for mode, samples, opset in product(["avg", "max"], [0, 2], [10, 16]):
        settings = {"output_height": 3, "output_width": 2, "sampling_ratio": samples, "spatial_scale": 0.5}
        cases.add(
            "RoiAlign",
            Fed(reals(2, 3, 9, 10), 4),
            Fed(boxes),
            Fed(ints(1, 0, 1)),
            version=opset,
            mode=mode,
            **settings,
        )
    regions = np.concatenate([floats(1, 0, 1)[:, None], boxes], axis=1)
    cases.add("MaxRoiPool", Fed(reals(2, 3, 9, 10), 4), Fed(regions), pooled_shape=[2, 3], spatial_scale=0.5)
    cases.assert_conform()


def test_windows(cases: Cases) -> None:
    paddings: list[dict[str, Any]] = [
        {"auto_pad": "SAME_UPPER"},
        {"auto_pad": "SAME_LOWER"},
        {"auto_pad": "VALID"},
        {"pads": [1, 0, 2, 1]},
    ]
    for padding, strides in product(paddings, [[1, 1], [2, 2]]):
        x = Fed(reals(2, 4, 7, 8), 4)
        settings = {"strides": strides, **padding}
        cases.add("Conv", x, reals(6, 2, 3, 2), reals(6), group=2, **settings)
        cases.add("ConvTranspose", x, reals(4, 3, 3, 2), reals(6), group=2, **settings)
        cases.add("LpPool", x, kernel_shape=[3, 2], p=3, **settings)
        for ceiling in (0, 1) if "pads" in padding else (0,):
            window = {"kernel_shape": [3, 2], "ceil_mode": ceiling, **settings}
            cases.add("MaxPool", x, outputs="y,positions", **window)
            cases.add("AveragePool", x, count_include_pad=1, **window)
            cases.add("AveragePool", x, **window)
    cases.add("GlobalLpPool", Fed(reals(2, 3, 4, 5), 4))
    cases.add("LRN", Fed(reals(2, 7, 3, 2), 4), size=5, alpha=0.5)
    cases.assert_conform()


def test_recurrent_layers(cases: Cases) -> None:
    layers = [("RNN", 1, "y,h"), ("GRU", 3, "y,h"), ("LSTM", 4, "y,h,c")]
    for (op_type, gates, outputs), direction in product(layers, ["forward", "reverse", "bidirectional"]):
        ways = 2 if direction == "bidirectional" else 1
        inputs = [Fed(reals(5, 3, 2), 2), reals(ways, gates * 4, 2), reals(ways, gates * 4, 4) / 2]
        settings = {"outputs": outputs, "direction": direction, "hidden_size": 4}
        cases.add(op_type, *inputs, **settings)
        inputs += [reals(ways, gates * 8), Fed(ints(5, 2, 3, dtype=np.int32)), Fed(reals(ways, 3, 4), 2)]
        if op_type == "LSTM":
            inputs += [Fed(reals(ways, 3, 4), 2), reals(ways, 12)]
            cases.add(op_type, *inputs, input_forget=1, **settings)
        if op_type == "GRU":
            cases.add(op_type, *inputs, linear_before_reset=1, **settings)
            activations = {
                "activations": ["HardSigmoid", "Softsign"] * ways,
                "activation_alpha": [0.3] * ways,
            }
            cases.add(op_type, *inputs, activation_beta=[0.4] * ways, **activations, **settings)
        cases.add(op_type, *inputs, clip=1.5, **settings)
    cases.assert_conform()


def test_einsum(cases: Cases) -> None:
    extents = {"i": 2, "j": 3, "k": 4, "l": 5, "B": 2, ".": 2}
    equations = [
        "ij,jk",
        "Bij,Bkj->Bki",
        "ij,kl->likj",
        "ij,jk,kl->li",
        "iji->j",
        "ijk,ijk->",
        "ijk,jl->l",
        "kji",
    ]
    for equation in [*equations, "...ij,...jk->...ki", "i...,i...", "ii,ij->j"]:
        terms = equation.split("->")[0].split(",")
        operands = [Fed(reals(*(extents[label] for label in term)), 9) for term in terms]
        cases.add("Einsum", *operands, equation=equation)
    cases.add("Einsum", Fed(integers(-9, 9, 2, 3)), Fed(integers(-9, 9, 3, 4)), equation="ij,jk")
    cases.assert_conform()


def test_integer_products(cases: Cases) -> None:

    for kind, low in ((np.uint8, 0), (np.int8, -64)):
        matrix, offsets = integers(low, low + 128, 9, 5, dtype=kind), integers(low, low + 128, 5, dtype=kind)
        cases.add("MatMulInteger", Fed(codes(2, 4, 9), 2), matrix, Fed(codes()), offsets)
        cases.add("MatMulInteger", Fed(codes(4, 9)), matrix, codes())
        scales = (
            [np.float32(2**-4), codes()],
            [floats(*[2**-6, 2**-7] * 2, 2**-8), offsets],
            [np.float32(1), codes()],
        )
        cases.add("QLinearMatMul", Fed(codes(4, 9)), *scales[0], matrix, *scales[1], *scales[2])
    for groups in (1, 2):
        x, weights = Fed(codes(2, 4, 6, 5), 4), codes(6, 4 // groups, 3, 2)
        settings = {"group": groups, "pads": [1, 0, 2, 1], "strides": [2, 1]}
        cases.add("ConvInteger", x, weights, codes(), codes(), **settings)
        scales = (
            [np.float32(2**-6), codes()],
            [floats(*[2**-6, 2**-7] * 3), codes().repeat(6)],
            [np.float32(1), codes()],
        )
        cases.add(
            "QLinearConv",
            x,
            *scales[0],
            weights,
            *scales[1],
            *scales[2],
            integers(-99, 99, 6, dtype=np.int32),
            **settings,
        )
    cases.add("DynamicQuantizeLinear", Fed(np.zeros((2, 3), np.float32)), outputs="y,scale,zero")
    cases.assert_conform()


def test_older_opsets(cases: Cases) -> None:
    x = Fed(reals(2, 3, 4), 3)
    for op_type in ("Softmax", "LogSoftmax", "Hardmax"):
        cases.add(op_type, x, version=11)
    cases.add("Clip", x, version=7, min=-0.5)
    cases.add("Slice", x, version=9, starts=[1, -3], ends=[1000, -1], axes=[0, 2])
    cases.add("Pad", x, version=7, pads=[0, 1, -1, 1, 0, 2], value=3.0)
    cases.add("TopK", x, version=9, k=2, axis=1, outputs="y,positions")
    cases.add("Split", x, version=11, split=[1, 3], axis=-1, outputs="a,b")
    cases.add("Unsqueeze", x, version=11, axes=[-1, 0])
    cases.add("ReduceL2", x, version=11, axes=[0, 2], keepdims=0)
    cases.add("Dropout", x, version=7)
    cases.add("GroupNormalization", Fed(reals(2, 6, 4)), fractions(6), reals(6), num_groups=3)
    cases.assert_conform()


def test_signals(cases: Cases) -> None:
    for parts, length in product([1, 2], [None, np.int64(5), np.int64(16)]):
        cases.add("DFT", Fed(reals(2, 8, 3, parts), 3), length, np.int64(1))
    cases.add("DFT", Fed(reals(2, 7, 1), 2), version=17, onesided=1)
    cases.add("DFT", Fed(reals(2, 7, 2), 2), version=17, inverse=1)
    cases.add("STFT", Fed(reals(2, 50, 1), 2), np.int64(5), fractions(12), np.int64(12))
    cases.assert_conform()
