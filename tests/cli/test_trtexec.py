"""Command lines as they stand in people's scripts, with only the program's name changed."""

import json
import re
import shlex
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pytest
from commands import BERT, ROOT, TENON, save_model, tenon_json
from onnx.helper import make_node

RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((2, 3, 4, 8)).astype(np.float32)
W = RANDOM.standard_normal((8, 8)).astype(np.float32)
Y = np.maximum(X @ W, 0) @ W
NUMBER = r"(-?[\d.]+(?:e[-+]\d+)?)"
PREFIX = r"\[\d\d/\d\d/\d{4}-\d\d:\d\d:\d\d\] \[[IWEV]\] "
STATISTICS = f"min = {NUMBER} ms, max = {NUMBER} ms, mean = {NUMBER} ms, median = {NUMBER} ms"


def mlp(path: str, weight: Any = W) -> None:
    nodes = [
        make_node("MatMul", ["x", "w"], ["product"], "/first/MatMul"),
        make_node("Relu", ["product"], ["hidden:0"], "/first/Relu"),
        make_node("MatMul", ["hidden:0", "w"], ["y"], "/second/MatMul"),
    ]
    save_model(Path(path), nodes, X, {"w": weight})


@pytest.fixture(autouse=True)
def folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    mlp("m.onnx")
    X.tofile("x.bin")
    Path("bert.onnx").symlink_to(BERT / "model.onnx")


def trtexec(line: str, passes: bool = True) -> str:
    """Both streams, after checking what every script relies on. The line may override the short timing."""
    command = [f"{TENON}-trtexec", "--warmUp=0", "--duration=0", *shlex.split(line)]
    result = subprocess.run(command, capture_output=True, text=True, check=False, timeout=120)
    assert result.returncode == (0 if passes else 1), result.stderr
    *lines, last = result.stdout.splitlines()
    assert last.startswith(f"&&&& {'PASSED' if passes else 'FAILED'} TensorRT.trtexec ")
    assert all(re.match(f"{PREFIX}|&&&& RUNNING ", each) for each in lines)
    if passes and not re.search("--skipInference|--buildOnly", line):
        assert numbers(result.stdout, f"Throughput: {NUMBER} qps$")[0] > 0
        for title in ("Latency", "Enqueue Time", "H2D Latency", "GPU Compute Time", "D2H Latency"):
            least, most, mean, median = numbers(result.stdout, f"{title}: {STATISTICS}")
            assert 0 <= least <= min(mean, median) <= max(mean, median) <= most
    return result.stdout + result.stderr


def numbers(text: str, pattern: str) -> list[float]:
    found = re.search(f"^{PREFIX}{pattern}", text, re.MULTILINE)
    assert found, f"no {pattern} in {text}"
    return [float(group) for group in found.groups()]


def exported(path: str) -> Any:
    return json.loads(Path(path).read_text())


def assert_answer(line: str, expected: Any = Y, tolerance: float = 2e-3) -> str:
    text = trtexec(f"{line} --loadInputs=x:x.bin --exportOutput=y.json")
    [output] = exported("y.json")
    assert (output["name"], output["dimensions"]) == ("y", "2x3x4x8")
    np.testing.assert_allclose(output["values"], expected.ravel(), atol=tolerance * np.abs(expected).max())
    return text


def test_build_save_and_load() -> None:
    assert numbers(trtexec("--onnx=m.onnx --saveEngine=m.trt"), f"Engine built in {NUMBER} sec.$")[0] > 0
    assert "no effect: --fp16" in assert_answer("--loadEngine=m.trt --fp16 --device=0")


@pytest.mark.parametrize(
    ("flags", "precision"),
    [
        ("--skipInference", "tf32"),
        ("--buildOnly --fp16 --explicitBatch --workspace=4096", "fp16"),
        ("--skipInference --bf16 --memPoolSize=workspace:4096 --builderOptimizationLevel=5", "bf16"),
        ("--skipInference --best --verbose", "fp16"),
        ("--skipInference --stronglyTyped --noTF32", "fp32"),
    ],
)
def test_precision(flags: str, precision: str) -> None:
    text = trtexec(f"--onnx=m.onnx --saveEngine=m.trt {flags}")
    assert "Throughput" not in text
    assert ("[V] /second/MatMul" in text) == ("--verbose" in flags)
    assert tenon_json("inspect", "m.trt")["precision"] == precision
    for flag in re.findall("--(?:explicitBatch|workspace|memPoolSize|builderOptimizationLevel)", flags):
        assert f"[W] {flag} has no effect" in text


