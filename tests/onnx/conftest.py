from pathlib import Path

import pytest
from oracle import RANDOM, Cases

FIRST_STATE = RANDOM.bit_generator.state


@pytest.fixture
def cases(tmp_path: Path) -> Cases:
    """Also reseeds, so that a test gets the same numbers alone as among the others."""
    RANDOM.bit_generator.state = FIRST_STATE
    return Cases(tmp_path)
