"""Transformers written plainly, with one product for Q, K and V: the form that PyTorch compiles best."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


class SelfAttention(nn.Module):
    def __init__(
        self, heads: int, query: nn.Linear, key: nn.Linear, value: nn.Linear, out: nn.Linear
    ) -> None:
        super().__init__()
        self.heads, self.out = heads, out
        self.weight = nn.Parameter(torch.cat([query.weight, key.weight, value.weight]))
        self.bias = nn.Parameter(torch.cat([query.bias, key.bias, value.bias]))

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


class VitLayer(nn.Module):
    def __init__(self, layer: Any, heads: int) -> None:
        super().__init__()
        inner = layer.attention
        self.attention = SelfAttention(heads, inner.q_proj, inner.k_proj, inner.v_proj, inner.o_proj)
        self.norm = layer.layernorm_before
        self.feed_forward = nn.Sequential(layer.layernorm_after, layer.mlp.fc1, nn.GELU(), layer.mlp.fc2)

    def forward(self, x: Tensor) -> Any:
        x = x + self.attention(self.norm(x), None)
        return x + self.feed_forward(x)


class Vit(nn.Module):
    def __init__(self, stock: Any) -> None:
        super().__init__()
        heads, embeddings = stock.config.num_attention_heads, stock.vit.embeddings
        self.patches = embeddings.patch_embeddings.projection
        self.class_token, self.positions = embeddings.cls_token, embeddings.position_embeddings
        self.layers = nn.Sequential(*(VitLayer(layer, heads) for layer in stock.vit.layers))
        self.head = nn.Sequential(stock.vit.layernorm, stock.classifier)

    def forward(self, pixels: Tensor) -> tuple[Tensor]:
        patches = self.patches(pixels).flatten(2).transpose(1, 2)
        x = torch.cat([self.class_token.expand(len(pixels), -1, -1), patches], 1) + self.positions
        return (self.head(self.layers(x)[:, 0]),)
