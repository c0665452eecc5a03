"""Faults are planted in small models, and `compare` has to find them."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from commands import BERT, Array, read_pb, run_on, save_model, tenon, tenon_json
from onnx import numpy_helper
from onnx.helper import make_graph, make_node, make_tensor_value_info
from onnx.reference import ReferenceEvaluator
from planted import plant_overflow

X = np.array([[1, -2]], np.float32)
WEIGHTS = {"up": np.full((2, 8), 100, np.float32), "down": np.full((8, 2), 0.01, np.float32)}


def evaluate(model: Path, given: dict[str, Array], names: list[str] | None = None) -> list[Array]:
    return [np.asarray(found) for found in ReferenceEvaluator(str(model)).run(names, given)]


def inputs(folder: Path, x: Array) -> tuple[str, Path]:
    np.savez(folder / "in.npz", x=x)
    return "--inputs", folder / "in.npz"


def test_an_overflow_is_named_reduced_and_fixed(tmp_path: Path) -> None:
    model, calm, wild = plant_overflow(tmp_path, rows=4, width=32, blocks=8)
    compare = ("compare", model, "--precision", "fp16", "--inputs", calm)
    assert tenon_json(*compare)["first_departure"] is None

    small, pins = tmp_path / "small", tmp_path / "pins.txt"
    report = tenon_json(*compare, "--inputs", wild, "--reduce", small, "--fix", pins)
    assert [output["departs"] for output in report["outputs"]] == [False, True]
    first = report["first_departure"]
    assert (first["tensor"], first["node"], first["inputs"]) == ("large", "culprit", str(wild))
    large, expected = evaluate(model, dict(np.load(wild)), ["large", "y"])
    assert first["reference_magnitude"] == pytest.approx(np.abs(large).max(), rel=1e-4)

    onnx.checker.check_model(small / "model.onnx", full_check=True)
    assert len(onnx.load(small / "model.onnx").graph.node) <= 2
    again = ("compare", small / "model.onnx", "--inputs", small / "test_data_set_0")
    assert tenon_json(*again, "--precision", "fp16", status=1)["first_departure"]["non_finite_count"] > 0
    tenon(*again, "--reference", small / "test_data_set_0")

    assert 0 < len(pins.read_text().splitlines()) <= 2
    fixed = run_on(model, np.load(wild)["x"], "--precision", "fp16", "--pin-fp32", pins)
    np.testing.assert_allclose(fixed, expected, atol=2e-2 * np.abs(expected).max())


def test_statistics_are_those_of_the_outputs(tmp_path: Path) -> None:
    model, calm, _ = plant_overflow(tmp_path, rows=4, width=32, blocks=2)
    exact = run_on(model, np.load(calm)["x"]).astype(float)
    other = exact + np.random.default_rng(0).normal(0, 0.1, exact.shape)
    np.savez(tmp_path / "saved.npz", y=other)
    report = tenon_json("compare", model, "--inputs", calm, "--reference", tmp_path / "saved.npz", status=1)
    errors = np.abs(exact - other)
    cosine = (exact * other).sum() / np.linalg.norm(exact) / np.linalg.norm(other)
    keys = ("max_error", "mean_error", "relative_error", "cosine_similarity")
    expected = [errors.max(), errors.mean(), errors.max() / np.abs(other).max(), cosine]
    assert [report["outputs"][0][key] for key in keys] == pytest.approx(expected, rel=1e-3)
    assert report["first_departure"]["node"] is None


def test_saved_inner_tensors_locate_a_departure(tmp_path: Path) -> None:
    nodes = [
        make_node("Abs", ["x"], ["a"]),
        make_node("Neg", ["a"], ["b"], "changed"),
        make_node("Exp", ["b"], ["y"]),
    ]
    np.savez(tmp_path / "saved.npz", a=abs(X), b=abs(X), y=np.exp(abs(X)))
    compare = ("compare", save_model(tmp_path / "m.onnx", nodes, X), *inputs(tmp_path, X))
    report = tenon_json(*compare, "--reference", tmp_path / "saved.npz", status=1)
    assert report["first_departure"]["node"] == "changed"


def test_an_overflow_inside_a_loop(tmp_path: Path) -> None:
    def declared(name: str, number: int = onnx.TensorProto.FLOAT) -> onnx.ValueInfoProto:
        return make_tensor_value_info(name, number, X.shape if number == onnx.TensorProto.FLOAT else ())

    go = declared("go", onnx.TensorProto.BOOL)
    body = make_graph(
        [
            make_node("MatMul", ["v", "up"], ["large"], "culprit"),
            make_node("MatMul", ["large", "down"], ["w"]),
        ],
        "body",
        [declared("count", onnx.TensorProto.INT64), go, declared("v")],
        [go, declared("w")],
    )
    nodes = [make_node("Abs", ["x"], ["a"]), make_node("Loop", ["trips", "", "a"], ["y"], "loop", body=body)]
    model = save_model(tmp_path / "m.onnx", nodes, X, WEIGHTS | {"trips": np.array(4)})
    steps = ("--reduce", tmp_path / "small", "--fix", tmp_path / "pins")
    report = tenon_json("compare", model, "--precision", "fp16", *inputs(tmp_path, X), *steps)
    # It holds 300, then 4,800, then 76,800.
    assert (report["first_departure"]["node"], report["first_departure"]["iteration"]) == ("culprit", 2)
    assert report["reduced"]["nodes"] == ["loop"]
    assert 0 < len(report["fix"]["pins"]) <= 2


def test_it_says_when_looking_inside_hides_the_failure(tmp_path: Path) -> None:
    """Folded into the filter, the scale underflows in fp16. Watching `c` prevents the folding."""
    x = np.full((1, 2, 2, 2), 0.5, np.float32)
    nodes = [make_node("Conv", ["x", "w"], ["c"]), make_node("Mul", ["c", "scale"], ["y"])]
    weights = {"w": np.ones((2, 2, 1, 1), np.float32), "scale": np.full((2, 1, 1), 1e-9, np.float32)}
    compare = ("compare", save_model(tmp_path / "m.onnx", nodes, x, weights), *inputs(tmp_path, x))
    assert "Looking inside hides the failure" in tenon(*compare, "--precision", "fp16", status=1).stdout


def test_infinities_that_fp32_has_too_are_ignored(tmp_path: Path) -> None:
    nodes = [make_node("Relu", ["x"], ["a"]), make_node("Log", ["a"], ["y"])]
    tenon("compare", save_model(tmp_path / "m.onnx", nodes, X), "--precision", "fp16", *inputs(tmp_path, X))


def test_a_real_model_is_searched_and_reduced(tmp_path: Path) -> None:
    data = BERT / "test_data_set_0"
    compare = ("compare", BERT / "model.onnx", "--inputs", data)
    tenon(*compare, "--reference", data)
    tenon(*compare, "--reference-backend", "cpu")
    strict = ("--precision", "bf16", "--tolerance", "1e-4")
    report = tenon_json(*compare, *strict, "--reduce", tmp_path, status=1)
    assert report["first_departure"]["node"] in {
        node.name for node in onnx.load(BERT / "model.onnx").graph.node
    }
    assert len(report["reduced"]["nodes"]) <= 5
    small = tmp_path / "test_data_set_0"
    tenon("compare", tmp_path / "model.onnx", "--inputs", small, *strict, status=1)
    given = {
        tensor.name: numpy_helper.to_array(tensor) for tensor in map(onnx.load_tensor, small.glob("input_*"))
    }
    found = evaluate(tmp_path / "model.onnx", given)
    np.testing.assert_allclose(found[0], read_pb(small / "output_0.pb"), atol=1e-4)


def test_no_fix_is_claimed_where_precision_is_not_the_cause(tmp_path: Path) -> None:
    np.savez(tmp_path / "saved.npz", y=X)
    compare = (
        "compare",
        save_model(tmp_path / "m.onnx", [make_node("Neg", ["x"], ["y"])], X),
        *inputs(tmp_path, X),
    )
    steps = ("--reference", tmp_path / "saved.npz", "--precision", "fp16", "--fix", tmp_path / "pins")
    assert "no fix" in tenon(*compare, *steps, status=1).stderr
    assert not (tmp_path / "pins").exists()
    tenon(*compare, status=2)
