"""The rows that can be measured, in named groups."""

from dataclasses import dataclass

MAX_LENGTH = 512
MAIN = ("bert-base", "minilm-l6", "vit-b16", "resnet-50")
MIXED = ("bert-base-mixed", "minilm-l6-mixed")
DECODERS = ("gpt2-decode", "whisper-small-decode")
UNTUNED = (
    "whisper-small-encoder",
    "swin-t",
    "convnext-t",
    "mobilenet-v3",
    "detr",
    "yolo",
    "unet",
    "gpt2-prefill",
)
WITH_LENGTH = ("bert-base", "minilm-l6", "gpt2-prefill", *MIXED, *DECODERS)
MODEL_NAMES = (*MAIN, *MIXED, *DECODERS, *UNTUNED, "whisper-tiny-encoder")


@dataclass(frozen=True)
class Case:
    suite: str
    model: str
    precision: str
    batch: int
    length: int  # 0 for a model without a sequence; for a decoder, the tokens that it makes
    max_batch: int  # of Tenon's engine

    def __str__(self) -> str:
        return f"{self.model} {self.precision} {self.batch}" + (f"x{self.length}" if self.length else "")


@dataclass(frozen=True)
class Suite:
    models: tuple[str, ...]
    batches: tuple[int, ...] = (1, 32)
    lengths: tuple[int, ...] = (128,)
    precisions: tuple[str, ...] = ("fp16",)
    max_batch: int = 1  # raised to the largest of `batches`

    def cases(self, name: str) -> list[Case]:
        return [
            Case(name, model, precision, batch, length, max(self.max_batch, *self.batches))
            for precision in self.precisions
            for batch in self.batches
            for model in self.models
            for length in (self.lengths if model in WITH_LENGTH else [0])
        ]


SUITES = {
    "main": Suite(MAIN, max_batch=8),
    "mixed": Suite(MIXED, batches=(64,), lengths=(MAX_LENGTH,)),
    "decode": Suite(DECODERS, batches=(1,), lengths=(100,)),
    "untuned": Suite(UNTUNED, batches=(1, 3, 16), lengths=(77, 384), max_batch=16),
    "precisions": Suite(MAIN, precisions=("fp32", "tf32", "bf16"), max_batch=8),
    "costs": Suite(("bert-base",), batches=(1,), max_batch=32),
}
