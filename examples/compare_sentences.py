"""Ranks sentences by their likeness to the first, with all-MiniLM-L6-v2 and Tenon's command line."""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer

MODEL = "Xenova/all-MiniLM-L6-v2"
SENTENCES = [
    "A cat is asleep on the sofa.",
    "The bakery opens at seven.",
    "The kitten naps on a couch.",
    "Two dogs are playing in the garden.",
]


def tokenize(sentences: list[str]) -> dict[str, Any]:
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.enable_padding()
    rows = tokenizer.encode_batch(sentences)
    fields = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
    return {name: np.array([getattr(row, field) for row in rows], np.int64) for name, field in fields.items()}


def embed(hidden: NDArray[np.float32], mask: NDArray[np.int64]) -> Any:
    """The direction of the sum over each sentence's own tokens."""
    total = (hidden * mask[:, :, None]).sum(axis=1)
    return total / np.linalg.norm(total, axis=1, keepdims=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sentences", nargs="*", default=SENTENCES)
    parser.add_argument("--tenon", default=Path(__file__).resolve().parent.parent / "build/bin/tenon")
    options = parser.parse_args()

    def tenon(*arguments: str | Path) -> bytes:
        return subprocess.check_output([options.tenon, *arguments])

    tokens = tokenize(options.sentences)
    with tempfile.TemporaryDirectory() as folder:
        engine, inputs, outputs = (Path(folder, name) for name in ("minilm.tenon", "in.npz", "out.npz"))
        np.savez(inputs, **tokens)
        tenon("build", hf_hub_download(MODEL, "onnx/model.onnx"), "-o", engine)
        tenon("run", engine, "--inputs", inputs, "--outputs", outputs, "--quiet")
        timing = json.loads(tenon("bench", engine, "--inputs", inputs, "--json", "--quiet"))
        embeddings = embed(np.load(outputs)["last_hidden_state"], tokens["attention_mask"])

    for likeness, sentence in sorted(zip(embeddings @ embeddings[0], options.sentences, strict=True))[::-1]:
        print(f"{likeness:6.3f}  {sentence}")
    rows, length = tokens["input_ids"].shape
    print(f"{timing['median_ms']:.2f} ms for {rows} sentences of {length} tokens")


if __name__ == "__main__":
    main()
