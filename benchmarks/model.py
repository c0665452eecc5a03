"""What the benchmark needs to know of a model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import torch
import transformers as hf
from torch import Tensor, nn

Tensors = dict[str, Tensor]


class Inputs(Protocol):
    def __call__(self, batch: int, length: int) -> Tensors: ...


def dense(name: str, *extents: int) -> Inputs:
    return lambda batch, length: {name: torch.randn(batch, *extents)}


class Named(nn.Module):
    """Calls a transformers model by keyword and keeps some of its outputs, as exporters do."""

    def __init__(self, model: nn.Module, inputs: list[str], outputs: tuple[str, ...]) -> None:
        super().__init__()
        self.model, self.inputs, self.outputs = model, inputs, outputs

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        if not isinstance(self.model, hf.PreTrainedModel):
            outputs = self.model(*inputs)
            return outputs if isinstance(outputs, tuple) else (outputs,)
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

    def dynamic_axes(self, name: str) -> dict[int, str]:
        return {0: "batch", 1: "sequence"} if "input_ids" in self.inputs(1, 8) else {0: "batch"}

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
        imitate_training(named, sample)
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


def imitate_training(module: nn.Module, sample: Tensors) -> None:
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
