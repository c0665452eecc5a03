"""Writes pretrained models with real inputs and ONNX Runtime's answers, as folders in ONNX's test layout.

Those that have no published ONNX file are exported here, which needs benchmarks/requirements.txt and timm.
"""

import argparse
import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import published_models as published
import torch
import torchvision
import transformers as hf
from oracle import Array, reference_outputs, write_case
from published_models import SENTENCES, WHISPER_PROMPT, Case, greedy_steps
from torch import Tensor, nn

AUDIO_RATE = 16000
STEPS = 4
Axes = dict[int, str]
TOKENS = {0: "batch", 1: "tokens"}


class Formula(nn.Module):
    def __init__(self, model: nn.Module, function: Callable[..., Any]) -> None:
        super().__init__()
        self.model, self.function = model, function

    def forward(self, *inputs: Tensor) -> Any:
        return self.function(self.model, *inputs)


def export(module: Formula, inputs: dict[str, tuple[Array, Axes]], outputs: list[str]) -> onnx.ModelProto:
    file: Any = io.BytesIO()
    torch.onnx.export(
        module.eval(),
        tuple(torch.tensor(array) for array, _ in inputs.values()),
        file,
        input_names=list(inputs),
        output_names=outputs,
        dynamic_axes={name: axes for name, (_, axes) in inputs.items()},
        opset_version=17,
        dynamo=False,
    )
    return onnx.load_from_string(file.getvalue())


def decoder(model: Any, prompt: Array, encoded: list[Array], layers: int, heads: int) -> Case:
    """With a cache for self-attention. `encoded` holds the encoder's output, if there is one."""

    def step(model: Any, ids: Tensor, *rest: Tensor) -> list[Tensor]:
        past = rest[len(encoded) :]
        cache = hf.DynamicCache(list(zip(past[::2], past[1::2], strict=True)))
        if encoded:
            both = hf.EncoderDecoderCache(cache, hf.DynamicCache())
            result = model(decoder_input_ids=ids, encoder_outputs=rest[:1], past_key_values=both)
        else:
            result = model(ids, past_key_values=cache)
        return [result.logits, *(x for layer in cache.layers for x in (layer.keys, layer.values))]

    names = [f"{layer}.{kind}" for layer in range(layers) for kind in ("key", "value")]
    inputs = {"input_ids": (prompt[:, :1].repeat(2, 1), TOKENS)}
    if encoded:
        inputs["encoder_hidden_states"] = encoded[0], {0: "batch", 1: "source"}
    past = np.zeros((len(prompt), heads, 3, 64), np.float32), {0: "batch", 2: "past"}
    inputs |= {f"past_key_values.{name}": past for name in names}
    outputs = ["logits", *(f"present.{name}" for name in names)]
    return greedy_steps(export(Formula(model, step), inputs, outputs), prompt, encoded, STEPS)


def answer(case: Case) -> Array:
    return reference_outputs(case[0], case[1][:1])[0][0]


