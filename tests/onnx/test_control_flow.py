"""Branches, loops, sequences and functions, each run at several shapes from one engine."""

from pathlib import Path

import numpy as np
import pytest
from onnx import parser
from oracle import Array, assert_conforms, write_case

HEADER = '<ir_version: 10, opset_import: ["" : 21, "local" : 1]>'

# Each takes (float[N,3] x, int64 n).
BODIES = {
    "branches_of_different_shapes": """
        two = Constant<value_int = 2>()
        many = Greater(n, two)
        y = If(many) <then_branch = t () => (a) { a = Concat<axis = 0>(x, x) },
                      else_branch = e () => (b) { b = MatMul(x, w) }>""",
    "branch_on_a_shape": """
        size = Size(x)
        six = Constant<value_int = 6>()
        small = Less(size, six)
        y = If(small) <then_branch = t () => (a) { a = Neg(x) },
                       else_branch = e () => (b) { b = Identity(w) }>""",
    "branch_with_a_size_from_data": """
        two = Constant<value_int = 2>()
        many = Greater(n, two)
        z = If(many) <then_branch = t () => (a) { r = Relu(x) a = NonZero(r) },
                      else_branch = e () => (b) { b = NonZero(w) }>
        y = Cast<to = 1>(z)""",
    "loop_with_rows": """
        last, rows = Loop(n, "", x) <body = b (int64 i, bool go, float[N,3] v) => (on, next, row) {
            on = Identity(go)
            product = MatMul(v, w)
            next = Tanh(product)
            row = ReduceSum<keepdims = 0>(next)
        }>
        total = ReduceSum(rows)
        y = Add(last, total)""",
    "loop_that_swaps_and_grows": """
        p, q = Loop(n, "", x, w) <body = b (int64 i, bool go, float[A,3] a, float[B,3] c) => (on, c2, a2) {
            on = Identity(go)
            a2 = Concat<axis = 0>(a, x)
            c2 = Identity(c)
        }>
        y = Concat<axis = 0>(p, q)""",
    "nested_loops_and_a_branch": """
        y = Loop(n, "", x) <body = outer (int64 i, bool go, float[N,3] v) => (on, next) {
            on = Identity(go)
            next = Loop(i, "", v) <body = inner (int64 j, bool go2, float[N,3] u) => (on2, sum) {
                on2 = Identity(go2)
                odd = Cast<to = 9>(j)
                sum = If(odd) <then_branch = t () => (a) { a = Add(u, x) },
                               else_branch = e () => (b) { b = Neg(u) }>
            }>
        }>""",
    "loop_that_slices_by_its_number": """
        y = Loop(n, "", x) <body = b (int64 i, bool go, float[A,3] v) => (on, next) {
            on = Identity(go)
            zero = Constant<value_ints = [0]>()
            end = Unsqueeze(i, zero)
            head = Slice(w, zero, end)
            next = Concat<axis = 0>(v, head)
        }>""",
    "scan_backwards_over_columns": """
        start = ReduceMax<keepdims = 0>(x)
        last, y = Scan(start, x) <num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
                                  scan_output_axes = [-1], body = b (float s, float[N] c) => (t, row) {
            row = Add(s, c)
            t = ReduceMin<keepdims = 0>(row)
        }>""",
    "sequence_built_in_a_loop": """
        three = Constant<value_int = 3>()
        columns = SplitToSequence<axis = 1>(x)
        empty = SequenceEmpty()
        all = Loop(three, "", empty) <body = b (int64 i, bool go, seq(float) s) => (on, longer) {
            on = Identity(go)
            column = SequenceAt(columns, i)
            squared = Mul(column, column)
            longer = SequenceInsert(s, squared)
        }>
        y = ConcatFromSequence<axis = 0>(all)""",
    "sequence_of_growing_tensors": """
        first = SequenceConstruct(w)
        front = Constant<value_int = 0>()
        all, last = Loop(n, "", first, x) <body = b (int64 i, bool go, seq(float) s, v) => (on, t, u) {
            on = Identity(go)
            u = Concat<axis = 0>(v, w)
            turned = Transpose(u)
            t = SequenceInsert(s, turned, front)
        }>
        y = ConcatFromSequence<axis = 1>(all)""",
    "rows_stacked_by_a_loop": """
        one = Constant<value_int = 1>()
        rows = SplitToSequence<keepdims = 0>(x, one)
        count = SequenceLength(rows)
        empty = SequenceEmpty()
        yes = Constant<value = bool {1}>()
        all = Loop(count, yes, empty) <body = b (int64 i, bool go, seq(float) s) => (on, longer) {
            row = SequenceAt(rows, i)
            mixed = MatMul(row, w)
            longer = SequenceInsert(s, mixed)
            size = SequenceLength(longer)
            three = Constant<value_int = 3>()
            on = Less(size, three)
        }>
        y = ConcatFromSequence<axis = -1, new_axis = 1>(all)""",
    "sequence_from_a_branch": """
        two = Constant<value_int = 2>()
        many = Greater(n, two)
        some = If(many) <then_branch = t () => (a) { a = SequenceConstruct(x, w) },
                         else_branch = e () => (b) { b = SequenceEmpty() }>
        all = SequenceInsert(some, x)
        y = ConcatFromSequence<axis = 0>(all)""",
    "uneven_columns_picked_and_erased": """
        one = Constant<value_int = 1>()
        back = Constant<value_int = -1>()
        each = Add(n, one)
        tall = Concat<axis = 0>(x, w, w)
        wide = Transpose(tall)
        parts = SplitToSequence<axis = 1>(wide, each)
        last = SequenceAt(parts, back)
        rest = SequenceErase(parts, one)
        all = SequenceInsert(rest, last, back)
        y = ConcatFromSequence<axis = 1>(all)""",
    "split_by_a_list_of_unknown_length": """
        zero = Constant<value_int = 0>()
        one = Constant<value_int = 1>()
        count = Add(n, one)
        sizes = Range(zero, count, one)
        total = ReduceSum<keepdims = 0>(sizes)
        numbers = Range(zero, total, one)
        parts = SplitToSequence(numbers, sizes)
        y = SequenceAt(parts, n)""",
    "mapped_sequence_and_optional": """
        pair = SequenceConstruct(x, w)
        mapped = SequenceMap(pair, w) <body = b (float[A,3] a, float[3,3] m) => (float[A,3] c) {
            c = MatMul(a, m)
        }>
        joined = ConcatFromSequence<axis = 0>(mapped)
        wrapped = Optional(joined)
        y = OptionalGetElement(wrapped)""",
    "nested_functions": """
        a = local.Twice<slope = 0.5>(x)
        y = local.Leaky(a)""",
    "nodes_out_of_order": """
        y = Add(b, a)
        b = Exp(a)
        a = Neg(x)""",
}

FUNCTIONS = """
    <domain: "local", opset_import: ["" : 21]>
    Leaky <slope: float = 0.25> (p) => (q) { q = LeakyRelu<alpha: float = @slope>(p) }
    <domain: "local", opset_import: ["" : 21, "local" : 1]>
    Twice <slope> (p) => (r) { q = local.Leaky<slope: float = @slope>(p) r = local.Leaky(q) }
"""


@pytest.mark.parametrize("name", BODIES)
def test_agrees_with_onnx_runtime(name: str, tmp_path: Path) -> None:
    weight = "<float[3,3] w = {0.5, -1, 0, 2, 0.25, 1, -0.5, 0, 1}>"
    graph = f"case (float[N,3] x, int64 n) => (y) {weight} {{ {BODIES[name]} }}"
    random = np.random.default_rng(0)
    data_sets: list[list[Array]] = [
        [random.standard_normal((rows, 3), np.float32), np.array(n, np.int64)]
        for rows, n in ((2, 3), (1, 1), (4, 4), (3, 0))
    ]
    write_case(tmp_path / name, parser.parse_model(HEADER + graph + FUNCTIONS), data_sets)
    assert_conforms(tmp_path)
    assert_conforms(tmp_path, "--refittable")
