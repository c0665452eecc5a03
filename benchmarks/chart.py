"""A bar for each row's speed-up, as SVG."""

from html import escape
from itertools import groupby

from benchmarks.result import Result

WIDTH, LEFT, BARS, LINE = 720, 240, 430, 18


def _text(x: float, y: float, text: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(text)}</text>'


def speedups(results: list[Result]) -> str:
    drawn = [result for result in results if result.case.suite != "costs"]
    scale = BARS / max([2.0] + [ratio for result in drawn for ratio in result.speedup.values()])
    devices = "; ".join(sorted({result.device for result in drawn} - {""}))
    parts = [_text(10, 20, f"Tenon's speed over the fastest peer's, on {devices}", 'font-size="14"')]
    if any("generic" in result.speedup for result in drawn):
        parts.append(
            _text(10, 38, "Thin orange bars: without the kernels that only Hopper GPUs run", 'fill="#555"')
        )
    y = 44
    for suite, members in groupby(drawn, lambda result: result.case.suite):
        y += LINE + 4
        parts.append(_text(10, y, suite, 'font-weight="bold"'))
        for result in members:
            y += LINE
            parts.append(_text(LEFT - 8, y, str(result.case), 'text-anchor="end"'))
            for name, top, height, colour in (("tenon", 11, 10, "#2b6cb0"), ("generic", 1, 4, "#dd8a2e")):
                if name in result.speedup:
                    size = f'width="{result.speedup[name] * scale:.0f}" height="{height}"'
                    parts.append(f'<rect x="{LEFT}" y="{y - top}" {size} fill="{colour}"/>')
            ratio = result.speedup.get("tenon")
            parts.append(_text(LEFT + (ratio or 0) * scale + 5, y - 1, f"{ratio:.2f}" if ratio else "failed"))
    parts.append(f'<path d="M{LEFT + scale:.0f} 66V{y + 8}" stroke="#333" stroke-dasharray="3 3"/>')
    parts.append(_text(LEFT + scale, 60, "the peer", 'text-anchor="middle"'))
    size = f'width="{WIDTH}" height="{y + 16}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    return "\n".join([head, f'<rect {size} fill="white"/>', *parts, "</svg>\n"])
