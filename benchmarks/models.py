"""The benchmark's models, as their own libraries define them, with seeded random weights."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import torch
import torchvision
import transformers as hf
from torch import Tensor, nn

from benchmarks import plain

Tensors = dict[str, Tensor]
MAX_LENGTH = 512


class Inputs(Protocol):
    def __call__(self, batch: int, length: int) -> Tensors: ...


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


def dense(name: str, *extents: int) -> Inputs:
    return lambda batch, length: {name: torch.randn(batch, *extents)}


class Named(nn.Module):
    """Calls a transformers model by keyword and keeps some of its outputs, as exporters do."""

    def __init__(self, model: nn.Module, inputs: list[str], outputs: tuple[str, ...]) -> None:
        super().__init__()
        self.model, self.inputs, self.outputs = model, inputs, outputs

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        if not isinstance(self.model, hf.PreTrainedModel):
            return (self.model(*inputs),)
        result = self.model(**dict(zip(self.inputs, inputs, strict=True)))
        return tuple(result[name] for name in self.outputs)


class MeanPooled(nn.Module):
    """A sentence embedding: the mean of an encoder's output over the tokens that are not padding."""

    def __init__(self, encoder: nn.Module) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        hidden = self.encoder(*inputs)[0]
        mask = inputs[1].unsqueeze(-1).to(hidden.dtype)
        return ((hidden * mask).sum(1) / mask.sum(1),)


@dataclass(frozen=True)
class Model:
    make: Callable[[], nn.Module]
    inputs: Inputs = dense("pixel_values", 3, 224, 224)  # noqa: RUF009
    outputs: tuple[str, ...] = ("logits",)
    # The same function written for speed, where the stock module is not PyTorch's best.
    rewrite: Callable[[Any], nn.Module] | None = None
    pooled: bool = False

    @property
    def has_length(self) -> bool:
        return "input_ids" in self.inputs(1, 8)

    @property
    def output_names(self) -> list[str]:
        return ["sentence_embedding"] if self.pooled else list(self.outputs)

    def sample(self, batch: int, length: int) -> Tensors:
        torch.manual_seed(1)
        return {name: _vary_rows(x) for name, x in self.inputs(batch, length).items()}

    def stock(self) -> nn.Module:
        """The library's module, with the same weights in every process."""
        torch.manual_seed(0)
        sample = self.inputs(1, 8)
        named = Named(self.make(), list(sample), self.outputs).eval().requires_grad_(False)
        _imitate_training(named, sample)
        return MeanPooled(named).eval() if self.pooled else named

    def fastest(self, stock: Any) -> nn.Module:
        """The module that PyTorch runs best, holding the weights of `stock`."""
        if self.rewrite is None:
            return stock  # type: ignore[no-any-return]
        if self.pooled:
            return MeanPooled(self.rewrite(stock.encoder.model)).eval()
        return self.rewrite(stock.model).eval()


def _vary_rows(x: Tensor) -> Tensor:
    """Pooling makes all noise look alike, which would hide rows mixed up; an offset per channel does not."""
    return x + torch.randn(x.shape[:2] + (1,) * (x.dim() - 2)) if x.is_floating_point() else x


def _imitate_training(module: nn.Module, sample: Tensors) -> None:
    """Fresh biases and scales are zeros and ones, which exporters delete or merge; trained ones are not."""
    for parameter in module.parameters():
        if parameter.squeeze().dim() == 1:
            parameter.add_(0.05 * torch.randn_like(parameter))

    def keep_unit_scale(norm: Any, inputs: tuple[Tensor, ...]) -> None:
        norm.running_var.uniform_(0.8, 1.2).mul_(inputs[0].square().mean())

    norms = [part for part in module.modules() if hasattr(part, "running_var")]
    hooks = [norm.register_forward_pre_hook(keep_unit_scale) for norm in norms]
    if hooks:
        module(*sample.values())
    for hook in hooks:
        hook.remove()


def _bert(inputs: Inputs = sentences, pooled: bool = False, **sizes: Any) -> Model:
    def make() -> Any:
        return hf.BertModel(hf.BertConfig(**sizes), add_pooling_layer=False)

    return Model(make, inputs, ("last_hidden_state",), plain.Bert, pooled)


def _whisper_encoder(width: int, layers: int) -> Model:
    def make() -> Any:
        sizes: dict[str, Any] = {"encoder_attention_heads": width // 64, "encoder_ffn_dim": 4 * width}
        config = hf.WhisperConfig(d_model=width, encoder_layers=layers, decoder_layers=0, **sizes)
        return hf.WhisperModel(config).encoder

    return Model(make, dense("input_features", 80, 3000), ("last_hidden_state",))


def _detr() -> Any:
    backbone = hf.ResNetConfig(out_features=["stage4"])
    return hf.DetrForObjectDetection(hf.DetrConfig(backbone_config=backbone, num_labels=91))


_MINILM: dict[str, Any] = {"hidden_size": 384, "num_hidden_layers": 6, "intermediate_size": 1536}

MODELS = {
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
    "gpt2-prefill": Model(
        lambda: hf.GPT2Model(hf.GPT2Config(use_cache=False)), tokens, ("last_hidden_state",)
    ),
}
