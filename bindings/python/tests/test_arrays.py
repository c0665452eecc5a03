"""Arrays as people pass them."""

import gc
import weakref
from typing import Any

import ml_dtypes
import numpy as np
import pytest
import tenon
from networks import X, Y, one_node, scale_and_rectify


def read_only(array: Any) -> Any:
    array.flags.writeable = False
    return array


GRID = np.arange(24, dtype=np.float32).reshape(4, 6)
LAYOUTS = {
    "strided": GRID[::2, 1::2],
    "reversed": GRID[::-1],
    "fortran": np.asfortranarray(GRID),
    "broadcast": np.broadcast_to(GRID[0], (3, 6)),
    "read-only": read_only(GRID.copy()),
    "big-endian": GRID.astype(">f4"),
    "misaligned": np.frombuffer(b"\0" + GRID.tobytes(), np.float32, offset=1),
    "empty": GRID[:0],
    "no axes": np.array(3, np.float32),
    "scalar": np.float32(3),
    "python float": 2.5,
    "list": [[1, 2], [3, 4]],
}


@pytest.mark.parametrize("values", LAYOUTS.values(), ids=LAYOUTS)
def test_any_layout_gives_the_right_result(values: Any) -> None:
    expected = np.asarray(np.negative(values))
    found = one_node("Neg", expected.dtype, expected.ndim).run({"x": values})["y"]
    np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize("name", ["float16", "bool", "uint8", "bfloat16", "float8_e4m3fn", "int4", "uint4"])
def test_every_type_goes_in_and_comes_out(name: str) -> None:
    dtype = np.dtype(getattr(ml_dtypes, name, name))
    values = np.array([[0, 1, 2], [3, 0, 5], [6, 7, -1 if name == "int4" else 1]]).astype(dtype).T
    widened = one_node("Cast", dtype, 2, to=1).run({"x": values})["y"]
    np.testing.assert_array_equal(widened, values.astype(np.float32))
    device = tenon.Device("cpu")
    returned = device.download(device.upload(values))
    assert (returned.dtype, returned.tolist()) == (dtype, values.tolist())


@pytest.mark.parametrize(
    ("values", "words"),
    [
        (X.astype(np.float64), "'x'.*float32.*float64"),
        (np.array(["a"]), "'x'.*U1"),
        ([[1], [2, 3]], "'x'"),
        (None, "'x'"),
    ],
)
def test_a_wrong_type_names_the_tensor(values: Any, words: str) -> None:
    with pytest.raises(tenon.Error, match=words) as caught:
        one_node("Neg", "float32", 2).run({"x": values})
    assert caught.value.status == "invalid_argument"


def test_outputs_outlive_later_runs_and_their_engine() -> None:
    context = one_node("Neg", "float32", 2)
    first = context.run({"x": X})["y"]
    context.run({"x": X + 1})
    del context
    np.testing.assert_array_equal(first, -X)


def test_bind_uses_the_memory_in_place_and_keeps_it_alive() -> None:
    context = tenon.build(scale_and_rectify(), backend="cpu").create_context()
    x, y = np.zeros_like(X), np.empty_like(Y)
    context.bind("x", x)
    context.bind("y", y)
    x[:] = X
    alive = weakref.ref(x)
    del x
    gc.collect()
    context.enqueue()
    np.testing.assert_array_equal(y, Y)
    del context
    assert alive() is None


@pytest.mark.parametrize("output", [np.asfortranarray(Y), read_only(Y.copy()), Y.astype(">f4"), Y.tolist()])
def test_bind_refuses_what_it_would_have_to_copy(output: Any) -> None:
    context = tenon.build(scale_and_rectify(), backend="cpu").create_context()
    context.bind("x", X)
    context.bind("y", np.empty_like(Y))
    with pytest.raises(tenon.Error, match="'y'"):
        context.bind("y", output)
    assert not context.deployment_snapshot().is_ready_for_enqueue


def test_views_cross_dlpack_both_ways_without_a_copy() -> None:
    class Foreign:
        """Has nothing but the protocol."""

        def __dlpack__(self, **options: Any) -> Any:
            return X.__dlpack__(**options)

    engine = tenon.build(scale_and_rectify(), backend="cpu")
    view = engine.device.allocate(Y.shape, np.float32)
    shared = np.from_dlpack(view)
    context = engine.create_context()
    context.bind("x", Foreign())
    context.bind("y", view)
    context.enqueue()
    assert shared.ctypes.data == view.address
    np.testing.assert_array_equal(shared, Y)
