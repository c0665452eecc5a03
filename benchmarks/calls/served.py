"""Times MiniLM behind a running `tenon serve`, beside the same model in this process, on the CPU."""

import argparse
import statistics
import time
import timeit
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tenon
from tritonclient import http

TOKENS = 128

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", type=Path, help="the served ONNX file")
parser.add_argument("--server", default="127.0.0.1:8000")
parser.add_argument("--replicas", type=int, required=True, help="as served")
parser.add_argument("--cores", type=int, required=True, help="as served")
parser.add_argument("--seconds", type=float, default=5, help="for each figure")
options = parser.parse_args()

Call = Callable[[], object]


def tokens(rows: int) -> dict[str, Any]:
    ids = np.random.default_rng(0).integers(1000, 20000, (rows, TOKENS))
    return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": ids * 0}


def served(rows: int) -> Call:
    inputs = [
        http.InferInput(name, array.shape, "INT64").set_data_from_numpy(array)
        for name, array in tokens(rows).items()
    ]
    return partial(http.InferenceServerClient(options.server).infer, options.model.stem, inputs)


def rows_per_second(callers: list[Callable[[], Call]], rows: int) -> float:
    """Counts from before the first call to after the last. Each caller has a thread."""

    def count(caller: Callable[[], Call]) -> int:
        call, calls = caller(), 0
        while time.perf_counter() < start + options.seconds:
            call()
            calls += 1
        return calls

    start = time.perf_counter()
    with ThreadPoolExecutor(len(callers)) as pool:
        return rows * sum(pool.map(count, callers)) / (time.perf_counter() - start)


def median_ms(call: Call) -> float:
    return statistics.median(timeit.repeat(call, number=1, repeat=100)) * 1000


network = tenon.Network.from_onnx(options.model)
contexts = [
    tenon.build(network, backend="cpu", threads=options.cores).create_context()
    for _ in range(options.replicas)
]


def direct(index: int, rows: int) -> Call:
    return partial(contexts[index].run, tokens(rows))


print(f"one at a time: {median_ms(direct(0, 1)):.1f} ms in process, {median_ms(served(1)):.1f} ms served")
for rows, clients in (1, 16), (8, 4):
    for index in range(options.replicas):
        direct(index, rows)()
    here = rows_per_second([partial(direct, index, rows) for index in range(options.replicas)], rows)
    there = rows_per_second([partial(served, rows)] * clients * options.replicas, rows)
    print(f"{rows} x {TOKENS} tokens: {here:.1f} rows/s in process, {there:.1f} served ({there / here:.0%})")
