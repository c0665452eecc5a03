"""Embeds every line of some text files with all-MiniLM-L6-v2 on Ray Data, and writes Parquet files."""

import argparse
from pathlib import Path
from typing import Any

import tenon
from compare_sentences import MODEL, embed, tokenize
from huggingface_hub import hf_hub_download
from tenon.serve.cluster import connected


class Embedder:
    """Each of Ray's workers builds one engine, and runs many batches on it."""

    def __init__(self, threads: int) -> None:
        network = tenon.Network.from_onnx(hf_hub_download(MODEL, "onnx/model.onnx"))
        self.context = tenon.build(network, threads=threads).create_context()

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        tokens = tokenize(list(batch["text"]))
        hidden = self.context.run(tokens)["last_hidden_state"]
        vectors = embed(hidden, tokens["attention_mask"]).astype("float32")
        return {"text": batch["text"], "embedding": vectors.tolist()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="a text file, or a folder of them")
    parser.add_argument("target", type=Path, help="a folder")
    parser.add_argument("--address", help="a Ray cluster's HOST:PORT; default: start a local one")
    parser.add_argument("--workers", type=int, default=1, help="leave a core free for reading and writing")
    parser.add_argument("--cores", type=int, default=1, help="for each worker")
    parser.add_argument("--gpus", type=int, default=0, choices=[0, 1], help="for each worker")
    options = parser.parse_args()

    with connected(options.address):
        import compare_sentences
        import ray.cloudpickle
        import ray.data

        # Other machines do not have this folder.
        ray.cloudpickle.register_pickle_by_value(compare_sentences)
        ray.data.read_text(str(options.source.resolve())).map_batches(
            Embedder,
            fn_constructor_args=[options.cores],
            batch_size=64,
            compute=ray.data.ActorPoolStrategy(size=options.workers),
            num_cpus=options.cores,
            num_gpus=options.gpus,
        ).write_parquet(str(options.target.resolve()))


if __name__ == "__main__":
    main()
