"""The NuGet package works from new console projects outside the repository."""

import os
import re
import shutil
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from huggingface_hub import hf_hub_download
from programs import BUILD

from examples.compare_sentences import MODEL, SENTENCES, tokenize

(DOTNET,) = re.findall(r"^TENON_DOTNET:FILEPATH=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE)
pytestmark = pytest.mark.skipif(DOTNET.endswith("NOTFOUND"), reason="the build found no .NET SDK")
Compile = Callable[[Path], list[str | Path]]


@pytest.fixture(scope="module")
def compiled(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Compile]:
    """Gives the command that runs a folder's Program.cs, built against a fresh package."""

    def compile_program(source: Path) -> list[str | Path]:
        folder = tmp_path_factory.mktemp("project")
        shutil.copy("examples/DetectObjects/DetectObjects.csproj", folder / "App.csproj")
        shutil.copy(source / "Program.cs", folder)
        options = "--disable-build-servers", "-warnaserror", "-p:NuGetAudit=false"
        subprocess.run(
            [DOTNET, "build", folder, "--source", BUILD / "nuget", "-o", folder / "out", *options], check=True
        )
        return [DOTNET, folder / "out/App.dll"]

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NUGET_PACKAGES", os.fspath(tmp_path_factory.mktemp("packages")))
        for name in (
            "CLI_TELEMETRY_OPTOUT",
            "CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE",
            "NOLOGO",
            "SYSTEM_GLOBALIZATION_INVARIANT",
        ):
            patch.setenv(f"DOTNET_{name}", "true")
        subprocess.run(["cmake", "--build", BUILD, "--target", "nuget"], check=True)
        yield compile_program


def test_the_api_and_a_pretrained_model(compiled: Compile, tmp_path: Path) -> None:
    model, tokens = hf_hub_download(MODEL, "onnx/model.onnx"), tokenize(SENTENCES)
    np.savez(tmp_path / "in.npz", **tokens)
    command = [*compiled(Path("bindings/csharp/tests")), model, "in.npz", "out.npz"]
    assert subprocess.check_output(command, cwd=tmp_path, text=True).endswith(" passed\n")
    (expected,) = onnxruntime.InferenceSession(model).run(None, tokens)
    np.testing.assert_allclose(
        np.load(tmp_path / "out.npz")["last_hidden_state"],
        expected,
        rtol=0,
        atol=2e-4 * np.abs(expected).max(),
    )


# Four anchors: each quarter of the image predicts a fixed box, and scores it by its mean brightness.
DETECTOR = """<ir_version: 9, opset_import: ["": 18]>
detector (float[1, 3, 640, 640] images) => (float[1, 5, 4] predictions)
<float[1, 4, 4] boxes = {160, 168, 160, 480, 160, 160, 480, 480, 80, 80, 80, 80, 40, 40, 40, 40},
 int64[1] channels = {1}, int64[3] row = {1, 1, 4}, float darkest = {0.5}> {
  quarters = AveragePool<kernel_shape = [320, 320], strides = [320, 320]>(images)
  brightness = ReduceMean(quarters, channels)
  flat = Reshape(brightness, row)
  scores = Sub(flat, darkest)
  predictions = Concat<axis = 1>(boxes, scores)
}"""


def test_the_detection_example(compiled: Compile, tmp_path: Path) -> None:
    onnx.save(onnx.parser.parse_model(DETECTOR), tmp_path / "detector.onnx")
    # A white frame fills the two upper quarters, whose boxes overlap. A black one has no box.
    frames = np.zeros((2, 160, 320, 3), np.uint8)
    frames[0] = 255
    frames[0, :, 160:] = 240
    command = [*compiled(Path("examples/DetectObjects")), tmp_path / "detector.onnx", "320", "160"]
    result = subprocess.run(command, input=frames.tobytes(), capture_output=True)
    assert (result.returncode, result.stderr) == (0, b"60 70 100 90\n")
    frames[0, [70, 90], 60:101] = frames[0, 70:91, [60, 100]] = (0, 255, 0)
    assert result.stdout == frames.tobytes()
