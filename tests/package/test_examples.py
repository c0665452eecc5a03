"""Each example prints what its page says it does."""

import re
import sys
from pathlib import Path

import pytest
from programs import BUILD, TENON, output_of


def shown_in(page: str) -> str:
    (block,) = re.findall(r"^```text\n(.*?)^```", Path(page).read_text(), re.DOTALL | re.MULTILINE)
    return str(block)


@pytest.mark.parametrize("name", ["why_not_enqueue", "find_nan", "swap_weights"])
def test_task_page(name: str) -> None:
    assert output_of(BUILD / f"bin/example_{name}") == shown_in(f"docs/{name.replace('_', '-')}.md")


def test_readme_demo() -> None:
    *ranking, timing = output_of(
        sys.executable, "examples/compare_sentences.py", "--tenon", TENON
    ).splitlines()
    assert ranking == shown_in("README.md").splitlines()[:-1]
    assert re.fullmatch(r"[\d.]+ ms for 4 sentences of \d+ tokens", timing)
