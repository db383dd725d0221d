"""Draws panels of bars as SVG, two to a row, on linear scales from zero."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import median

from .figures import number

PANEL_WIDTH, PANEL_HEIGHT, LABEL_WIDTH, BAR_WIDTH = 380, 140, 90, 220
Bars = Mapping[str, Sequence[float]]


def panel(title: str, values_by_name: Bars) -> Iterator[str]:
    scale = BAR_WIDTH / max(map(max, values_by_name.values()))
    yield f'<text x="16" y="26" font-weight="bold">{title}</text>'
    for index, (name, values) in enumerate(values_by_name.items()):
        y, colour = 48 + index * 24, "#2f81f7" if index == 0 else "#b6bec8"
        least, most = (LABEL_WIDTH + value * scale for value in (min(values), max(values)))
        yield f'<text x="{LABEL_WIDTH - 8}" y="{y + 4}" text-anchor="end">{name}</text>'
        yield f'<rect x="{LABEL_WIDTH}" y="{y - 8}" width="{median(values) * scale:.1f}" height="16" fill="{colour}"/>'
        yield f'<path d="M{least:.1f} {y}H{most:.1f}" stroke="#1f2328"/>'
        yield f'<text x="{most + 6:.1f}" y="{y + 4}">{number(median(values))}</text>'


def bars(panels: Mapping[str, Bars], caption: str) -> str:
    """Each bar is a median, with a line across the range. The first of a panel stands out."""
    width, height = 2 * PANEL_WIDTH, (len(panels) + 1) // 2 * PANEL_HEIGHT + 30
    size = f'width="{width}" height="{height}"'
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {width} {height}"',
        'font-family="sans-serif" font-size="12" fill="#1f2328">',
        f'<title>{caption}</title><rect {size} fill="white"/>',
    ]
    for index, (title, values) in enumerate(panels.items()):
        x, y = index % 2 * PANEL_WIDTH, index // 2 * PANEL_HEIGHT
        lines += [f'<g transform="translate({x} {y})">', *panel(title, values), "</g>"]
    return "\n".join([*lines, f'<text x="16" y="{height - 14}" fill="#59636e">{caption}</text>', "</svg>\n"])
