"""The com.microsoft operators, which ONNX Runtime defines."""

from itertools import product
from typing import Any

import numpy as np
from oracle import Cases, Fed, codes, floats, fractions, integers, ints, reals

MS = "com.microsoft."


def test_fused(cases: Cases) -> None:
    x, skip = Fed(reals(2, 3, 8), 2), Fed(reals(2, 3, 8), 2)
    for op_type in ("Gelu", "FastGelu", "QuickGelu"):
        cases.add(MS + op_type, x)
    cases.add(MS + "BiasGelu", x, reals(8))
    cases.add(MS + "FastGelu", x, reals(8))
    cases.add(MS + "SkipLayerNormalization", x, skip, reals(8), reals(8), reals(8), outputs="y,,,sum")
    cases.add(MS + "SkipSimplifiedLayerNormalization", x, skip, reals(8), outputs="y,,,sum", epsilon=0.1)
    cases.add("SimplifiedLayerNormalization", x, reals(8), axis=-1, epsilon=0.1)
    tokens, segments = (Fed(integers(0, high, 2, 3, dtype=np.int32), 2) for high in (9, 2))
    mask = Fed(np.array([[1, 1, 1], [1, 1, 0]], np.int32), 2)
    tables = [reals(9, 8), reals(6, 8), reals(2, 8), reals(8), reals(8)]
    cases.add(MS + "EmbedLayerNormalization", tokens, segments, *tables, mask, outputs="y,lengths,sum")
    cases.add(MS + "FusedMatMul", x, skip, transB=1, alpha=0.5)
    cases.add(
        MS + "FusedMatMul", Fed(reals(4, 2, 3)), Fed(reals(4, 2, 5)), transA=1, transBatchA=1, transBatchB=1
    )
    cases.add(
        MS + "FusedGemm",
        Fed(reals(2, 3)),
        reals(3, 4),
        reals(4),
        activation="LeakyRelu",
        activation_alpha=0.2,
    )
    convolution = [Fed(reals(2, 3, 5, 5)), reals(4, 3, 3, 3), reals(4), Fed(reals(2, 4, 3, 3))]
    cases.add(MS + "FusedConv", *convolution, activation="Clip", activation_params=[-1.0, 2.0])
    cases.assert_conform()


def test_attention(cases: Cases) -> None:
    x, weights, bias = Fed(reals(2, 3, 8), 2), reals(8, 24) / 2, reals(24)
    flags = np.array([[1, 1, 0], [1, 0, 1]], np.int32)
    for mask in (None, Fed(ints(3, 2, dtype=np.int32)), Fed(flags, 2), Fed(flags[:, None].repeat(3, 1), 3)):
        cases.add(MS + "Attention", x, weights, bias, mask, num_heads=2)
        cases.add(
            MS + "MultiHeadAttention",
            x,
            Fed(reals(2, 3, 8), 2),
            Fed(reals(2, 3, 8), 2),
            bias,
            mask,
            num_heads=2,
        )
    cases.add(
        MS + "Attention",
        x,
        weights,
        bias,
        None,
        None,
        Fed(reals(2, 2, 3, 3)),
        num_heads=2,
        qkv_hidden_sizes=[6, 6, 12],
    )
    past = Fed(reals(2, 2, 2, 5, 4), 0)
    cases.add(
        MS + "Attention", x, weights, bias, None, past, num_heads=2, unidirectional=1, outputs="y,present"
    )
    cases.add(
        MS + "MultiHeadAttention", x, Fed(reals(2, 2, 5, 4)), Fed(reals(2, 2, 5, 4)), num_heads=2, scale=0.3
    )
    new, old = [Fed(reals(2, 3, 8), 2) for _ in "kv"], [Fed(reals(2, 2, 5, 4), 3) for _ in "kv"]
    cases.add(
        MS + "MultiHeadAttention",
        x,
        *new,
        None,
        None,
        None,
        *old,
        num_heads=2,
        unidirectional=1,
        outputs="y,k,v",
    )
    scales = [np.float32(0.01), np.float32(0.005), None, codes(), codes()]
    cases.add(MS + "QAttention", Fed(codes(2, 3, 8), 2), codes(8, 24), bias, *scales, num_heads=2)
    for interleaved, positions in product([0, 1], [integers(0, 9, 2, 3), ints(4)]):
        cases.add(
            MS + "RotaryEmbedding", x, Fed(positions), reals(9, 2), reals(9, 2), interleaved=interleaved
        )
    cases.assert_conform()


