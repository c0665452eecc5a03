"""One step of a decoder: as transformers defines it, and written plainly over a cache of fixed size."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
import transformers as hf
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.model import Model, Tensors, imitate_training
from benchmarks.plain import merge

LAYERS, HEADS, HEAD_SIZE, AUDIO_FRAMES = 12, 12, 64, 1500


def cache_names(prefix: str) -> list[str]:
    return [f"{prefix}.{layer}.{part}" for layer in range(LAYERS) for part in ("key", "value")]


def _pairs(tensors: Sequence[Tensor]) -> list[tuple[Tensor, Tensor]]:
    return list(zip(tensors[::2], tensors[1::2], strict=True))


class StockStep(nn.Module):
    """Takes tokens, the cache and any encoder's keys and values. Gives logits, a choice and the cache."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        ids, past, cross = inputs[0], inputs[1 : 1 + 2 * LAYERS], inputs[1 + 2 * LAYERS :]
        cache = hf.DynamicCache(_pairs(past))
        context: dict[str, Any] = {"past_key_values": cache}
        if cross:
            # The encoder's output only switches cross-attention on: its keys and values are given.
            both = hf.EncoderDecoderCache(cache, hf.DynamicCache(_pairs(cross)))
            context = {"past_key_values": both, "encoder_outputs": (cross[0],)}
        logits = self.model(input_ids=ids, use_cache=True, **context).logits
        return logits, logits.argmax(-1), *(x for layer in cache.layers for x in (layer.keys, layer.values))


class Product(nn.Module):
    """Adds its bias apart, since PyTorch's tuner writes matrix-vector kernels only for a bare product."""

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(weight.contiguous()), nn.Parameter(bias)

    def forward(self, x: Tensor) -> Tensor:
        return functional.linear(x, self.weight) + self.bias


class StaticLayer(nn.Module):
    def __init__(self, qkv: nn.Module, out: nn.Module, feed_forward: nn.Module, *cross: nn.Module) -> None:
        super().__init__()
        self.qkv, self.out, self.feed_forward, self.cross = qkv, out, feed_forward, nn.ModuleList(cross)

    def forward(self, x: Tensor, position: Tensor, keys: Tensor, values: Tensor, *encoded: Tensor) -> Any:
        query, key, value = self.qkv(x).view(len(x), 3, HEADS, 1, HEAD_SIZE).unbind(1)
        keys[:, :, position], values[:, :, position] = key, value
        # For one query, the compiler's own reductions serve in place of an attention kernel.
        scores = (query.float() * keys).sum(-1) * HEAD_SIZE**-0.5
        is_unwritten = torch.arange(keys.shape[2], device=x.device) > position
        weights = scores.masked_fill(is_unwritten, -torch.inf).softmax(-1)
        x = x + self.out((weights[..., None] * values).sum(2).flatten(1).to(x.dtype))
        if encoded:
            query = self.cross[0](x).view(len(x), HEADS, 1, HEAD_SIZE)
            x = x + self.cross[1](
                functional.scaled_dot_product_attention(query, encoded[0], encoded[1]).flatten(1)
            )
        return x + self.feed_forward(x)


class StaticStep(nn.Module):
    """Reads the row of `tokens` at `position`, writes its choice into the next, and moves `position` on."""

    def __init__(self, words: Tensor, positions: Tensor, layers: list[StaticLayer], norm: nn.Module) -> None:
        super().__init__()
        self.words, self.positions, self.layers, self.norm = words, positions, nn.ModuleList(layers), norm

    def forward(self, tokens: Tensor, position: Tensor, cache: list[Tensor], cross: list[Tensor]) -> Tensor:
        x = self.words[tokens[position][0]] + self.positions[position]
        for i, layer in enumerate(self.layers):
            x = layer(x, position, *cache[2 * i : 2 * i + 2], *cross[2 * i : 2 * i + 2])
        logits = functional.linear(self.norm(x), self.words)
        tokens[position + 1] = logits.argmax(-1)
        position += 1
        return logits.float()


def _static_gpt2(stock: Any) -> StaticStep:
    def product(part: Any) -> Product:
        return Product(part.weight.T, part.bias)

    def layer(block: Any) -> StaticLayer:
        qkv = nn.Sequential(block.ln_1, product(block.attn.c_attn))
        feed_forward = block.ln_2, product(block.mlp.c_fc), nn.GELU("tanh"), product(block.mlp.c_proj)
        return StaticLayer(qkv, product(block.attn.c_proj), nn.Sequential(*feed_forward))

    body = stock.transformer
    return StaticStep(body.wte.weight, body.wpe.weight, [*map(layer, body.h)], body.ln_f)


def _static_whisper(stock: Any) -> StaticStep:
    def product(*parts: Any) -> Product:
        return Product(*merge(*parts))

    def layer(block: Any) -> StaticLayer:
        own, cross = block.self_attn, block.encoder_attn
        return StaticLayer(
            nn.Sequential(block.self_attn_layer_norm, product(own.q_proj, own.k_proj, own.v_proj)),
            product(own.out_proj),
            nn.Sequential(block.final_layer_norm, product(block.fc1), nn.GELU(), product(block.fc2)),
            nn.Sequential(block.encoder_attn_layer_norm, product(cross.q_proj)),
            product(cross.out_proj),
        )

    body = stock.model.decoder
    embeddings = body.embed_tokens.weight, body.embed_positions.weight
    return StaticStep(*embeddings, [*map(layer, body.layers)], body.layer_norm)


@dataclass(frozen=True)
class Decoder(Model):
    def dynamic_axes(self, name: str) -> dict[int, str]:
        return {0: "batch", 2: "past_length"} if name in cache_names("past") else {0: "batch"}

    @property
    def output_names(self) -> list[str]:
        return ["logits", "next_token", *cache_names("present")]

    def stock(self) -> nn.Module:
        torch.manual_seed(0)
        step = StockStep(self.make()).eval().requires_grad_(False)
        imitate_training(step, {})
        return step


def _keys_and_values(prefix: str, batch: int, length: int) -> Tensors:
    return {name: torch.randn(batch, HEADS, length, HEAD_SIZE) for name in cache_names(prefix)}


def _text_inputs(batch: int, length: int) -> Tensors:
    return {"input_ids": torch.randint(1000, 30000, (batch, 1))} | _keys_and_values("past", batch, length)


def _speech_inputs(batch: int, length: int) -> Tensors:
    return _text_inputs(batch, length) | _keys_and_values("cross", batch, AUDIO_FRAMES)


def _whisper_small() -> Any:
    sizes: dict[str, Any] = {"d_model": 768, "decoder_attention_heads": HEADS, "decoder_ffn_dim": 3072}
    return hf.WhisperForCausalLM(hf.WhisperConfig(encoder_layers=0, decoder_layers=LAYERS, **sizes))


GPT2 = Decoder(lambda: hf.GPT2LMHeadModel(hf.GPT2Config(n_layer=LAYERS)), _text_inputs, rewrite=_static_gpt2)
WHISPER_SMALL = Decoder(_whisper_small, _speech_inputs, rewrite=_static_whisper)
