"""Figures as people read them."""

from __future__ import annotations


def format_size(kb: float) -> str:
    for unit, size in (("TiB", 1 << 30), ("GiB", 1 << 20), ("MiB", 1 << 10)):
        if kb >= size:
            return f"{kb / size:.0f} {unit}" if kb >= 100 * size else f"{kb / size:.1f} {unit}"
    return f"{kb:.0f} KiB"


def format_duration(seconds: float) -> str:
    for unit, length in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.1f} {unit}"
    return f"{seconds:.0f} s" if seconds >= 10 or isinstance(seconds, int) else f"{seconds:.2g} s"
