"""Why a job was held, removed or evicted, in plain words and with the fix. The report and `why` share these sentences.

Each cause is one module, whose `explain(stop)` gives the clause and the fix.
"""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from ..jobs.holds import Cause, Stop
from . import (
    container,
    cpus,
    credentials,
    disk,
    eviction,
    executable,
    input_file,
    memory,
    other,
    output_file,
    person,
    policy,
    run_time,
)

_EXPLAINERS = {
    Cause.MEMORY: memory.explain,
    Cause.DISK: disk.explain,
    Cause.TIME: run_time.explain,
    Cause.CPUS: cpus.explain,
    Cause.EXEC: executable.explain,
    Cause.INPUT: input_file.explain,
    Cause.OUTPUT: output_file.explain,
    Cause.CONTAINER: container.explain,
    Cause.CREDENTIALS: credentials.explain,
    Cause.PERSON: person.explain,
    Cause.POLICY: policy.explain,
    Cause.EVICTION: eviction.explain,
    Cause.OTHER: other.explain,
}


class Explanation(NamedTuple):
    """Jobs that were stopped in the same way get equal explanations."""

    cause: Cause
    clause: str  # completes "9 jobs are held …" and "1 job was removed …", so it has no "it" or "they" for the jobs
    fix: str  # whole sentences, or nothing


@lru_cache(maxsize=4096)
def explain(stop: Stop) -> Explanation:
    return Explanation(stop.cause, *_EXPLAINERS[stop.cause](stop))
