"""Two families that neither transformers nor torchvision defines."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


def _convolution(inputs: int, outputs: int, size: int = 3, stride: int = 1, act: Any = nn.SiLU) -> nn.Module:
    convolve = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(convolve, nn.BatchNorm2d(outputs), act())


def _twice(inputs: int, outputs: int, act: Any = nn.SiLU) -> nn.Sequential:
    return nn.Sequential(_convolution(inputs, outputs, act=act), _convolution(outputs, outputs, act=act))


class UNet(nn.Module):
    """Four levels of 32 to 256 channels around a middle of 512."""

    def __init__(self) -> None:
        super().__init__()
        widths = [32, 64, 128, 256]
        self.down = nn.ModuleList(
            _twice(3 if width == 32 else width // 2, width, nn.ReLU) for width in widths
        )
        self.middle = _twice(256, 512, nn.ReLU)
        self.enlarge = nn.ModuleList(nn.ConvTranspose2d(2 * width, width, 2, 2) for width in widths[::-1])
        self.up = nn.ModuleList(_twice(2 * width, width, nn.ReLU) for width in widths[::-1])
        self.head = nn.Conv2d(32, 4, 1)

    def forward(self, x: Tensor) -> Any:
        skips = []
        for level in self.down:
            skips.append(level(x))
            x = functional.max_pool2d(skips[-1], 2)
        x = self.middle(x)
        for enlarge, level in zip(self.enlarge, self.up, strict=True):
            x = level(torch.cat([enlarge(x), skips.pop()], 1))
        return self.head(x)


class CrossStage(nn.Module):
    """Half of the channels pass through a chain of blocks, and every link of the chain is kept."""

    def __init__(self, inputs: int, outputs: int, blocks: int = 1, residual: bool = False) -> None:
        super().__init__()
        half, self.residual = outputs // 2, residual
        self.first = _convolution(inputs, outputs, 1)
        self.blocks = nn.ModuleList(_twice(half, half) for _ in range(blocks))
        self.last = _convolution((2 + blocks) * half, outputs, 1)

    def forward(self, x: Tensor) -> Any:
        parts = list(self.first(x).chunk(2, 1))
        for block in self.blocks:
            parts.append(parts[-1] + block(parts[-1]) if self.residual else block(parts[-1]))
        return self.last(torch.cat(parts, 1))


class PoolPyramid(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.last = _convolution(width, width // 2, 1), _convolution(2 * width, width, 1)

    def forward(self, x: Tensor) -> Any:
        parts = [self.first(x)]
        for _ in range(3):
            parts.append(functional.max_pool2d(parts[-1], 5, 1, 2))
        return self.last(torch.cat(parts, 1))


class Yolo(nn.Module):
    """An anchor-free detector in the layout and size of YOLOv8-s, for 640 pixels, up to but without NMS."""

    def __init__(self) -> None:
        super().__init__()

        def stage(width: int, blocks: int) -> list[nn.Module]:
            return [
                _convolution(width // 2, width, stride=2),
                CrossStage(width, width, blocks, residual=True),
            ]

        def heads(hidden: int, outputs: int) -> nn.ModuleList:
            levels = (
                _twice(width, hidden).append(nn.Conv2d(hidden, outputs, 1)) for width in (128, 256, 512)
            )
            return nn.ModuleList(levels)

        self.fine = nn.Sequential(_convolution(3, 32, stride=2), *stage(64, 1), *stage(128, 2))
        self.medium = nn.Sequential(*stage(256, 2))
        self.coarse = nn.Sequential(*stage(512, 1), PoolPyramid(512))
        self.top_down = nn.ModuleList([CrossStage(768, 256), CrossStage(384, 128)])
        self.shrink = nn.ModuleList(_convolution(width, width, stride=2) for width in (128, 256))
        self.bottom_up = nn.ModuleList([CrossStage(384, 256), CrossStage(768, 512)])
        self.box_heads, self.class_heads = heads(64, 4 * 16), heads(128, 80)

        cells = [(x + 0.5, y + 0.5, 640 / n) for n in (80, 40, 20) for y in range(n) for x in range(n)]
        self.cells = nn.Buffer(torch.tensor(cells).T.contiguous())
        self.bins = nn.Buffer(torch.arange(16.0)[:, None])

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        fine = self.fine(images)
        medium = self.medium(fine)
        coarse = self.coarse(medium)
        medium = self.top_down[0](torch.cat([functional.interpolate(coarse, scale_factor=2.0), medium], 1))
        fine = self.top_down[1](torch.cat([functional.interpolate(medium, scale_factor=2.0), fine], 1))
        medium = self.bottom_up[0](torch.cat([self.shrink[0](fine), medium], 1))
        coarse = self.bottom_up[1](torch.cat([self.shrink[1](medium), coarse], 1))

        def predict(heads: nn.ModuleList) -> Tensor:
            levels = zip(heads, (fine, medium, coarse), strict=True)
            return torch.cat([head(level).flatten(2) for head, level in levels], 2)

        distances = (torch.unflatten(predict(self.box_heads), 1, (4, 16)).softmax(2) * self.bins).sum(2)
        centres, strides = self.cells[:2], self.cells[2]
        boxes = torch.cat([centres - distances[:, :2], centres + distances[:, 2:]], 1) * strides
        return boxes, predict(self.class_heads).sigmoid()