class Models:
    """Each public method gives the cases of one model."""

    def __init__(self, options: argparse.Namespace) -> None:
        self._is_random, self._image = options.random_weights, options.image

    def _load(self, kind: Any, repository: str, **shape: Any) -> Any:
        """`shape` is where the published configuration differs from the default one."""
        settings = {"attn_implementation": "eager"}
        if self._is_random:
            return kind(kind.config_class(**shape, **settings))
        return kind.from_pretrained(repository, **settings)

    def _tokens(self, repository: str, text: str) -> Array:
        return np.arange(100, 116)[None] if self._is_random else published.tokenize(repository, [text])[0]

    def _speech(self) -> Array:
        if self._is_random:
            return np.random.default_rng(0).standard_normal(3 * AUDIO_RATE, np.float32)
        return published.speech(AUDIO_RATE)

    def minilm(self) -> dict[str, Case]:
        return {"minilm": published.minilm(), "minilm-quantized": published.minilm("model_quantized")}

    def piper(self) -> dict[str, Case]:
        if not self._is_random:
            return {"piper": published.piper()}
        model = hf.VitsModel(hf.VitsConfig(noise_scale=0.0, noise_scale_duration=0.0, vocab_size=256))
        ids = self._tokens("", "")
        voice = Formula(model, lambda model, ids: model(ids).waveform)
        return {"vits": (export(voice, {"ids": (ids, {1: "tokens"})}, ["sound"]), [[ids]])}

    def kokoro(self) -> dict[str, Case]:
        return {"kokoro-whole": published.kokoro(), "kokoro-without-noise": published.kokoro_without_noise()}

    def whisper(self) -> dict[str, Case]:
        features = hf.WhisperFeatureExtractor()(self._speech(), sampling_rate=AUDIO_RATE, return_tensors="np")
        if self._is_random:
            model = self._load(hf.WhisperForConditionalGeneration, "")
            listen = Formula(model.model.encoder, lambda model, x: model(x)[0])
            inputs = {"features": (features.input_features, {0: "batch"})}
            encoder = export(listen, inputs, ["encoded"]), [[features.input_features]]
            steps = decoder(model, WHISPER_PROMPT, [answer(encoder)], layers=4, heads=6)
        else:
            encoder = published.whisper_encoder(features.input_features)
            steps = published.whisper_decoder(answer(encoder), 3 * STEPS)
        return {"whisper-encoder": encoder, "whisper-decoder": steps}

    def gpt2(self) -> dict[str, Case]:
        repository = "openai-community/gpt2"
        model = self._load(hf.GPT2LMHeadModel, repository)
        return {
            "gpt2-decoder": decoder(model, self._tokens(repository, SENTENCES[0]), [], layers=12, heads=12)
        }

    def t5(self) -> dict[str, Case]:
        repository = "google-t5/t5-small"
        model = self._load(hf.T5ForConditionalGeneration, repository)
        ids = self._tokens(repository, f"translate English to German: {SENTENCES[0]}")
        read = Formula(model.encoder, lambda model, ids: model(ids)[0])
        encoder = export(read, {"input_ids": (ids, TOKENS)}, ["encoded"]), [[ids], [ids[:, 3:].repeat(2, 0)]]
        steps = decoder(model, np.zeros((1, 1), np.int64), [answer(encoder)], layers=6, heads=8)
        return {"t5-encoder": encoder, "t5-decoder": steps}

    def detr(self) -> dict[str, Case]:
        backbone = hf.ResNetConfig(out_features=["stage4"])
        model = self._load(hf.DetrForObjectDetection, "facebook/detr-resnet-50", backbone_config=backbone)
        if self._image:
            pixels = torchvision.io.decode_image(self._image, "RGB").permute(1, 2, 0).numpy() / 255
        else:
            pixels = np.random.default_rng(0).random((512, 512, 3))
        pixels = (pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
        image = pixels.transpose(2, 0, 1)[None].astype(np.float32)
        detect = Formula(model, lambda model, x: model(x)[:2])
        inputs = {"pixel_values": (image[..., :96, :96], {0: "batch", 2: "height", 3: "width"})}
        return {"detr": (export(detect, inputs, ["logits", "boxes"]), [[image], [image[..., :301, :417]]])}

    def wav2vec2(self) -> dict[str, Case]:
        model = self._load(hf.Wav2Vec2ForCTC, "facebook/wav2vec2-base-960h")
        sound = self._speech()[None]
        sound = (sound - sound.mean()) / sound.std()
        listen = Formula(model, lambda model, x: model(x).logits)
        inputs = {"sound": (sound[:, :4000], {0: "batch", 1: "samples"})}
        return {"wav2vec2": (export(listen, inputs, ["logits"]), [[sound], [sound[:, :12345]]])}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="+", choices=[name for name in vars(Models) if name[0] != "_"])
    parser.add_argument("--image", type=Path, help="a photograph for detr, which else gets noise")
    parser.add_argument(
        "--random-weights", action="store_true", help="download nothing (not minilm or kokoro)"
    )
    options = parser.parse_args()
    torch.set_grad_enabled(False)
    for name in options.names:
        torch.manual_seed(0)
        for folder, case in getattr(Models(options), name)().items():
            write_case(options.folder / folder, *case)


if __name__ == "__main__":
    main()
