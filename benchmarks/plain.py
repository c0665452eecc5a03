"""Transformers written plainly, with one product for Q, K and V: the form that PyTorch compiles best."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


def merge(*parts: Any) -> tuple[Tensor, Tensor]:
    """The weight and bias of one product that does the work of several."""
    biases = [part.weight.new_zeros(len(part.weight)) if part.bias is None else part.bias for part in parts]
    return torch.cat([part.weight for part in parts]), torch.cat(biases)


class SelfAttention(nn.Module):
    def __init__(
        self, heads: int, query: nn.Linear, key: nn.Linear, value: nn.Linear, out: nn.Linear
    ) -> None:
        super().__init__()
        self.heads, self.out = heads, out
        self.weight, self.bias = map(nn.Parameter, merge(query, key, value))

    def forward(self, x: Tensor, mask: Tensor | None) -> Any:
        merged = functional.linear(x, self.weight, self.bias).view(*x.shape[:2], 3, self.heads, -1)
        query, key, value = merged.permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(query, key, value, mask)
        return self.out(attended.transpose(1, 2).flatten(2))


class BertLayer(nn.Module):
    def __init__(self, layer: Any, heads: int) -> None:
        super().__init__()
        inner, output = layer.attention.self, layer.attention.output
        self.attention = SelfAttention(heads, inner.query, inner.key, inner.value, output.dense)
        self.feed_forward = nn.Sequential(layer.intermediate.dense, nn.GELU(), layer.output.dense)
        self.first_norm, self.second_norm = output.LayerNorm, layer.output.LayerNorm

    def forward(self, x: Tensor, mask: Tensor) -> Any:
        x = self.first_norm(x + self.attention(x, mask))
        return self.second_norm(x + self.feed_forward(x))


class Bert(nn.Module):
    def __init__(self, stock: Any) -> None:
        super().__init__()
        heads = stock.config.num_attention_heads
        self.words = stock.embeddings.word_embeddings
        self.types = stock.embeddings.token_type_embeddings
        self.positions = stock.embeddings.position_embeddings.weight
        self.norm = stock.embeddings.LayerNorm
        self.layers = nn.ModuleList(BertLayer(layer, heads) for layer in stock.encoder.layer)

    def forward(self, ids: Tensor, attention_mask: Tensor, types: Tensor) -> tuple[Tensor]:
        length = ids.shape[1]
        x = self.norm(self.words(ids) + self.types(types) + self.positions[:length])
        bias = (1 - attention_mask).to(x.dtype) * -1e4
        mask = bias[:, None, None, :].expand(-1, 1, length, -1).contiguous()
        for layer in self.layers:
            x = layer(x, mask)
        return (x,)


class PreNormLayer(nn.Module):
    def __init__(self, norm: nn.Module, attention: SelfAttention, *feed_forward: nn.Module) -> None:
        super().__init__()
        self.norm, self.attention, self.feed_forward = norm, attention, nn.Sequential(*feed_forward)

    def forward(self, x: Tensor) -> Any:
        x = x + self.attention(self.norm(x), None)
        return x + self.feed_forward(x)


def _vit_layer(layer: Any, heads: int) -> PreNormLayer:
    inner = layer.attention
    attention = SelfAttention(heads, inner.q_proj, inner.k_proj, inner.v_proj, inner.o_proj)
    feed_forward = layer.layernorm_after, layer.mlp.fc1, nn.GELU(), layer.mlp.fc2
    return PreNormLayer(layer.layernorm_before, attention, *feed_forward)


class Vit(nn.Module):
    def __init__(self, stock: Any) -> None:
        super().__init__()
        heads, embeddings = stock.config.num_attention_heads, stock.vit.embeddings
        self.patches = embeddings.patch_embeddings.projection
        self.class_token, self.positions = embeddings.cls_token, embeddings.position_embeddings
        self.layers = nn.Sequential(*(_vit_layer(layer, heads) for layer in stock.vit.layers))
        self.head = nn.Sequential(stock.vit.layernorm, stock.classifier)

    def forward(self, pixels: Tensor) -> tuple[Tensor]:
        patches = self.patches(pixels).flatten(2).transpose(1, 2)
        x = torch.cat([self.class_token.expand(len(pixels), -1, -1), patches], 1) + self.positions
        return (self.head(self.layers(x)[:, 0]),)


def _whisper_layer(layer: Any) -> PreNormLayer:
    inner = layer.self_attn
    attention = SelfAttention(inner.num_heads, inner.q_proj, inner.k_proj, inner.v_proj, inner.out_proj)
    feed_forward = layer.final_layer_norm, layer.fc1, nn.GELU(), layer.fc2
    return PreNormLayer(layer.self_attn_layer_norm, attention, *feed_forward)


class WhisperEncoder(nn.Module):
    def __init__(self, stock: Any) -> None:
        super().__init__()
        self.stem = nn.Sequential(stock.conv1, nn.GELU(), stock.conv2, nn.GELU())
        self.positions = stock.embed_positions.weight
        self.layers = nn.Sequential(*map(_whisper_layer, stock.layers), stock.layer_norm)

    def forward(self, features: Tensor) -> tuple[Tensor]:
        return (self.layers(self.stem(features).transpose(1, 2).contiguous() + self.positions),)
