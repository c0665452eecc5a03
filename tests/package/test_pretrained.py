"""Pretrained models give what ONNX Runtime gives, at several shapes from one saved engine."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from huggingface_hub import hf_hub_download
from programs import TENON, output_of
from resnet import pretrained_resnet50

from examples.compare_sentences import MODEL, SENTENCES, tokenize

Arrays = dict[str, Any]


def assert_close(found: Any, expected: Any) -> None:
    np.testing.assert_allclose(found, expected, rtol=0, atol=2e-4 * np.abs(expected).max(), strict=True)


def run_both(model: str | Path, data_sets: list[Arrays], folder: Path) -> list[Any]:
    """Tenon's only output for each data set, once it has matched ONNX Runtime's."""
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    engine, inputs, outputs = folder / "model.tenon", folder / "in.npz", folder / "out.npz"
    output_of(TENON, "build", model, "-o", engine, "--backend", "cpu")
    results = []
    for arrays in data_sets:
        np.savez(inputs, **arrays)
        output_of(TENON, "run", engine, "--inputs", inputs, "--outputs", outputs)
        results.append(np.load(outputs)[session.get_outputs()[0].name])
        assert_close(results[-1], session.run(None, arrays)[0])
    return results


def test_minilm(tmp_path: Path) -> None:
    data_sets = [tokenize(each) for each in (SENTENCES, SENTENCES[1:2], [" ".join(SENTENCES * 3), ""])]
    padded, alone, _ = run_both(hf_hub_download(MODEL, "onnx/model.onnx"), data_sets, tmp_path)
    assert alone.shape[1] < padded.shape[1]
    assert_close(padded[1, : alone.shape[1]], alone[0])


def test_resnet50(tmp_path: Path) -> None:
    onnx.save(pretrained_resnet50(), tmp_path / "model.onnx")
    random = np.random.default_rng(0)

    def blotches(*shape: int) -> Arrays:
        """Has shapes larger than a pixel, as a photograph does."""
        coarse = random.standard_normal((*shape[:2], 16, 16)).repeat(16, axis=2).repeat(16, axis=3)
        return {"image": (coarse[..., : shape[2], : shape[3]] + random.normal(0, 0.2, shape)).astype("f4")}

    run_both(tmp_path / "model.onnx", [blotches(1, 3, 224, 224), blotches(3, 3, 161, 245)], tmp_path)