def test_int8_needs_a_quantized_model() -> None:
    assert "--int8 is not supported" in trtexec("--onnx=m.onnx --int8", passes=False)
    nodes = [
        make_node("QuantizeLinear", ["x", "scale", "zero"], ["q"]),
        make_node("DequantizeLinear", ["q", "scale", "zero"], ["y"]),
    ]
    save_model(Path("q.onnx"), nodes, X, {"scale": np.array(0.5, "f4"), "zero": np.array(0, "i1")})
    assert_answer("--onnx=q.onnx --int8", np.round(2 * X) / 2)


def test_shapes() -> None:
    ranges = "--minShapes='*':1x1 --optShapes=\"'input_ids':2x8,attention_mask:2x8\" --maxShapes=*:4x16"
    assert "input_ids with dimensions 2x8" in trtexec(f"--onnx=bert.onnx {ranges} --saveEngine=b.trt")
    binding = tenon_json("inspect", "b.trt")["bindings"][1]
    assert (binding["profile_min_shape"], binding["profile_max_shape"]) == ([1, 1], [4, 16])
    trtexec("--loadEngine=b.trt --shapes=*:3x5 --exportOutput=y.json")
    assert exported("y.json")[0]["dimensions"] == "3x5x64"
    assert "1..4" in trtexec("--loadEngine=b.trt --shapes=*:5x5", passes=False)
    assert "attention_mask with dimensions 1x7" in trtexec("--onnx=bert.onnx --shapes=input_ids:1x7")
    assert "--shapes" in trtexec("--onnx=bert.onnx", passes=False)


def test_shape_flags_give_the_values_of_a_shape_input() -> None:
    model = shlex.quote(str(ROOT / "tests/data/cases/value-sets-shape/model.onnx"))
    trtexec(f"--onnx={model} --minShapes=n:1 --maxShapes=n:6 --shapes=n:4 --exportOutput=y.json")
    assert exported("y.json")[0]["values"] == [0, 1, 2, 3]


def test_a_scalar() -> None:
    save_model(Path("s.onnx"), [make_node("Log", ["x"], ["y"])], np.array(0, "f4"))
    np.zeros(1, "f4").tofile("zero.bin")
    trtexec("--onnx=s.onnx --shapes=x:scalar --loadInputs=x:zero.bin --exportOutput=y.json")
    assert exported("y.json")[0]["values"] == [-np.inf]


def test_the_summary_is_that_of_the_exported_times() -> None:
    text = trtexec(
        "--onnx=m.onnx --warmUp=20 --iterations=40 --avgRuns=8 --percentile=50,97.5 --exportTimes=t.json"
    )
    times = exported("t.json")
    assert len(times) == 40
    assert text.count("Average on 8 runs - GPU latency: ") == 5
    assert times[0]["startEnqMs"] >= 20
    for time in times:
        assert time["startH2dMs"] <= time["endH2dMs"] <= time["startComputeMs"] <= time["endComputeMs"]
        assert time["endComputeMs"] <= time["startD2hMs"] <= time["endD2hMs"]
        assert time["latencyMs"] == pytest.approx(time["h2dMs"] + time["computeMs"] + time["d2hMs"], rel=1e-4)
    ms = np.array([time["computeMs"] for time in times])
    percentiles = rf", percentile\(50%\) = {NUMBER} ms, percentile\(97.5%\) = {NUMBER} ms$"
    expected = [
        ms.min(),
        ms.max(),
        ms.mean(),
        np.median(ms),
        *np.percentile(ms, [50, 97.5], method="inverted_cdf"),
    ]
    assert numbers(text, f"GPU Compute Time: {STATISTICS}{percentiles}") == pytest.approx(expected, rel=1e-4)
    wall_s = (times[-1]["endD2hMs"] - times[0]["startH2dMs"]) / 1000
    assert numbers(text, f"Throughput: {NUMBER} qps")[0] == pytest.approx(40 / wall_s, rel=1e-3)


def test_the_modes_of_both_lines() -> None:
    text = trtexec("--onnx=m.onnx --useCudaGraph --noDataTransfers --useSpinWait --duration=0.05")
    assert numbers(text, f"H2D Latency: {STATISTICS}") == [0] * 4
    assert "Data transfers: Disabled" in text
    text = trtexec("--onnx=m.onnx --noCudaGraph --includeDataTransfers --noSpinWait")
    assert "--noCudaGraph has no effect" in text
    assert ("Data transfers: Enabled" in text) == (numbers(text, f"D2H Latency: {STATISTICS}")[1] > 0)


@pytest.mark.parametrize("flags", ["--infStreams=3", "--streams=3 --threads"])
def test_streams(flags: str) -> None:
    assert "Timing trace has 15 queries" in assert_answer(f"--onnx=m.onnx --iterations=5 {flags}")


