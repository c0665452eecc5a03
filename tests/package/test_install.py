"""An installation works from wherever it is moved, and shares a process with what a system already has."""

import re
from pathlib import Path

import numpy as np
import pytest
from programs import BUILD, output_of

MODEL = Path("tests/data/models/resnet-torchscript-13/model.onnx")

RUN_THROUGH_CTYPES = """
import ctypes, sys
ctypes.CDLL("libstdc++.so.6", ctypes.RTLD_GLOBAL)
tenon = ctypes.CDLL(sys.argv[1])
tenon.tenon_last_error.restype = ctypes.c_char_p
network, engine = ctypes.c_void_p(), ctypes.c_void_p()
for model in sys.argv[2:]:
    status = tenon.tenon_network_from_onnx(model.encode(), ctypes.byref(network))
    status = status or tenon.tenon_build(network, b'{"backend": "cpu"}', None, ctypes.byref(engine))
    print(status, tenon.tenon_last_error().decode())
"""


@pytest.fixture(scope="module")
def prefix(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("install")
    output_of("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved elsewhere")


def test_libraries_come_from_the_prefix(prefix: Path) -> None:
    found = re.findall(r"libtenon\S* => (.*) \(", output_of("ldd", prefix / "bin/tenon"))
    assert len(found) == 4
    assert all(Path(path).resolve().parent == prefix / "lib" for path in found)
    assert "cpu" in output_of(prefix / "bin/tenon", "doctor")


def test_core_needs_no_nvidia_library(prefix: Path) -> None:
    assert not re.search(r"lib(cu|nv)", output_of("ldd", prefix / "lib/libtenon.so"))


def test_outside_project_finds_the_package(prefix: Path, tmp_path: Path) -> None:
    source = Path(__file__).parent / "consumer"
    output_of("cmake", "-G", "Ninja", "-S", source, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    output_of("cmake", "--build", tmp_path)
    np.savez(tmp_path / "in.npz", pixel_values=np.ones((5, 3, 32, 32), np.float32))
    output = output_of(tmp_path / "run_model", MODEL, tmp_path / "model.tenon", tmp_path / "in.npz")
    assert ": float32[5," in output
    output = output_of(tmp_path / "run_model_c", MODEL, tmp_path / "in.npz", tmp_path / "out.npz")
    ((name, found),) = np.load(tmp_path / "out.npz").items()
    assert output.startswith(f"{name}: 5 {found.shape[1]}\n")


def test_system_python_builds_an_engine_and_gets_errors(prefix: Path) -> None:
    library = prefix / "lib/libtenon.so"
    output = output_of("/usr/bin/python3", "-c", RUN_THROUGH_CTYPES, library, MODEL, "absent.onnx")
    built, refused = output.splitlines()
    assert built == "0 "
    assert "absent.onnx" in refused


def test_only_the_public_api_is_exported(prefix: Path) -> None:
    listing = output_of("nm", "--dynamic", "--defined-only", "--demangle", "-j", prefix / "lib/libtenon.so")
    public = re.compile(r"tenon::(?!\w+::\w+::|(api|backend|cpu|detail|ir|native|onnx|os|passes)::)")
    names = [
        line.split("(")[0].split("<")[0].replace("operator ", "").split()[-1] for line in listing.splitlines()
    ]
    assert "tenon::build" in names
    declared = set(
        re.findall(r"^\w[\w* ]* (tenon_\w+)\(", Path("include/tenon/tenon_c.h").read_text(), re.MULTILINE)
    )
    assert {name for name in names if not public.match(name)} == declared
