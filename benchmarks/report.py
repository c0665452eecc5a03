"""Results as Markdown, JSON and SVG. As a command, it joins the JSON files of earlier runs."""

import argparse
import json
import statistics
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

from benchmarks import chart
from benchmarks.options import Options
from benchmarks.result import Result
from benchmarks.suites import Case

Cells = dict[str, str]
ROW_TITLE = "Model, precision, size"
SPEEDUP_TITLES = {"tenon": "Speed-up", "generic": "Generic speed-up", "warm": "Warm speed-up"}


def _markdown(rows: list[Cells]) -> str:
    def line(cells: Iterable[str]) -> str:
        return "| " + " | ".join(cells) + " |"

    titles = list(dict.fromkeys(title for row in sorted(rows, key=len, reverse=True) for title in row))
    body = [line(row.get(title, "") for title in titles) for row in rows]
    return "\n".join([line(titles), "|---" * len(titles) + "|", *body])


def _cells(result: Result) -> Cells:
    cells = {ROW_TITLE: str(result.case)}
    cells |= {f"{name} (ms)": f"{time:.3f}" for name, time in sorted(result.median_ms.items())}
    cells |= {
        title: f"{result.speedup[name]:.2f}"
        for name, title in SPEEDUP_TITLES.items()
        if name in result.speedup
    }
    if "tenon" in result.error:
        cells |= {"Error": f"{result.error['tenon']:.1e}", "Build (s)": f"{result.build_s['tenon']:.1f}"}
    peaks = [size for name, size in result.memory_mib.items() if name not in SPEEDUP_TITLES]
    if peaks and "tenon" in result.memory_mib:
        cells["Memory, Tenon / peer (MiB)"] = f"{result.memory_mib['tenon']:.0f} / {min(peaks):.0f}"
    return cells


def _failures(result: Result) -> list[str]:
    return [f"FAILED {result.case}, {name}: {why}" for name, why in result.failures.items()]


def progress(result: Result) -> str:
    """All that is known of one row."""
    cells = _cells(result) | {title: f"{cost:.3g}" for title, cost in result.costs.items()}
    lines = [cells.pop(ROW_TITLE) + ": " + ", ".join(f"{title} {cell}" for title, cell in cells.items())]
    for name, kernels in result.kernels.items():
        times: dict[str, list[float]] = defaultdict(list)
        for kernel in kernels:
            times[kernel.name[:70]].append(kernel.microseconds)
        lines.append(f"  {name}: {len(kernels)} kernels, {sum(map(sum, times.values())):.1f} us")
        longest = sorted(times.items(), key=lambda item: -sum(item[1]))[:12]
        lines += [f"  {sum(each):9.1f} us {len(each):4} x {title}" for title, each in longest]
    return "\n".join(lines + _failures(result))


def _geometric_means(results: list[Result]) -> list[Cells]:
    """By precision and batch. A group with a failed row has none."""
    groups: dict[str, list[Result]] = defaultdict(list)
    for result in results:
        groups[f"{result.case.precision}, batch {result.case.batch}"].append(result)
    if len(groups) > 1:
        groups["all"] = results
    rows = []
    for group, members in groups.items():
        means = {
            title: f"{statistics.geometric_mean(each.speedup[name] for each in members):.2f}"
            for name, title in SPEEDUP_TITLES.items()
            if all(name in each.speedup for each in members)
        }
        if means and len(members) > 1:
            rows.append({ROW_TITLE: f"**Geometric mean, {group}**"} | means)
    return rows


def tables(results: list[Result]) -> str:
    suites: dict[str, list[Result]] = defaultdict(list)
    for result in results:
        suites[result.case.suite].append(result)
    parts = ["; ".join(sorted({result.device for result in results} - {""}))]
    for suite, members in suites.items():
        parts.append(f"### {suite}")
        if suite == "costs":
            costs = [
                [{str(each.case): k, "Measured": f"{v:.3g}"} for k, v in each.costs.items()]
                for each in members
            ]
            parts += [_markdown(rows) for rows in costs if rows]
        else:
            parts.append(_markdown([*map(_cells, members), *_geometric_means(members)]))
    return "\n\n".join(parts + [failure for result in results for failure in _failures(result)])


def save_json(results: list[Result], options: Options) -> None:
    settings = {name: value for name, value in vars(options).items() if name != "cases"}
    report = {"options": settings, "rows": [asdict(result) for result in results]}
    options.json.parent.mkdir(parents=True, exist_ok=True)
    options.json.write_text(json.dumps(report, indent=1, default=str))


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.report", description="Prints results as Markdown."
    )
    parser.add_argument("files", nargs="+", type=Path, help="a row in a later file replaces an earlier one")
    parser.add_argument("--svg", type=Path, help="also draw the speed-ups into this file")
    given = parser.parse_args()
    rows = [row for file in given.files for row in json.loads(file.read_text())["rows"]]
    latest = {(row["case"]["suite"], str(Case(**row["case"]))): row for row in rows}
    results = [Result(**row | {"case": Case(**row["case"]), "kernels": {}}) for row in latest.values()]
    print(tables(results))
    if given.svg:
        given.svg.write_text(chart.speedups(results))


if __name__ == "__main__":
    main()
