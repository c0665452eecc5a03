"""The benchmark's models, as their own libraries define them, with seeded random weights."""

from typing import Any

import torch
import torchvision
import transformers as hf

from benchmarks import decoders, plain, vision
from benchmarks.model import Inputs, Model, Tensors, dense


def tokens(batch: int, length: int) -> Tensors:
    ids = torch.randint(1000, 30000, (batch, length))
    return {"input_ids": ids, "attention_mask": torch.ones_like(ids)}


def sentences(batch: int, length: int) -> Tensors:
    return tokens(batch, length) | {"token_type_ids": torch.zeros(batch, length, dtype=torch.int64)}


def mixed_sentences(batch: int, length: int) -> Tensors:
    """Rows from 8 tokens to `length`, mostly short, padded to the longest."""
    lengths = 8 * (length / 8) ** (torch.rand(batch, 1) ** 2)
    lengths[0] = length
    return sentences(batch, length) | {"attention_mask": (torch.arange(length) < lengths).long()}


def even_images(batch: int, length: int) -> Tensors:
    """Noise that outweighs the rows' offsets: untrained SiLU layers blow up on an unusually bright row."""
    return {"images": 4 * torch.randn(batch, 3, 640, 640)}


def _bert(inputs: Inputs = sentences, pooled: bool = False, **sizes: Any) -> Model:
    def make() -> Any:
        return hf.BertModel(hf.BertConfig(**sizes), add_pooling_layer=False)

    return Model(make, inputs, ("last_hidden_state",), plain.Bert, pooled)


def _whisper_encoder(width: int, layers: int) -> Model:
    def make() -> Any:
        sizes: dict[str, Any] = {"encoder_attention_heads": width // 64, "encoder_ffn_dim": 4 * width}
        config = hf.WhisperConfig(d_model=width, encoder_layers=layers, decoder_layers=0, **sizes)
        return hf.WhisperModel(config).encoder

    return Model(make, dense("input_features", 80, 3000), ("last_hidden_state",), plain.WhisperEncoder)


def _detr() -> Any:
    backbone = hf.ResNetConfig(out_features=["stage4"])
    return hf.DetrForObjectDetection(hf.DetrConfig(backbone_config=backbone, num_labels=91))


_MINILM: dict[str, Any] = {"hidden_size": 384, "num_hidden_layers": 6, "intermediate_size": 1536}

MODELS: dict[str, Model] = {
    "bert-base": _bert(),
    "minilm-l6": _bert(**_MINILM),
    "vit-b16": Model(lambda: hf.ViTForImageClassification(hf.ViTConfig(num_labels=1000)), rewrite=plain.Vit),
    "resnet-50": Model(torchvision.models.resnet50),
    "bert-base-mixed": _bert(mixed_sentences, pooled=True),
    "minilm-l6-mixed": _bert(mixed_sentences, pooled=True, **_MINILM),
    "whisper-small-encoder": _whisper_encoder(768, 12),
    "whisper-tiny-encoder": _whisper_encoder(384, 4),
    "swin-t": Model(lambda: hf.SwinForImageClassification(hf.SwinConfig(num_labels=1000))),
    "convnext-t": Model(torchvision.models.convnext_tiny),
    "mobilenet-v3": Model(torchvision.models.mobilenet_v3_large),
    "detr": Model(_detr, dense("pixel_values", 3, 640, 640), ("logits", "pred_boxes")),
    "yolo": Model(vision.Yolo, even_images, ("boxes", "scores")),
    "unet": Model(vision.UNet, dense("images", 3, 256, 256)),
    "gpt2-decode": decoders.GPT2,
    "whisper-small-decode": decoders.WHISPER_SMALL,
    "gpt2-prefill": Model(
        lambda: hf.GPT2Model(hf.GPT2Config(use_cache=False)), tokens, ("last_hidden_state",)
    ),
}
