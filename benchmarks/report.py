"""Results as Markdown and JSON."""

import json
import statistics
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict

from benchmarks.options import Options
from benchmarks.row import Result


def _line(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cells) + " |"


def _heading(titles: list[str]) -> str:
    return _line(titles) + "\n" + "|---" * len(titles) + "|"


def _number(value: float | None, style: str) -> str:
    return "-" if value is None else format(value, style)


def speedup(result: Result, options: Options) -> float | None:
    """The fastest peer's time over Tenon's."""
    times = [result.median_ms[peer] for peer in options.peers if peer in result.median_ms]
    return min(times) / result.median_ms["tenon"] if times and "tenon" in result.median_ms else None


def _cells(result: Result, options: Options) -> dict[str, str]:
    runtimes = ["tenon", *options.peers, *(["refittable"] if options.refittable else [])]
    cells = {"Model, precision, size": str(result.case)}
    cells |= {f"{name} (ms)": _number(result.median_ms.get(name), ".3f") for name in runtimes}
    if options.peers:
        cells["Speed-up"] = _number(speedup(result, options), ".2f")
    cells["Error"] = _number(result.error.get("tenon"), ".1e")
    cells["Build (s)"] = _number(result.build_s.get("tenon"), ".1f")
    if options.refittable:
        cells["Snapshot (us)"] = _number(result.snapshot_us, ".1f")
        cells["Refit (ms)"] = _number(result.refit_ms, ".1f")
    return cells


def progress(result: Result, options: Options) -> str:
    """All that is known of one row."""
    lines = [", ".join(f"{title}: {cell}" for title, cell in _cells(result, options).items())]
    for name, kernels in result.kernels.items():
        total, calls = sum(each.total_us for each in kernels), sum(each.calls for each in kernels)
        lines.append(f"  {name}: {calls:g} kernels, {total:.1f} us")
        lines += [f"  {each.total_us:9.1f} us {each.calls:4g} x {each.name[:70]}" for each in kernels[:12]]
    return "\n".join(lines + _failures(result))


def _failures(result: Result) -> list[str]:
    return [f"FAILED {result.case}, {name}: {why}" for name, why in result.failures.items()]


def geometric_means(results: list[Result], options: Options) -> dict[str, float]:
    """By precision and batch. A group with a failed row has none."""
    groups: dict[str, list[float]] = defaultdict(list)
    for result in results:
        for group in (f"batch {result.case.batch}", "all batches"):
            groups[f"{result.case.precision}, {group}"].append(speedup(result, options) or 0)
    return {group: statistics.geometric_mean(each) for group, each in sorted(groups.items()) if all(each)}


def table(results: list[Result], options: Options) -> str:
    rows = [_cells(result, options) for result in results]
    threads = f", {options.threads} threads" if options.backend == "cpu" else ""
    lines = [max(result.device for result in results) + threads, "", _heading(list(rows[0]))]
    lines += [_line(row.values()) for row in rows]
    for group, mean in geometric_means(results, options).items():
        summary = {next(iter(rows[0])): f"Geometric mean, {group}", "Speed-up": f"{mean:.2f}"}
        lines.append(_line((dict.fromkeys(rows[0], "") | summary).values()))
    return "\n".join(lines + [failure for result in results for failure in _failures(result)])


def save_json(results: list[Result], options: Options) -> None:
    rows = [asdict(result) | {"speedup": speedup(result, options)} for result in results]
    report = {"options": asdict(options), "rows": rows, "geometric_means": geometric_means(results, options)}
    options.json.parent.mkdir(parents=True, exist_ok=True)
    options.json.write_text(json.dumps(report, indent=1, default=str))
