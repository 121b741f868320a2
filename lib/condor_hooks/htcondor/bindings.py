"""HTCondor's Python bindings: classad2 and htcondor2, or on the 23.0 LTS classad and htcondor."""

from __future__ import annotations

from typing import Any

from ..system.dependencies import require_any


def htcondor() -> Any:
    return require_any("htcondor2", "htcondor")


def classad() -> Any:
    return require_any("classad2", "classad")
