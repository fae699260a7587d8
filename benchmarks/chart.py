"""The headline lines as an SVG bar chart."""

from html import escape

from benchmarks.lines import LINES
from benchmarks.results import Result

_WIDTH, _LEFT, _LONGEST_BAR, _BAR, _GAP, _TOP = 760, 230, 330, 18, 14, 44

# It paints its own background, since a page's theme need not be that of the system.
_STYLE = """
text { font: 13px system-ui, sans-serif; fill: #1f2328 }
.strong { font-weight: 600 } .page { fill: #ffffff }
.ours { fill: #0969da } .peer { fill: #afb8c1 }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } .page { fill: #0d1117 }
  .ours { fill: #4493f8 } .peer { fill: #59636e }
}
"""


def chart(results: dict[str, Result]) -> str:
    shown = [
        (line.title.replace("`", ""), result)
        for name, line in LINES.items()
        if line.headline and (result := results.get(name)) and result.ratio and not result.faults
    ]
    fastest = max((max(r.ours.rate, r.rival.rate) for _, r in shown), default=1)
    title = "MB/s to messages, with all checks on, beside the fastest peer"
    shapes, y = [_text(16, 26, title, "strong")], _TOP
    for label, result in shown:
        ours, rival = result.ours, result.rival
        shapes += (
            _text(_LEFT - 12, y + _BAR + 5, label, anchor="end"),
            _bar(
                y, ours.rate / fastest, "ours", f"beam-fmt {ours.rate:,.0f} ({result.ratio:.1f}×)"
            ),
            _bar(y + _BAR, rival.rate / fastest, "peer", f"{rival.name} {rival.rate:,.0f}"),
        )
        y += 2 * _BAR + _GAP
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" viewBox="0 0 {_WIDTH} {y}">',
            f"<title>{title}</title><style>{_STYLE}</style>",
            f'<rect class="page" width="{_WIDTH}" height="{y}" rx="6"/>',
            *shapes,
            "</svg>\n",
        ]
    )


def _bar(y: int, share: float, kind: str, label: str) -> str:
    width = round(share * _LONGEST_BAR)
    bar = f'<rect class="{kind}" x="{_LEFT}" y="{y}" width="{width}" height="{_BAR - 2}" rx="2"/>'
    return bar + _text(_LEFT + width + 8, y + 13, label, "strong" if kind == "ours" else "")


def _text(x: int, y: int, text: str, kind: str = "", anchor: str = "start") -> str:
    return f'<text x="{x}" y="{y}" class="{kind}" text-anchor="{anchor}">{escape(text)}</text>'
