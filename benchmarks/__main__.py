"""Exports and compiles in parallel processes, then times one row at a time while the others sleep."""

import sys

from benchmarks import options, report, schedule


def main() -> int:
    chosen = options.parse()
    results = []
    for result in schedule.measure_all(chosen):
        results.append(result)
        report.save_json(results, chosen)
        print(report.progress(result), file=sys.stderr, flush=True)
    print(report.tables(results))
    return any(result.failures for result in results)


sys.exit(main())
