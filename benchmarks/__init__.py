"""Times Tenon beside other runtimes. Run `python -m benchmarks --help` from the repository root."""
