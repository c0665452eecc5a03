"""pip builds a wheel that passes the Python tests in a new environment outside the repository."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from programs import BUILD, output_of

ROOT = Path.cwd()
CACHE = (BUILD / "CMakeCache.txt").read_text()


@pytest.fixture(scope="module")
def programs(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("wheel")
    # With the main build's compiler and paths, the compiler cache has all but the extension module.
    settings = re.findall(
        r"^(CMAKE_CXX_COMPILER(?:_LAUNCHER)?|TENON_DEPENDENCIES|TENON_CUDA):\w+=(.*)", CACHE, re.MULTILINE
    )
    environment = os.environ | {"SKBUILD_CMAKE_DEFINE": ";".join(map("=".join, settings))}
    subprocess.run(
        [sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", folder, ROOT], env=environment, check=True
    )
    (wheel,) = folder.glob("tenon_rt-*.whl")
    output_of(sys.executable, "-m", "venv", folder / "environment")
    needed = (
        "pytest",
        "onnx",
        "onnxruntime",
        "huggingface_hub",
        "tokenizers",
        "--requirement",
        ROOT / "bindings/python/tests/requirements.txt",
        "--constraint",
        ROOT / "requirements.txt",
    )
    output_of(folder / "environment/bin/pip", "install", "--no-compile", f"{wheel}[serve]", *needed)
    return folder / "environment/bin"


def test_the_python_tests_pass(programs: Path) -> None:
    subprocess.run(
        [programs / "pytest", "--quiet", "-p", "no:cacheprovider", ROOT / "bindings/python/tests"],
        cwd=programs,
        check=True,
    )


def test_the_command_is_included(programs: Path) -> None:
    assert "cpu" in output_of(programs / "tenon", "doctor")


def test_the_stubs_describe_the_package_and_its_users(programs: Path) -> None:
    examples = ROOT / "examples/search_sentences.py", ROOT / "examples/embed_dataset.py"
    users = *examples, ROOT / "benchmarks/calls", ROOT / "bindings/python/tests"
    mypy = (
        sys.executable,
        "-m",
        "mypy",
        "--config-file",
        ROOT / "pyproject.toml",
        "--python-executable",
        programs / "python",
    )
    subprocess.run([*mypy, *users], cwd=programs, check=True)
    subprocess.run([*mypy, "--package", "tenon"], cwd=programs, check=True)


def test_the_search_example(programs: Path, tmp_path: Path) -> None:
    (tmp_path / "lines.txt").write_text(
        "The bakery opens at seven.\nThe kitten naps on a couch.\n\nIt rains.\n"
    )
    output = output_of(
        programs / "python", ROOT / "examples/search_sentences.py", tmp_path / "lines.txt", "a sleeping cat"
    )
    assert output.splitlines()[0].endswith("The kitten naps on a couch.")
