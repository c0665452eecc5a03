"""Each command, on the default back end."""

import itertools
import json
import os
import pty
import re
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from commands import BERT, TENON, Array, read_pb, run_on, save_model, tenon, tenon_json
from onnx.helper import make_node

MODEL = BERT / "model.onnx"
DATA = BERT / "test_data_set_0"
X = np.array([[1, -2]], np.float32)
W = np.arange(1024, dtype=np.float32).reshape(2, 512)


def product_model(path: Path, weight: Array = W, name: str = "w") -> Path:
    nodes = [
        make_node("MatMul", ["x", name], ["/block/product"]),
        make_node("Neg", ["/block/product"], ["y"]),
    ]
    return save_model(path, nodes, X, {name: weight})


@pytest.fixture(scope="module")
def engine(tmp_path_factory: pytest.TempPathFactory) -> Path:
    path = tmp_path_factory.mktemp("engine") / "bert.tenon"
    shapes = "input_ids:{0},attention_mask:{0}".format
    built = tenon(
        *("build", MODEL, "-o", path, "--refittable"),
        *("--min-shapes", shapes("1x1"), "--opt-shapes", shapes("2x8"), "--max-shapes", shapes("8x64")),
    )
    assert built.stdout == ""
    assert "back end" in built.stderr
    return path


def test_one_engine_gives_the_reference_outputs_at_every_shape(engine: Path, tmp_path: Path) -> None:
    for data in sorted(BERT.glob("test_data_set_*")):
        tenon("run", engine, "--inputs", data, "--outputs", tmp_path / data.name)
        for reference in data.glob("output_*.pb"):
            expected = read_pb(reference)
            found = read_pb(tmp_path / data.name / reference.name)
            np.testing.assert_allclose(found, expected, rtol=0, atol=2e-4 * np.abs(expected).max())


def test_inspect_shows_the_snapshots(engine: Path) -> None:
    report = tenon_json("inspect", engine, "--shapes", "input_ids:3x5,attention_mask:3x5")
    assert report["bindings"][0]["data_type"] == "int64"
    assert report["bindings"][0]["profile_opt_shape"] == [2, 8]
    assert report["context"]["tensor_states"][2]["context_shape"] == [3, 5, 64]
    assert report["context"]["engine_layer_count"] == len(report["layers"])
    assert report["refitter"]["all_named_weight_count"] > 0
    assert "layer_outputs" not in report
    assert "attention" in tenon("inspect", engine).stdout

    report = tenon_json("inspect", MODEL)
    assert "refitter" not in report
    names = {output["layer_name"] for output in report["layer_outputs"]}
    assert names == {node.name for node in onnx.load(MODEL).graph.node}


def test_profiles_formats_and_metadata_are_options(tmp_path: Path) -> None:
    shapes = [("--max-shapes", f"input_ids:{size},attention_mask:{size}") for size in ("1x4", "2x8")]
    report = tenon_json("inspect", MODEL, *shapes[0], *shapes[1], "--profile", "1")
    assert report["bindings"][0]["profile_min_shape"] == [2, 8]
    model = product_model(tmp_path / "m.onnx")
    report = tenon_json("inspect", model, "--io-format", "x=float16", "--metadata", "a=b=c")
    assert report["bindings"][0]["data_type"] == "float16"
    assert report["metadata"] == {"a": "b=c", "classes": "cat,dog"}


@pytest.mark.parametrize("words", [(), ("--transfers",), ("--inputs", DATA), ("--shapes", "input_ids:1x3")])
def test_bench_says_what_it_timed(engine: Path, words: tuple[str | Path, ...]) -> None:
    report = tenon_json("bench", engine, "--iterations", "5", "--warm-up", "0", "--layers", *words)
    assert 0 < report["median_ms"] <= report["p99_ms"]
    assert min(report["throughput_qps"], report["build_s"], len(report["layers"])) > 0
    assert report["iterations"] == 5
    assert ("host inputs" in report["timed"]) == ("--transfers" in words)


def test_bench_never_freezes_a_dynamic_input() -> None:
    assert "--shapes" in tenon("bench", MODEL, status=1).stderr
    report = tenon_json("bench", MODEL, "--shapes", "input_ids:2x7", "--iterations", "1", "--warm-up", "0")
    assert report["shapes"] == {"input_ids": [2, 7], "attention_mask": [2, 7]}