def test_profile_and_layers() -> None:
    text = trtexec(
        "--onnx=m.onnx --dumpProfile --separateProfileRun --exportProfile=p.json --dumpLayerInfo "
        "--exportLayerInfo=l.json"
    )
    count, *layers = exported("p.json")
    assert count == {"count": 10}
    assert exported("l.json") == {"Layers": [layer["name"] for layer in layers], "Bindings": ["x", "y"]}
    assert sum(layer["percentage"] for layer in layers) == pytest.approx(100)
    for layer in layers:
        assert layer["timeMs"] == pytest.approx(10 * layer["averageMs"])
        row = numbers(text, rf" *{NUMBER} +{NUMBER} +{NUMBER} +{NUMBER}   {re.escape(layer['name'])}$")
        assert row[2] == pytest.approx(layer["medianMs"], abs=1e-4)
    trtexec("--onnx=m.onnx --skipInference --profilingVerbosity=detailed --exportLayerInfo=l.json")
    assert "[ONNX Layer: /first/Relu]" in exported("l.json")["Layers"][0]["Metadata"]


def test_a_timing_cache_carries_no_weights_and_spares_a_strangers_file() -> None:
    mlp("other.onnx", 2 * W)
    assert_answer("--onnx=m.onnx --timingCacheFile=t.cache")
    assert Path("t.cache").exists()
    assert "[W]" not in assert_answer("--onnx=other.onnx --timingCacheFile=t.cache", 4 * Y)
    Path("t.cache").write_bytes(b"a cache of TensorRT's")
    assert "left as it is" in assert_answer("--onnx=m.onnx --timingCacheFile=t.cache")
    assert Path("t.cache").read_bytes() == b"a cache of TensorRT's"


def test_io_formats() -> None:
    X.astype("f2").transpose(0, 2, 3, 1).tofile("x.bin")
    assert_answer(
        "--onnx=m.onnx --inputIOFormats=fp16:hwc --outputIOFormats=fp16:chw+chw2 --saveEngine=m.trt"
    )
    assert tenon_json("inspect", "m.trt")["bindings"][1]["data_type"] == "float16"


def test_dumped_output() -> None:
    text = trtexec("--onnx=m.onnx --noTF32 --loadInputs='x':x.bin --dumpOutput")
    values = text.split("y: (2x3x4x8)\n")[1].splitlines()[0].split()[2:]
    np.testing.assert_allclose(np.array(values, float), Y.ravel(), atol=1e-4)


def test_layer_precisions() -> None:
    (1e5 * X).tofile("x.bin")
    trtexec("--onnx=m.onnx --fp16 --loadInputs=x:x.bin --exportOutput=y.json")
    assert not np.isfinite(exported("y.json")[0]["values"]).all()
    pins = "--layerPrecisions=*:fp16,/first/*:fp32,/second/MatMul:fp32"
    assert_answer(f"--onnx=m.onnx --fp16 --precisionConstraints=obey {pins}", 1e5 * Y)


def test_stripping_and_refitting() -> None:
    assert_answer("--onnx=m.onnx --stripWeights --refit --saveEngine=m.trt")
    assert "stripped" in trtexec("--loadEngine=m.trt", passes=False)
    mlp("other.onnx", 2 * W)
    assert_answer("--loadEngine=m.trt --onnx=other.onnx --refit", 4 * Y)


def test_debug_tensors() -> None:
    assert_answer("--onnx=m.onnx --noTF32 --markDebug=product,hidden:0 --saveDebugTensors=hidden:0:h.bin")
    np.testing.assert_allclose(np.fromfile("h.bin", "f4"), np.maximum(X @ W, 0).ravel(), atol=1e-4)


def test_a_name_cannot_forge_a_line() -> None:
    model = onnx.load("m.onnx")
    model.graph.node[2].name = 'a"\n&&&& FAILED'
    onnx.save(model, "m.onnx")
    trtexec("--onnx=m.onnx --dumpProfile --dumpLayerInfo --exportProfile=p.json")
    assert 'a"\n' in exported("p.json")[-1]["name"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--saveEngin=m.trt", "did you mean '--saveEngine'"),
        ("--calib=table", "--calib is not supported"),
        ("--sparsity=force", "--sparsity is not supported"),
        ("--fp16 --stronglyTyped", "--stronglyTyped"),
        ("--layerPrecisions=/first/MatMul:int8", "--layerPrecisions"),
        ("--layerPrecisions=/frist/MatMul:fp32", "did you mean '/first/MatMul'"),
        ("--inputIOFormats=int8:chw32", "--inputIOFormats"),
        ("--loadInputs=x:m.onnx", "768 bytes"),
        ("--iterations=many", "--iterations"),
        ("--percentile=101", "--percentile"),
        ("--saveEngine=m.onnx", "overwrite"),
        ("--saveDebugTensors=product:p.bin", "--markDebug"),
    ],
)
def test_refusals_name_their_cause_and_write_nothing(flags: str, cause: str) -> None:
    before = set(Path().iterdir())
    assert cause in trtexec(f"--onnx=m.onnx {flags}", passes=False)
    assert set(Path().iterdir()) == before
