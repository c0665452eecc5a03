"""ONNX files as their publishers ship them, each with real inputs."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from oracle import Array, declare, floats, ints, reference, reference_outputs
from tokenizers import Tokenizer

Case = tuple[onnx.ModelProto, list[list[Array]]]

SENTENCES = ["The quick brown fox jumps over the lazy dog.", "Hello, world!"]
PHONEMES = ["ðə kwˈɪk bɹˈaʊn fˈɑːks dʒˈʌmps ˈoʊvɚ ðə lˈeɪzi dˈɑːɡ.", "həlˈoʊ, wˈɜːld!"]  # noqa: RUF001
PIPER = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
PIPER_RATE = 22050
# Start of transcript, English, transcribe, no timestamps.
WHISPER_PROMPT = ints(50258, 50259, 50359, 50363)[None]


def download(repository: str, name: str) -> onnx.ModelProto:
    return onnx.load(hf_hub_download(repository, name))


def tokenize(repository: str, sentences: Sequence[str]) -> list[Array]:
    """The ids, the attention mask and the token types."""
    tokenizer = Tokenizer.from_file(hf_hub_download(repository, "tokenizer.json"))
    tokenizer.enable_padding()
    rows = tokenizer.encode_batch(sentences)
    return [
        np.array([getattr(row, field) for row in rows]) for field in ("ids", "attention_mask", "type_ids")
    ]


def greedy_steps(model: onnx.ModelProto, prompt: Array, context: Sequence[Array], count: int) -> Case:
    """Decodes with a model whose inputs are tokens, `context`, caches and perhaps Optimum's branch flag."""
    run = reference(model)
    ports = [port for port in model.graph.input if port.name.startswith("past_key_values")]
    shapes = [[axis.dim_value for axis in port.type.tensor_type.shape.dim] for port in ports]
    past: list[Array] = [np.zeros((len(prompt), *shape[1:]), np.float32) for shape in shapes]
    is_merged = model.graph.input[-1].name == "use_cache_branch"
    steps = []
    for step in range(count):
        steps.append([prompt, *context, *past, *[np.array([step > 0])] * is_merged])
        logits, *present = run(steps[-1])
        prompt = logits[:, -1:].argmax(-1)
        past = [new if new.size else old for old, new in zip(past, present, strict=False)]
    return model, steps


def minilm(file: str = "model") -> Case:
    repository = "Xenova/all-MiniLM-L6-v2"
    batches = [[" ".join(SENTENCES * 9)], SENTENCES]
    return download(repository, f"onnx/{file}.onnx"), [tokenize(repository, batch) for batch in batches]


def piper() -> Case:
    numbers = json.loads(Path(hf_hub_download(PIPER[0], PIPER[1] + ".json")).read_text())["phoneme_id_map"]
    rows = [ints(*(numbers[each][0] for each in "_".join(f"^{line}$"))) for line in PHONEMES]
    # The first and the last scale are those of the noise.
    return download(*PIPER), [[row[None], ints(row.size), floats(0, 1, 0)] for row in rows]


def kokoro() -> Case:
    repository = "onnx-community/Kokoro-82M-v1.0-ONNX"
    numbers = json.loads(Path(hf_hub_download(repository, "tokenizer.json")).read_text())["model"]["vocab"]
    # A voice is a vector of about this spread.
    voice = np.random.default_rng(0).standard_normal((1, 256), np.float32) * 0.1
    rows = [ints(*(numbers[each] for each in f"${line}$")) for line in PHONEMES]
    return download(repository, "onnx/model.onnx"), [[row[None], voice, floats(1)] for row in rows]


def kokoro_without_noise() -> Case:
    """Kokoro takes the phase of spectral bins that hold only rounding errors, so no two runtimes agree on it.

    Here that spectrum is an input, and the angles that its signal is made from are a second output.
    """
    model, data_sets = kokoro()
    spectrum = onnx.ValueInfoProto(name="/decoder/decoder/generator/Concat_3_output_0")
    model.graph.output.append(spectrum)
    for inputs, outputs in zip(data_sets, reference_outputs(model, data_sets), strict=True):
        inputs.append(outputs[-1])
    next(node for node in model.graph.node if spectrum.name in node.output).output[0] = "unread"
    model.graph.input.append(declare(spectrum.name, floats(), [1, 22, "frames"]))
    model.graph.output[-1].name = "/decoder/decoder/generator/m_source/l_sin_gen/Resize_1_output_0"
    return model, data_sets


def speech(rate: int) -> Array:
    """The first sentence, spoken by Piper."""
    model, data_sets = piper()
    sound = reference_outputs(model, data_sets[:1])[0][0].ravel()
    return np.fft.irfft(np.fft.rfft(sound), sound.size * rate // PIPER_RATE).astype(np.float32)


def whisper_encoder(features: Array) -> Case:
    model = download("Xenova/whisper-tiny", "onnx/encoder_model.onnx")
    # The other outputs are 216 MB of attention weights.
    del model.graph.output[1:]
    return model, [[features]]


def whisper_decoder(encoded: Array, count: int, file: str = "decoder_model_merged") -> Case:
    return greedy_steps(
        download("Xenova/whisper-tiny", f"onnx/{file}.onnx"), WHISPER_PROMPT, [encoded], count
    )