def test_run_saves_a_report_and_marked_tensors(tmp_path: Path) -> None:
    model = product_model(tmp_path / "m.onnx")
    debug = ("--mark-debug", "/block/product", "--debug-outputs", tmp_path / "debug.npz")
    np.testing.assert_array_equal(run_on(model, X, *debug, "--report", tmp_path / "r.json"), -X @ W)
    np.testing.assert_array_equal(np.load(tmp_path / "debug.npz")["/block/product"], X @ W)
    report = json.loads((tmp_path / "r.json").read_text())
    assert report["context"]["is_ready_for_enqueue"]
    assert report["debug_listener"]["tensor_name"] == "/block/product"
    assert report["debug_listener"]["is_real_callback_runtime_proof"]


@pytest.mark.parametrize("source", ["new.onnx", "new.npz"])
def test_a_stripped_engine_runs_after_a_refit(tmp_path: Path, source: str) -> None:
    path = tmp_path / "e.tenon"
    tenon("build", product_model(tmp_path / "m.onnx"), "-o", path, "--strip-weights")
    assert W.tobytes() not in path.read_bytes()
    assert "stripped" in tenon("bench", path, status=1).stderr
    product_model(tmp_path / "new.onnx", 3 * W, "onnx::MatMul_403")
    np.savez(tmp_path / "new.npz", w=3 * W)
    tenon("refit", path, "--weights", tmp_path / source, "-o", path)
    np.testing.assert_array_equal(run_on(path, X), -3 * X @ W)


def test_a_refused_refit_leaves_the_file(tmp_path: Path) -> None:
    path = tmp_path / "e.tenon"
    tenon("build", product_model(tmp_path / "m.onnx"), "-o", path, "--refittable")
    before = path.read_bytes()
    np.savez(tmp_path / "w.npz", w=3 * W, stranger=W)
    assert "'stranger'" in tenon("refit", path, "--weights", tmp_path / "w.npz", "-o", path, status=1).stderr
    assert "graph" in tenon("refit", path, "--weights", MODEL, "-o", path, status=1).stderr
    assert path.read_bytes() == before


def test_a_trace_has_each_inference_and_layer(engine: Path, tmp_path: Path) -> None:
    report = tenon_json("bench", engine, "--iterations", "7", "--layers", "--trace", tmp_path / "t.json")
    events = [
        event for event in json.loads((tmp_path / "t.json").read_text())["traceEvents"] if event["ph"] == "X"
    ]
    layers = [layer["name"] for layer in report["layers"]]
    assert [event["name"] for event in events] == ["build", *["inference"] * 7, *layers]
    assert np.median([event["dur"] for event in events[1:8]]) == pytest.approx(
        1000 * report["median_ms"], abs=0.01
    )
    for before, after in itertools.pairwise(events):
        assert before["tid"] != after["tid"] or before["ts"] + before["dur"] <= after["ts"]


def test_mistakes_get_suggestions(engine: Path) -> None:
    assert "did you mean 'build'" in tenon("biuld", status=2).stderr
    assert "did you mean '--precision'" in tenon("build", MODEL, "--precison=fp16", status=2).stderr
    assert "did you mean 'input_ids'" in tenon("bench", engine, "--shapes", "inputids:1x2", status=1).stderr
    for command in ("build", "run", "bench", "inspect", "refit", "compare", "doctor"):
        assert f"Examples:\n  tenon {command} " in tenon(command, "--help").stdout


def test_colour_appears_only_on_a_terminal() -> None:
    assert "\x1b" not in tenon("biuld", status=2).stderr
    for no_color in ("", "1"):
        reader, terminal = pty.openpty()
        subprocess.run(
            [TENON, "biuld"], stderr=terminal, env=os.environ | {"NO_COLOR": no_color}, check=False
        )
        assert os.read(reader, 4096).startswith(b"error:" if no_color else b"\x1b[1;31merror:")
        os.close(reader)
        os.close(terminal)


