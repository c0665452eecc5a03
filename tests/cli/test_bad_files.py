"""Files that ask for too much are refused within 2 GiB and 10 s, and saves that go wrong lose nothing."""

import json
import os
import resource
import signal
import subprocess
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx
import pytest
from commands import TENON, Array, run_on, save_model, tenon
from onnx.helper import make_node

X = np.ones((1, 1), np.float32)
CPU = ("--backend", "cpu", "--threads", "1")


def refusal(*words: str | Path) -> str:
    def limit() -> None:
        resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))

    result = subprocess.run(
        [TENON, *words, *CPU], capture_output=True, text=True, preexec_fn=limit, timeout=120
    )
    assert result.returncode == 1, result.stderr
    return result.stderr


def model_refusal(folder: Path, nodes: Sequence[onnx.NodeProto], weights: Mapping[str, Array]) -> str:
    np.savez(folder / "x.npz", x=X)
    return refusal("run", save_model(folder / "m.onnx", nodes, X, weights), "--inputs", folder / "x.npz")


def tensors_refusal(path: Path) -> str:
    model = save_model(path.with_name("m.onnx"), [make_node("Relu", ["x"], ["y"])], X)
    return refusal("run", model, "--inputs", path)


@pytest.mark.parametrize(
    ("operator", "argument", "cause"),
    [
        ("Tile", [2**62, 2**62], "64 bits"),
        ("Expand", [2**31, 2**31], "too large"),
        ("Expand", [2**20, 2**20], "out_of_memory"),
        ("Pad", [2**63 - 1, 1, 2**63 - 1, 1], "64 bits"),
        ("Reshape", [1] * 33, "rank 33"),
    ],
)
def test_impossible_shapes(tmp_path: Path, operator: str, argument: list[int], cause: str) -> None:
    nodes = [make_node(operator, ["x", "argument"], ["y"])]
    assert cause in model_refusal(tmp_path, nodes, {"argument": np.array(argument)})


@pytest.mark.parametrize(
    ("operator", "extent", "cause"),
    [("ReduceSum", 10**6, "limit"), ("Softmax", 40_000, "out_of_memory")],
)
def test_huge_computed_constants(tmp_path: Path, operator: str, extent: int, cause: str) -> None:
    nodes = [
        make_node("ConstantOfShape", ["shape"], ["zeros"]),
        make_node(operator, ["zeros"], ["constant"]),
        make_node("Add", ["x", "constant"], ["y"]),
    ]
    assert cause in model_refusal(tmp_path, nodes, {"shape": np.array([extent, extent])})


@pytest.mark.parametrize("index", [1, -2, 2**32, -(2**63)])
@pytest.mark.parametrize("operator", ["GatherElements", "GatherND", "ScatterElements", "ScatterND"])
def test_indices_out_of_range(tmp_path: Path, operator: str, index: int) -> None:
    inputs = ["x", "indices", "x"] if operator.startswith("Scatter") else ["x", "indices"]
    message = model_refusal(tmp_path, [make_node(operator, inputs, ["y"])], {"indices": np.array([[index]])})
    assert operator in message
    assert "range" in message


def test_external_data_in_a_pipe(tmp_path: Path) -> None:
    path = save_model(tmp_path / "m.onnx", [make_node("Add", ["x", "w"], ["y"])], X, {"w": X})
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="w.bin", size_threshold=0)
    (tmp_path / "w.bin").unlink()
    os.mkfifo(tmp_path / "w.bin")
    assert "not a file" in refusal("inspect", path)


def test_safetensors_that_repeat_their_data(tmp_path: Path) -> None:
    size = 1 << 20
    entry = {"dtype": "U8", "shape": [size], "data_offsets": [0, size]}
    header = json.dumps({f"t{number}": entry for number in range(4096)}).encode()
    path = tmp_path / "x.safetensors"
    path.write_bytes(len(header).to_bytes(8, "little") + header + bytes(size))
    assert "overlap" in tensors_refusal(path)


@pytest.mark.parametrize(("repeats", "claimed_size", "cause"), [(4096, 0, "overlap"), (1, 1 << 40, "expand")])
def test_archives_that_expand(tmp_path: Path, repeats: int, claimed_size: int, cause: str) -> None:
    with zipfile.ZipFile(tmp_path / "x.npz", "w") as archive:
        with archive.open("x.npy", "w") as member:
            np.save(member, np.zeros(1 << 20, np.uint8))
        archive.filelist[0].file_size += claimed_size
        archive.filelist *= repeats
    assert cause in tensors_refusal(tmp_path / "x.npz")


def adder(path: Path, amount: int) -> Path:
    weights = {"w": np.full((1, 1 << 16), amount, np.float32)}
    return save_model(path, [make_node("Add", ["x", "w"], ["y"])], X, weights)


def has_unnamed_files(folder: Path) -> bool:
    try:
        os.close(os.open(folder, os.O_TMPFILE | os.O_WRONLY))
    except OSError:
        return False
    return True


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_save_that_stops_half_way_leaves_the_old_engine(tmp_path: Path, is_killed: bool) -> None:
    """Past a limit on the size of files, a write fails as on a full disk, or else its signal kills."""

    def limit() -> None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 16, 1 << 16))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL if is_killed else signal.SIG_IGN)

    engine = tmp_path / "e.tenon"
    tenon("build", adder(tmp_path / "m.onnx", 1), "-o", engine, *CPU)
    old = engine.read_bytes()
    command: list[str | Path] = [TENON, "build", adder(tmp_path / "m.onnx", 2), "-o", engine, *CPU]
    result = subprocess.run(command, capture_output=True, text=True, preexec_fn=limit)
    assert result.returncode == (-signal.SIGXFSZ if is_killed else 1)
    assert is_killed or f"cannot write '{engine}'" in result.stderr
    assert engine.read_bytes() == old
    if not is_killed or has_unnamed_files(tmp_path):
        assert sorted(path.name for path in tmp_path.iterdir()) == ["e.tenon", "m.onnx"]


def test_eight_processes_save_to_one_path(tmp_path: Path) -> None:
    engine = tmp_path / "e.tenon"
    models = [adder(tmp_path / f"{amount}.onnx", amount) for amount in range(8)]
    savers = [subprocess.Popen([TENON, "build", model, "-o", engine, *CPU]) for model in models]
    assert [saver.wait() for saver in savers] == [0] * 8
    assert set(tmp_path.iterdir()) == {engine, *models}
    assert np.unique(run_on(engine, X)).item() in range(1, 9)
