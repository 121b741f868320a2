"""Why a running job needs a look."""

from __future__ import annotations

from typing import NamedTuple

from ..job import Job


class Concern(NamedTuple):
    job: Job
    cause: str
    clause: str  # completes "9 jobs are running …"
    detail: str  # follows the job's id, and has the figures and their age
    fix: str