def test_a_second_export_of_a_real_model_refits_it(tmp_path: Path) -> None:
    """The other export numbers its weights differently, and has other values."""
    first = BERT.with_name("bert-torchscript-14")
    model = onnx.load(first / "model.onnx")
    random = np.random.default_rng(0)
    renamed = {}
    for weight in model.graph.initializer:
        values = onnx.numpy_helper.to_array(weight)
        renamed[weight.name] = name = re.sub(r"_(\d+)$", lambda number: f"_{int(number[1]) + 3}", weight.name)
        if values.dtype == np.float32 and values.ndim > 0:
            values = values + random.normal(0, 0.05, values.shape).astype(np.float32)
        weight.CopyFrom(onnx.numpy_helper.from_array(values, name))
    for node in model.graph.node:
        node.input[:] = [renamed.get(name, name) for name in node.input]
    assert any(old != new for old, new in renamed.items())
    onnx.save(model, tmp_path / "second.onnx")

    path, data = tmp_path / "e.tenon", first / "test_data_set_1"
    tenon("build", first / "model.onnx", "-o", path, "--refittable")
    tenon("refit", path, "--weights", tmp_path / "second.onnx", "-o", path)
    tenon("run", path, "--inputs", data, "--outputs", tmp_path / "y.npz")
    inputs = {each.name: read_pb(data / f"input_{index}.pb") for index, each in enumerate(model.graph.input)}
    expected = onnxruntime.InferenceSession(tmp_path / "second.onnx").run(None, inputs)[0]
    found = np.load(tmp_path / "y.npz")[model.graph.output[0].name]
    np.testing.assert_allclose(found, expected, rtol=0, atol=2e-4 * np.abs(expected).max())


def test_doctor_agrees_with_build(tmp_path: Path) -> None:
    report = tenon_json("doctor")
    assert report["backends"]["cpu"]["available"]
    assert tenon_json("inspect", product_model(tmp_path / "m.onnx"))["backend"] == report["default_backend"]
    for name, backend in report["backends"].items():
        if not backend["available"]:
            refused = tenon("inspect", tmp_path / "m.onnx", "--backend", name, status=1)
            assert backend["reason"] in refused.stderr


def test_wrong_usage_is_status_2(engine: Path) -> None:
    for words in [
        (),
        ("biuld",),
        ("build", MODEL),
        ("build", MODEL, "-o", MODEL),
        ("inspect", MODEL, "--precision", "fp17"),
        ("inspect", MODEL, "--shapes", "input_ids:1xx2"),
        ("inspect", engine, "--precision", "fp16"),
        ("bench", engine, "--shapes", "a:1", "--inputs", DATA),
    ]:
        result = tenon(*words, status=2)
        assert (result.stdout, bool(result.stderr)) == ("", True)


def test_a_bad_model_is_named_and_nothing_is_written(tmp_path: Path) -> None:
    (tmp_path / "cut.onnx").write_bytes(MODEL.read_bytes()[:5000])
    (tmp_path / "text.onnx").write_text("not a model")
    save_model(tmp_path / "odd.onnx", [make_node("Foo", ["x"], ["t"]), make_node("Bar", ["t"], ["y"])], X)
    before = set(tmp_path.iterdir())
    causes = {"absent": "No such file", "cut": "cut.onnx", "text": "text.onnx", "odd": "Bar"}
    for name, cause in causes.items():
        assert cause in tenon("build", tmp_path / f"{name}.onnx", "-o", tmp_path / "e.tenon", status=1).stderr
    assert set(tmp_path.iterdir()) == before


@pytest.mark.parametrize(
    ("name", "values", "cause"),
    [("z", X, "'z'"), ("x", X.astype(np.float64), "float64"), ("x", X.T, "[2,1]"), ("x", X[0], "rank")],
)
def test_a_bad_input_is_named_and_nothing_is_written(
    tmp_path: Path, name: str, values: Array, cause: str
) -> None:
    np.save(tmp_path / "x.npy", values)
    run = ("run", product_model(tmp_path / "m.onnx"), "--input", f"{name}={tmp_path / 'x.npy'}")
    for target in (tmp_path / "out.npz", tmp_path / "out"):
        assert cause in tenon(*run, "--outputs", target, status=1).stderr
        assert not target.exists()


def test_external_weights_are_found_and_checked(tmp_path: Path) -> None:
    path = product_model(tmp_path / "m.onnx")
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="w.bin")
    np.testing.assert_array_equal(run_on(path, X), -X @ W)
    (tmp_path / "w.bin").write_bytes(W.tobytes()[:100])
    message = tenon("inspect", path, status=1).stderr
    assert all(part in message for part in ("'w'", "w.bin", "100", "4096"))
