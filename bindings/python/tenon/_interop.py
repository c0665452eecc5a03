"""For the extension module: the arrays, types and streams that it cannot read through DLPack alone."""

import math
import sys
from collections.abc import Sequence
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray
from tenon._error import Error

Parts = tuple[NDArray[np.uint8], str, tuple[int, ...]]
# NumPy gives each of these a byte, and ONNX packs them, lowest bits first.
_BITS = {"int4": 4, "uint4": 4, "float4_e2m1fn": 4, "int2": 2, "uint2": 2}
_DLPACK_CUDA = 2


def type_name(dtype: Any) -> str:
    if isinstance(dtype, str) or type(dtype).__module__ == "torch":
        return str(dtype).removeprefix("torch.")
    return str(np.dtype(dtype).name)


def is_on_device(array: Any) -> bool:
    return (
        not isinstance(array, np.ndarray)
        and hasattr(array, "__dlpack_device__")
        and array.__dlpack_device__()[0] == _DLPACK_CUDA
    )


def _parts(array: NDArray[Any], name: str) -> Parts:
    if array.dtype.kind in "cmMOSTU" or array.dtype.names:
        raise Error(f"'{name}' is an array of {array.dtype}, but only real numbers and booleans can be given")
    return array.reshape(-1).view(np.uint8), array.dtype.name, array.shape


def _shifts(dtype: str) -> NDArray[np.uint8]:
    return np.arange(0, 8, _BITS[dtype], dtype=np.uint8)


def copied_bytes(values: Any, name: str) -> Parts:
    """Dense bytes in this machine's order, with their type and shape."""
    try:
        array = np.asarray(values)
    except (TypeError, ValueError, RuntimeError) as error:
        raise Error(f"'{name}' cannot be read as an array in host memory: {error}") from error
    data, dtype, shape = _parts(array.astype(array.dtype.newbyteorder("="), order="C", copy=False), name)
    if dtype in _BITS:
        shifts = _shifts(dtype)
        groups = np.pad(data, (0, -data.size % shifts.size)).reshape(-1, shifts.size)
        data = np.bitwise_or.reduce((groups & (2 ** _BITS[dtype] - 1)) << shifts, axis=1)
    return data, dtype, shape


def own_bytes(array: Any, name: str, is_written: bool) -> Parts:
    """The same without a copy, for the types of ml_dtypes."""
    if not (isinstance(array, np.ndarray) and array.flags.c_contiguous and array.dtype.isnative):
        raise Error(f"'{name}' is used in place, so it must be a dense row-major array in native byte order")
    if is_written and not array.flags.writeable:
        raise Error(f"'{name}' is written to, but the array is read-only")
    if array.dtype.name in _BITS:
        raise Error(
            f"'{name}' is {array.dtype}, which NumPy does not pack; use Device.upload() or allocate()"
        )
    return _parts(array, name)


def from_bytes(data: NDArray[np.uint8], dtype: str, shape: tuple[int, ...]) -> NDArray[Any]:
    if dtype in _BITS:
        data = ((data[:, None] >> _shifts(dtype)) & (2 ** _BITS[dtype] - 1)).reshape(-1)[: math.prod(shape)]
    return np.reshape(data.view(getattr(ml_dtypes, dtype)), shape)


def library_of(array: Any) -> str:
    packages = {kind.__module__.partition(".")[0] for kind in type(array).__mro__}
    return next((name for name in ("torch", "cupy") if name in packages), "")


def current_stream(libraries: Sequence[str], device: int) -> int:
    """Work on the stream where the tensors' library launches is in order with what comes before and after."""
    streams = set()
    if "torch" in libraries:
        streams.add(sys.modules["torch"].cuda.current_stream(device).cuda_stream)
    if "cupy" in libraries:
        streams.add(sys.modules["cupy"].cuda.get_current_stream(device).ptr)
    if len(streams) > 1:
        raise Error("tensors of PyTorch and CuPy are bound, and their current streams differ; pass a stream")
    return int(streams.pop())


def handle_of(thing: Any) -> int:
    """The cudaStream_t or cudaEvent_t of an integer, or of an object of PyTorch or CuPy."""
    handle = next(
        (getattr(thing, name) for name in ("cuda_stream", "cuda_event", "ptr") if hasattr(thing, name)), thing
    )
    if not isinstance(handle, int) or handle < 0:
        raise Error(f"{thing!r} is neither a stream nor an event")
    return handle


def describe(record: Any) -> str:
    fields = ", ".join(f"{name}={getattr(record, name)!r}" for name in record._fields)
    return f"{type(record).__name__}({fields})"
