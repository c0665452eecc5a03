"""Tensor files as their own libraries write them, passed through an Identity model."""

from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from commands import Array, run_on, save_model, tenon
from onnx.helper import make_node

CUBE = np.arange(24).reshape(2, 3, 4)
ARRAYS = {
    **{code: CUBE.astype(code) for code in ("f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u8", "?")},
    "big-endian": CUBE.astype(">f4"),
    "fortran": np.asfortranarray(CUBE),
    "fortran big-endian": np.asfortranarray(CUBE.astype(">i2")),
    "scalar": np.array(7.5, np.float32),
    "vector": np.arange(3),
    "empty": np.zeros((2, 0), np.float32),
}


def identity(folder: Path, example: Array) -> Path:
    return save_model(folder / "m.onnx", [make_node("Identity", ["x"], ["y"])], example)


@pytest.mark.parametrize("name", ARRAYS)
def test_arrays_come_back_unchanged(tmp_path: Path, name: str) -> None:
    x = ARRAYS[name]
    y = run_on(identity(tmp_path, x), x, "--backend", "cpu")
    np.testing.assert_array_equal(y, x.astype(x.dtype.newbyteorder("=")), strict=True)


@pytest.mark.parametrize("name", ["x.npy", "x2.npy", "x.npz", "x.safetensors"])
def test_each_container_is_read_and_its_damage_named(tmp_path: Path, name: str) -> None:
    path = tmp_path / name
    if name == "x.npz":
        np.savez_compressed(path, x=CUBE)
    elif name == "x.safetensors":
        safetensors.numpy.save_file({"x": CUBE}, path, metadata={"format": "np"})
    else:
        with path.open("wb") as file:
            np.lib.format.write_array(file, CUBE, version=(2, 0) if name == "x2.npy" else (1, 0))
    source = ("--input", f"x={path}") if path.suffix == ".npy" else ("--inputs", str(path))
    run = ("run", identity(tmp_path, CUBE), "--backend", "cpu", *source, "--outputs", tmp_path / "y.npz")
    tenon(*run)
    np.testing.assert_array_equal(np.load(tmp_path / "y.npz")["y"], CUBE)

    whole = path.read_bytes()
    for size in (0, 7, 20, len(whole) - 1):
        path.write_bytes(whole[:size])
        assert name in tenon(*run, status=1).stderr


def test_an_array_of_strings_is_refused(tmp_path: Path) -> None:
    np.savez(tmp_path / "x.npz", x=np.array(["text"]))
    message = tenon("run", identity(tmp_path, CUBE), "--inputs", tmp_path / "x.npz", status=1).stderr
    assert "array 'x'" in message
