"""Prints the lines of a text file that are nearest in meaning to a query, with all-MiniLM-L6-v2."""

import argparse
from pathlib import Path

import numpy as np
import tenon
from compare_sentences import MODEL, embed, tokenize
from huggingface_hub import hf_hub_download

BATCH = 64

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("file", type=Path)
parser.add_argument("query")
options = parser.parse_args()

context = tenon.build(tenon.Network.from_onnx(hf_hub_download(MODEL, "onnx/model.onnx"))).create_context()
texts = [options.query, *filter(str.strip, options.file.read_text().splitlines())]
batches = (tokenize(texts[first : first + BATCH]) for first in range(0, len(texts), BATCH))
vectors = np.concatenate(
    [embed(context.run(tokens)["last_hidden_state"], tokens["attention_mask"]) for tokens in batches]
)
likeness = vectors[1:] @ vectors[0]
for index in np.argsort(-likeness)[:5]:
    print(f"{likeness[index]:6.3f}  {texts[1 + index]}")
