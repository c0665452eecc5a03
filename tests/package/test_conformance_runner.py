"""The conformance runner tells each kind of failure from a pass, and one case's failure spares the rest."""

import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper, parser
from programs import BUILD

ENDLESS_LOOP = """
    yes = Constant<value = bool {1}>()
    y = Loop("", yes, x) <body = body (int64 i, bool go, float[2] a) => (bool on, float[2] b) {
        on = Identity(go)
        b = Neg(a)
    }>
"""


def write_case(folder: Path, body: str, x: Any, y: Any, element: str = "float") -> None:
    header = '<ir_version: 10, opset_import: ["" : 21, "custom" : 1]>'
    (folder / "test_data_set_0").mkdir(parents=True)
    model = parser.parse_model(f"{header} case ({element}[2] x) => ({element}[2] y) {{ {body} }}")
    onnx.save(model, folder / "model.onnx")
    for name, values in (("input", x), ("output", y)):
        array = np.array(values, np.float32 if element == "float" else np.int64)
        onnx.save_tensor(numpy_helper.from_array(array), folder / f"test_data_set_0/{name}_0.pb")


def run(folder: Path, *options: str) -> tuple[int, dict[str, str]]:
    """The exit status, and each case's outcome."""
    command = [str(BUILD / "bin/conformance"), str(folder), "--verbose", "--timeout", "5", *options]
    result = subprocess.run(command, capture_output=True, text=True)
    return result.returncode, {line.split()[1]: line.split()[0] for line in result.stdout.splitlines()[:-1]}


def test_outcomes(tmp_path: Path) -> None:
    write_case(tmp_path / "endless", ENDLESS_LOOP, [1, 2], [1, 2])
    write_case(tmp_path / "low_bit", "y = Neg(x)", [1, 2**60], [-1, 1 - 2**60], "int64")
    write_case(tmp_path / "nan", "y = Sqrt(x)", [-1, 4], [0, 2])
    write_case(tmp_path / "off", "y = Neg(x)", [1, 2], [-1, -2.001])
    write_case(tmp_path / "right", "y = Sqrt(x)", [-1, 4], [np.nan, 2])
    write_case(tmp_path / "shape", "y = Neg(x)", [1, 2], [[-1, -2]])
    write_case(tmp_path / "unfit_input", "y = Neg(x)", [1, 2, 3], [-1, -2, -3])
    write_case(tmp_path / "unknown", "y = custom.Unheard(x)", [1, 2], [1, 2])
    write_case(tmp_path / "words", "y = Identity(x)", [1, 2], [1, 2], "string")
    others = {"endless": "hung", "right": "passed", "unfit_input": "error", "unknown": "refused"}
    wrong = dict.fromkeys(("low_bit", "nan", "off", "shape"), "wrong")
    assert run(tmp_path) == (1, others | wrong | {"words": "skipped"})

    assert run(tmp_path, "--only", "right,unknown,words")[0] == 1
    assert run(tmp_path, "--only", "right,unknown,words", "--min-passed", "0.5")[0] == 0
    assert run(tmp_path, "--only", "right,off", "--min-passed", "0.5")[0] == 1
