"""The `tenon` command, which the package carries as a program. Only `tenon serve` is written in Python."""

import os
import sys
from pathlib import Path


def main() -> None:
    if sys.argv[1:2] == ["serve"]:
        from tenon.serve.command import serve_command

        sys.exit(serve_command(sys.argv[2:]))
    os.execv(Path(__file__).parent / "bin/tenon", ["tenon", *sys.argv[1:]])


if __name__ == "__main__":
    main()
