"""Lays out small charts, which the templates draw as SVG, so that their words are escaped like others."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .metrics import plain_number

WIDTH, HEIGHT = 330, 220
_TOP, _RIGHT, _BOTTOM = 10, 16, 38
_LETTER = 6.4  # about the width of a digit


def round_steps(low: float, high: float, most: int = 6) -> np.ndarray:
    """At most `most` evenly spaced round numbers from `low` to `high`."""
    if not (rough := (high - low) / (most - 1)) > 1e-12 * max(abs(low), abs(high), 1e-280):
        return np.array([low])
    unit = 10.0 ** math.floor(math.log10(rough))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough * 0.85)
    counts = range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
    return np.array([float(f"{count * step:.14g}") for count in counts])


class Axis(NamedTuple):
    label: str
    low: float
    high: float
    in_percent: bool = False

    @classmethod
    def around(cls, label: str, values: Any, in_percent: bool = False) -> "Axis":
        """An axis that holds all the `values`, with a margin."""
        low, high = float(np.min(values)), float(np.max(values))
        margin = (high - low) / 25 if high - low > 1e-9 * abs(high) else abs(high) / 10 or 1.0
        return cls(label, low - margin, high + margin, in_percent)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        values = round_steps(self.low, self.high).tolist()
        return [(v, f"{100 * v:.6g}%" if self.in_percent else _tick_text(v, values)) for v in values]


def _tick_text(value: float, ticks: Sequence[float]) -> str:
    step = abs(ticks[-1] - ticks[0]) / max(len(ticks) - 1, 1)
    for size, suffix in ((1e9, "bn"), (1e6, "m"), (1e3, "k")):
        if value and step >= size * (10 if size == 1e3 else 0.1) and abs(value) < 1e13:
            return f"{value / size:,.6g}{suffix}"
    return f"{value:,.10g}"


class Mark(NamedTuple):
    """An SVG path, and the CSS classes that say how it is drawn."""

    path: str
    style: str


@dataclass
class Chart:
    """Marks over two axes. `legend` pairs a colour's number with its name."""

    x: Axis
    y: Axis
    marks: list[Mark] = field(default_factory=list)
    legend: list[tuple[int, str]] = field(default_factory=list)
    width, height, top, right, bottom = WIDTH, HEIGHT, _TOP, WIDTH - _RIGHT, HEIGHT - _BOTTOM

    @property
    def left(self) -> float:
        return 28 + _LETTER * max(3, *(len(text) for _, text in self.y.ticks))

    def across(self, values: Any) -> Any:
        return np.interp(values, self.x[1:3], (self.left, self.right)).round(1)

    def up(self, values: Any) -> Any:
        return np.interp(values, self.y[1:3], (self.bottom, self.top)).round(1)

    @property
    def x_ticks(self) -> list[tuple[float, str]]:
        """Places and texts, thinned so that they do not touch."""
        ticks = self.x.ticks
        needed = _LETTER * sum(len(text) + 2 for _, text in ticks)
        return [(self.across(v), text) for v, text in ticks[:: math.ceil(needed / (self.right - self.left))]]

    def line(self, xs: Any, ys: Any, style: str = "line c0") -> None:
        points = np.column_stack([self.across(xs), self.up(ys)])
        points = points[np.r_[True, (np.diff((2 * points).round(), axis=0) != 0).any(axis=1)]]
        self.marks.append(Mark("M" + " ".join(f"{x:g},{y:g}" for x, y in points.tolist()), style))

    def dots(self, xs: Any, ys: Any, style: str = "dots c0") -> None:
        points = zip(self.across(xs).tolist(), self.up(ys).tolist(), strict=True)
        self.marks.append(Mark("".join(f"M{x:g},{y:g}h.01" for x, y in points), style))

    def histogram(
        self, edges: np.ndarray, heights: np.ndarray, reach: float = 1.0, style: str = "spread"
    ) -> None:
        """Bars up from the foot of the chart, the tallest of which fills `reach` of its height."""
        tops = self.y.low + (self.y.high - self.y.low) * reach * heights / (heights.max() or 1)
        self.line(edges.repeat(2), np.r_[self.y.low, tops.repeat(2), self.y.low], style)


def signed(value: float, digits: int = 3) -> str:
    return "0" if value == 0 else ("+" if value > 0 else "−") + plain_number(abs(value), digits)
