"""Draws the README's chart as SVG."""

from html import escape

WIDTH, MARGIN, TOP, BAR, GAP = 760, 20, 80, 14, 16
PLOT_LEFT, PLOT_WIDTH = 190, 480

# The chart has its own background, since a page's theme need not be the one that the browser reports.
STYLE = """\
text { font: 13px -apple-system, "Segoe UI", Helvetica, Arial, sans-serif; fill: #1f2328 }
.title { font-size: 17px; font-weight: bold } .note { font-size: 11px; fill: #59636e }
.page { fill: #ffffff } .series0 { fill: #d9560b } .series1 { fill: #57606a } .series2 { fill: #afb8c1 }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } .note { fill: #9da7b3 }
  .page { fill: #0d1117 } .series0 { fill: #f5853f } .series1 { fill: #afb8c1 } .series2 { fill: #57606a }
}"""


def label(x: float, y: float, words: str, style: str = "", anchor: str = "start") -> str:
    styled = f' class="{style}"' if style else ""
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}"{styled}>{escape(words)}</text>'


def bar(x: float, y: float, width: float, series: int) -> str:
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{BAR - 2}" class="series{series}"/>'


def draw(title: str, series: list[str], milliseconds: dict[str, list[float]]) -> str:
    """Each case has a time for each of up to three series, and a scale of its own."""
    case_height = BAR * len(series) + GAP
    height = TOP + case_height * len(milliseconds)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" viewBox="0 0 {WIDTH} {height}">',
        f"<title>{escape(title)}</title>",
        f"<style>\n{STYLE}\n</style>",
        f'<rect width="{WIDTH}" height="{height}" rx="6" class="page"/>',
        label(MARGIN, 32, title, "title"),
    ]
    for index, name in enumerate(series):
        x = MARGIN + index * (WIDTH - 2 * MARGIN) / len(series)
        parts += [bar(x, 48, 20, index), label(x + 26, 59, name)]
    for place, (case, times) in enumerate(milliseconds.items()):
        top = TOP + case_height * place
        parts.append(label(PLOT_LEFT - 10, top + BAR * len(series) / 2 + 3, case, anchor="end"))
        for index, time in enumerate(times):
            y, width = top + BAR * index, PLOT_WIDTH * time / max(times)
            parts.append(bar(PLOT_LEFT, y, width, index))
            parts.append(label(PLOT_LEFT + width + 6, y + BAR - 4, f"{time:.3g} ms", "note"))
    return "\n".join([*parts, "</svg>\n"])
