"""Statistics and Markdown."""

import math
from collections.abc import Iterable, Sequence
from statistics import median

from .run import Run

TARGET_HEADINGS = ["Figure", "Measured", "Target", "Result"]


def percentile(values: Sequence[float], share: float) -> float:
    return sorted(values)[math.ceil(len(values) * share) - 1]


def number(value: float) -> str:
    return f"{value:,.{0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 2}f}"


def spread(values: Sequence[float]) -> str:
    """The median, and the range if there are several."""
    middle = number(median(values))
    return f"{middle} ({number(min(values))} to {number(max(values))})" if len(values) > 1 else middle


def ratios(above: Sequence[float], below: Sequence[float]) -> list[float]:
    """Each is taken within a round, so that the machine's slow spells cancel out."""
    return [a / b for a, b in zip(above, below, strict=True)]


def at_most(run: Run, name: str, values: Sequence[float], bound: float) -> list[str]:
    return [name, spread(values), f"at most {bound:,g}", run.verdict(median(values) <= bound)]


def at_least(run: Run, name: str, values: Sequence[float], bound: float) -> list[str]:
    return [name, spread(values), f"at least {bound:,g}", run.verdict(median(values) >= bound)]


def row(cells: Iterable[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def table(title: str, headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n### {title}\n" if title else "")
    for cells in [headings, ["---"] * len(headings), *rows]:
        row(cells)
