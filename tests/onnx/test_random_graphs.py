"""Seeded random graphs agree with ONNX Runtime.

TENON_GRAPHS sets how many, and TENON_FIRST_SEED where they start.
"""

import os
from pathlib import Path

from oracle import assert_conforms, write_case
from random_graph import RandomGraph
from random_nodes import PROPOSALS


def test_random_graphs(tmp_path: Path) -> None:
    first = int(os.environ.get("TENON_FIRST_SEED", "0"))
    for seed in range(first, first + int(os.environ.get("TENON_GRAPHS", "150"))):
        write_case(tmp_path / f"seed-{seed}", *RandomGraph(seed).grown(PROPOSALS))
    assert_conforms(tmp_path)