def test_group_query_attention(cases: Cases) -> None:
    variants: list[dict[str, Any]] = [
        {},
        {"do_rotary": 1},
        {"do_rotary": 1, "rotary_interleaved": 1},
        {"local_window_size": 2},
        {"softcap": 1.5},
    ]
    for (batch, length, past), variant in product([(2, 4, 0), (2, 1, 5), (1, 3, 5)], variants):
        new = [Fed(reals(batch, length, heads * 16), 2) for heads in (4, 2, 2)]
        old = [Fed(reals(batch, 2, past, 16), 3) for _ in "kv"]
        lengths = [Fed(np.full(batch, past + length - 1, np.int32)), Fed(np.array(past + length, np.int32))]
        angles = [reals(12, 8), reals(12, 8)] if "do_rotary" in variant else []
        settings = {"num_heads": 4, "kv_num_heads": 2, "outputs": "y,k,v", **variant}
        cases.add(MS + "GroupQueryAttention", *new, *old, *lengths, *angles, **settings)
        if not variant:
            packed = Fed(reals(batch, length, 128), 2)
            cases.add(MS + "GroupQueryAttention", packed, None, None, *old, *lengths, **settings)
    cases.assert_conform()


def test_block_quantized(cases: Cases) -> None:
    x = Fed(reals(2, 3, 40), 2)
    for bits in (4, 8):
        packed_offsets = codes(6, -(-3 * bits // 8))
        for offsets in [None, packed_offsets] + ([reals(6, 3) + 8] if bits == 4 else []):
            weights = [codes(6, 3, 2 * bits), fractions(6, 3), offsets, None, reals(6)]
            cases.add(MS + "MatMulNBits", x, *weights, K=40, N=6, bits=bits, block_size=16)
        for offsets in (None, packed_offsets):
            table = [codes(6, 6 * bits), Fed(integers(-6, 6, 2, 3), 2), fractions(6, 3), offsets]
            cases.add(MS + "GatherBlockQuantized", *table, bits=bits, block_size=16)
    for kind in (0, 1):
        cases.add(MS + "MatMulBnb4", x, codes(120), fractions(15), K=40, N=6, block_size=16, quant_type=kind)
    cases.assert_conform()


def test_quantized(cases: Cases) -> None:
    def quantized(*shape: int) -> list[Any]:
        return [Fed(codes(*shape)), np.float32(0.0313), codes()]

    result = [np.float32(0.0517), np.uint8(128)]
    weights = [codes(8, 5), fractions(5) / 99, codes(5)]
    cases.add(MS + "DynamicQuantizeMatMul", Fed(reals(2, 3, 8), 2), *weights, reals(5))
    a = quantized(3, 8)
    cases.add(MS + "MatMulIntegerToFloat", a[0], weights[0], a[1], weights[1], a[2], weights[2], reals(5))
    cases.add(MS + "QGemm", *a, *weights, integers(-99, 99, 5, dtype=np.int32), alpha=0.5)
    cases.add(MS + "QGemm", *a, codes(5, 8), *weights[1:], None, *result, transB=1)
    for op_type in ("QLinearAdd", "QLinearMul"):
        cases.add(MS + op_type, *quantized(2, 3), *quantized(2, 1), *result)
    cases.add(MS + "QLinearSigmoid", *quantized(2, 9), *result)
    cases.add(MS + "QLinearLeakyRelu", *quantized(2, 9), *result, alpha=0.3)
    cases.add(MS + "QLinearSoftmax", *quantized(2, 5), np.float32(1 / 256), np.uint8(0), opset=13)
    cases.add(MS + "QLinearConcat", *result, *quantized(2, 3), *quantized(2, 4), axis=1)
    for last in (0, 1):
        cases.add(MS + "QLinearGlobalAveragePool", *quantized(2, 3, 4, 5), *result, channels_last=last)
        cases.add(
            MS + "QLinearAveragePool",
            *quantized(2, 3, 4, 5),
            *result,
            kernel_shape=[2, 2],
            channels_last=last,
        )
    for per_direction in ((2,), (2, 12)):
        matrices = [Fed(reals(5, 2, 4), 2), codes(2, 4, 12), codes(2, 3, 12), reals(2, 24), *[None] * 4]
        scales = [fractions(*per_direction) / 99, np.full(per_direction, 128, np.uint8)] * 2
        cases.add(MS + "DynamicQuantizeLSTM", *matrices, *scales, hidden_size=3, direction="bidirectional")
    cases.add(MS + "QuantizeLinear", Fed(reals(2, 3)), floats(0.1, 0.2, 0.3), codes(3), axis=1)
    cases.add(MS + "DequantizeLinear", *quantized(2, 3))
    cases.assert_conform()
