"""Whether a kind's peaks follow the size of its jobs' input, and how."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

Curve = Callable[[float], float]  # the usual peak for an input's size
Point = tuple[float, float]  # a size and a peak

_FEWEST_POINTS = 5
_CLEARLY_BETTER = 0.6  # a curve must leave less than this share of the peaks' scatter


def curve_through(points: Sequence[Point]) -> Curve | None:
    """A straight line or a power law, whichever fits better. None if the peaks do not follow the size."""
    if len(points) < _FEWEST_POINTS or len({size for size, _ in points}) < 3:
        return None
    curves = [curve for curve in (_line(points), _power_law(points)) if curve]
    scatters = [_scatter(points, curve) for curve in curves]
    if not curves or min(scatters) >= _CLEARLY_BETTER * _scatter(points, lambda _: 1):
        return None
    best, (largest, _) = curves[scatters.index(min(scatters))], max(points)
    # Past the largest input so far, the peak is taken to grow at least in proportion.
    return lambda size: best(size) if size <= largest else max(best(size), best(largest) * size / largest)


def _line(points: Sequence[Point]) -> Curve | None:
    """Each point's error counts as a share of its peak."""
    base, slope = _least_squares([(size, peak, 1 / peak**2) for size, peak in points])
    smallest = min(peak for _, peak in points)
    return (lambda size: max(base + slope * size, smallest)) if slope > 0 else None


def _power_law(points: Sequence[Point]) -> Curve | None:
    smallest, _ = min(points)
    if smallest <= 0:
        return None
    factor, power = _least_squares([(math.log(size), math.log(peak), 1) for size, peak in points])
    return (lambda size: math.exp(factor + power * math.log(max(size, smallest)))) if 0 < power <= 3 else None


def _least_squares(points: Sequence[tuple[float, float, float]]) -> tuple[float, float]:
    """The intercept and slope through (x, y, weight)."""
    total = sum(weight for _, _, weight in points)
    mean_x = sum(x * weight for x, _, weight in points) / total
    mean_y = sum(y * weight for _, y, weight in points) / total
    spread = sum((x - mean_x) ** 2 * weight for x, _, weight in points)
    slope = sum((x - mean_x) * (y - mean_y) * weight for x, y, weight in points) / spread if spread else 0
    return mean_y - slope * mean_x, slope


def _scatter(points: Sequence[Point], curve: Curve) -> float:
    """The standard deviation of the peaks around the curve, as a share."""
    errors = [math.log(peak / curve(size)) for size, peak in points]
    mean = sum(errors) / len(errors)
    return math.sqrt(sum((error - mean) ** 2 for error in errors) / len(errors))
