"""Published models with quantisation, data-dependent sizes and caches agree with ONNX Runtime."""

import subprocess
from pathlib import Path

import numpy as np
import onnx
import published_models as published
from oracle import CONFORMANCE, assert_conforms, reference_outputs, write_case


def test_piper_voice(tmp_path: Path) -> None:
    model, data_sets = published.piper()
    write_case(tmp_path / "piper", model, data_sets[1:])
    assert_conforms(tmp_path)


def test_merged_whisper_decoder(tmp_path: Path) -> None:
    encoded = np.random.default_rng(0).standard_normal((1, 50, 384), np.float32)
    write_case(tmp_path / "whisper", *published.whisper_decoder(encoded, 4))
    assert_conforms(tmp_path, "--cache-capacity", "50")


def test_quantized_minilm(tmp_path: Path) -> None:
    """A code that rounds the other way moves later ones, so the yardstick is the quantisation's own error."""
    model, (_, inputs) = published.minilm("model_quantized")
    onnx.save(model, tmp_path / "model.onnx")
    np.savez(tmp_path / "in.npz", **{port.name: x for port, x in zip(model.graph.input, inputs, strict=True)})
    arguments = ["run", "model.onnx", "--backend", "cpu", "--inputs", "in.npz", "--outputs", "out.npz"]
    subprocess.run([CONFORMANCE.with_name("tenon").resolve(), *arguments], cwd=tmp_path, check=True)
    found = np.load(tmp_path / "out.npz")["last_hidden_state"]
    expected, exact = (reference_outputs(each, [inputs])[0][0] for each in (model, published.minilm()[0]))
    assert np.linalg.norm(found - expected) < np.linalg.norm(exact - expected)
