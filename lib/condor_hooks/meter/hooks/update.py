"""`update_job_info`: the first call stays as the job's meter, and later calls return at once."""

from __future__ import annotations

import os

from .. import board


def main() -> int:
    starter = os.getppid()
    if board.find_meter(starter) is None:
        from .resident import stay

        stay(starter)
    return 0
