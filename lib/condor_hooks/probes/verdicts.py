"""What the health checks share. Each returns (level, text), given whether it failed last time.

A check that failed must clear its threshold by a margin to pass again, so that a node does not flap.
"""

from __future__ import annotations

from collections.abc import Callable

OK, WARNING, FAILED, UNKNOWN = range(4)  # UNKNOWN could not run, which says nothing about the node
Verdict = tuple[int, str]
HealthCheck = Callable[[bool], Verdict]
Checks = dict[str, HealthCheck]  # by name, whose first word is its kind

PASSED = OK, ""
MARGIN = 0.1
MIB = 1 << 20
ROOT_PATH = {"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}


def at_least(value: float, least: float, what: str, was_failing: bool) -> Verdict:
    least *= 1 + MARGIN * was_failing
    return PASSED if value >= least else (FAILED, f"{value:.0f} {what}, needs {least:.0f}")


def at_most(value: float, most: float, what: str, was_failing: bool) -> Verdict:
    most *= 1 - MARGIN * was_failing
    return PASSED if value <= most else (FAILED, f"{value:.1f}{what}, allowed {most:.3g}")
