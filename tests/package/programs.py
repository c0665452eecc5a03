"""The built programs, as a user runs them."""

import os
import subprocess
from pathlib import Path

BUILD = Path(os.environ.get("TENON_BUILD", "build")).resolve()
TENON = BUILD / "bin/tenon"


def output_of(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True)
