"""Fills the folders model, engine and tensors of the given folder with small valid files to start from."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import safetensors.numpy

ROOT = Path(__file__).resolve().parents[2]
LARGEST_MODEL = 2048


def main(corpus: Path) -> None:
    models, engines, tensors = corpus / "model", corpus / "engine", corpus / "tensors"
    for folder in (models, engines, tensors):
        folder.mkdir(parents=True, exist_ok=True)

    cases = list((ROOT / "tests/data/cases").iterdir())
    for case in [*cases, *(Path(onnx.__file__).parent / "backend/test/data/node").iterdir()]:
        if (case / "model.onnx").stat().st_size <= LARGEST_MODEL:
            shutil.copy(case / "model.onnx", models / case.name)

    shutil.copy(ROOT / "tests/data/engines/format-1.tenon", engines)
    for case in cases:
        build = ("build", case / "model.onnx", "--backend", "cpu", "--refittable", "-o", engines / case.name)
        subprocess.run([ROOT / "build/bin/tenon", *build], check=True, capture_output=True)

    cube = np.arange(8).reshape(2, 2, 2)
    for number, array in enumerate(
        [cube, cube > 3, cube.astype("f2"), np.array(1.5), np.zeros((0, 2), "u1")]
    ):
        np.save(tensors / f"{number}.npy", array.T.astype(array.dtype.newbyteorder(">")))
        np.savez(tensors / f"{number}.npz", a=array, b=array)
        np.savez_compressed(tensors / f"{number}-compressed.npz", a=array)
        safetensors.numpy.save_file({"a": array}, tensors / f"{number}.safetensors")
        raw = onnx.numpy_helper.from_array(array, "a")
        listed = onnx.helper.make_tensor("a", raw.data_type, array.shape, array.flatten())
        onnx.save_tensor(raw, str(tensors / f"{number}.pb"))
        onnx.save_tensor(listed, str(tensors / f"{number}-listed.pb"))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
