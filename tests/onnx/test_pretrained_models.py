"""Published models with quantisation, data-dependent sizes and caches agree with ONNX Runtime."""

from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from oracle import Array, assert_conforms, floats, ints, reference_outputs, write_case

# Piper's numbers for the phonemes of "hello world".
HELLO_WORLD = [1, 20, 59, 24, 120, 27, 100, 3, 35, 120, 62, 122, 24, 17, 10, 2]


def download(repository: str, name: str) -> onnx.ModelProto:
    return onnx.load(hf_hub_download(repository, name))


def test_piper_voice(tmp_path: Path) -> None:
    model = download("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")
    phonemes = ints(*(each for phoneme in HELLO_WORLD for each in (phoneme, 0)))[None]
    # The first and the last scale are those of the noise.
    data_sets = [[phonemes[:, :n], ints(n), floats(0, pace, 0)] for n, pace in ((31, 1), (14, 1.3))]
    write_case(tmp_path / "piper", model, data_sets)
    assert_conforms(tmp_path)


def test_whisper_decoder_with_and_without_its_cache(tmp_path: Path) -> None:
    model = download("Xenova/whisper-tiny", "onnx/decoder_model_merged.onnx")
    encoded = np.random.default_rng(0).standard_normal((1, 1500, 384), np.float32)
    prompt = ints(50258, 50259, 50359, 50363)[None]
    empty: list[Array] = [np.zeros((1, 6, 0, 64), np.float32)] * 16
    first = [prompt, encoded, *empty, np.array([False])]
    logits, *rest = reference_outputs(model, [first])[0]
    second = [logits[:, -1:].argmax(-1), encoded, *rest[:16], np.array([True])]
    write_case(tmp_path / "whisper", model, [first, second])
    assert_conforms(tmp_path)
