"""Keeps the file of the trigger `append-to-file` within bounds, as HTCondor does its own logs.

The trigger does not do this itself, because each site has a copy of it that no upgrade replaces.
"""

from __future__ import annotations

import contextlib
import os

WRITER = "append-to-file"


def rotate(path: str, most_mb: float) -> None:
    """Move a full file to its `.old`, which replaces the last. With a bound of 0 it is left alone."""
    path = os.path.realpath(path)  # a link to another disk stays one
    with contextlib.suppress(FileNotFoundError):
        if most_mb and os.path.getsize(path) >= most_mb * (1 << 20):
            os.replace(path, f"{path}.old")
