"""A small SVG plot with two labelled axes."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...diagnosis.groups.jobs import Column
from ...text import clock_time
from . import markup

_WIDTH, _HEIGHT = 380, 160
LEFT, RIGHT, TOP, BASE = 50, 362, 18, 126
_DOTS_APART = 3
_DAY = 86400
_TIME_STEPS = (1, 5, 15, 60, 300, 900, 1800, 3600, 3 * 3600, 6 * 3600, 12 * 3600, _DAY, 2 * _DAY, 7 * _DAY, 28 * _DAY)


class Axis(NamedTuple):
    title: str
    low: float
    high: float
    ticks: list[tuple[float, str]]

    def share(self, value: Any) -> Any:
        return (value - self.low) / (self.high - self.low)


def axis_to(title: str, largest: float, smallest_step: float = 0) -> Axis:
    """From 0, with round ticks."""
    largest = largest or 1
    power = 10.0 ** math.floor(math.log10(largest / 4))
    step = max(next(size * power for size in (1, 2, 5, 10) if size * power >= largest / 5), smallest_step)
    values = [number * step for number in range(math.ceil(largest / step) + 1)]
    ticks = [(value, f"{value:.6g}" if value < 1e6 else f"{value:.3g}") for value in values]
    return Axis(title, 0, values[-1], ticks)


def axis_of_duration(seconds: float) -> Axis:
    unit, length = next(pair for pair in (("hours", 3600), ("minutes", 60), ("seconds", 0)) if seconds >= 3 * pair[1])
    axis = axis_to(f"{unit} into the run", seconds / (length or 1))
    ticks = [(value * (length or 1), label) for value, label in axis.ticks]
    return Axis(axis.title, 0, ticks[-1][0], ticks)


def axis_of_dates(title: str, first: float, last: float) -> Axis:
    span = last - first
    step = next((step for step in _TIME_STEPS if span / step <= 5), math.ceil(span / 5 / _DAY) * _DAY)
    if step >= _DAY:
        form = "%b %d" if span < 300 * _DAY else "%b %Y"
    elif span > _DAY:
        form = "%a %H:%M"
    else:
        form = "%H:%M" if step >= 60 else "%H:%M:%S"
    ahead = time.localtime(first).tm_gmtoff  # so that ticks fall on the local clock's round times
    times = range(math.ceil((first + ahead) / step) * step - ahead, int(last) + 1, step)
    title = f"{title}, from {clock_time(first, '%Y-%m-%d')}"
    return Axis(title, first - span / 40, last + span / 40, [(each, clock_time(each, form)) for each in times])


class Plot:
    """Each shape has a hue, which is a class in page.css, and a label for the legend."""

    def __init__(self, title: str, across: Axis, up: Axis) -> None:
        self._title, self._across, self._up = title, across, up
        self._shapes: list[str] = []
        self._legend: list[str] = []

    def x(self, value: Any) -> Any:
        return LEFT + self._across.share(value) * (RIGHT - LEFT)

    def y(self, value: Any) -> Any:
        return BASE - self._up.share(value) * (BASE - TOP)

    def add(self, shape: str, hue: str, label: str, path: str) -> None:
        if not path:
            return
        self._shapes.append(f'<path class="{shape} {hue}" d="{path}"/>')
        if label:
            self._legend.append(f'<span><i class="{shape} {hue}"></i>{markup.text(label)}</span>')

    def level(self, value: float, hue: str, label: str) -> None:
        self.add("mark", hue, label, f"M{LEFT} {self.y(value):.1f}H{RIGHT}")

    def upright(self, value: float, hue: str, label: str) -> None:
        self.add("mark", hue, label, f"M{self.x(value):.1f} {TOP}V{BASE}")

    def dots(self, across: Column, up: Column, hue: str, label: str) -> None:
        """Of dots that would cover each other one is drawn, so that a large group costs little and loses no outlier."""
        xs, ys = self.x(across.astype(float)), self.y(up.astype(float))
        _, drawn = np.unique(np.round(xs / _DOTS_APART) * _HEIGHT + np.round(ys / _DOTS_APART), return_index=True)
        points = zip(xs[drawn].tolist(), ys[drawn].tolist())
        self.add("dots", hue, label, "".join(f"M{x:.0f} {y:.0f}h0" for x, y in points))

    def line(self, points: Sequence[tuple[float, float]], hue: str, label: str) -> None:
        self.add("line", hue, label, "M" + "L".join(f"{self.x(x):.1f} {self.y(y):.1f}" for x, y in points))

    def html(self, finding: str = "") -> str:
        across, up = self._across, self._up
        grid = "".join(f"M{LEFT - 3} {self.y(value):.1f}H{RIGHT}" for value, _ in up.ticks)
        ticks = "".join(f"M{self.x(value):.1f} {BASE}v4" for value, _ in across.ticks)
        upward = "".join(f'<text x="{LEFT - 6}" y="{self.y(at) + 4:.0f}">{label}</text>' for at, label in up.ticks)
        along = "".join(f'<text x="{self.x(at):.0f}" y="{BASE + 15}">{label}</text>' for at, label in across.ticks)
        along += f'<text x="{(LEFT + RIGHT) // 2}" y="{_HEIGHT - 3}">{across.title}</text>'
        return (
            f'<figure class="chart"><figcaption><b>{self._title}</b> {markup.prose(finding)}</figcaption>'
            f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{self._title}">'
            f'<path class="grid" d="{grid}"/><path class="axis" d="M{LEFT} {BASE}H{RIGHT}{ticks}"/>'
            f'{"".join(self._shapes)}<text y="9">{up.title}</text><g text-anchor="end">{upward}</g>'
            f'<g text-anchor="middle">{along}</g>'
            f"</svg><small>{' '.join(self._legend)}</small></figure>"
        )
