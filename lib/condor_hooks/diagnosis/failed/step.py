"""The steps in which jobs failed, against those in which none did."""

from __future__ import annotations

from collections import Counter

from ...text import count_of, some_of
from ..job import Job

_MOST_STEPS = 3


def evidence(failed: list[Job], finished: list[Job]) -> list[str]:
    failures = Counter(job.run.kind.step for job in failed)
    totals = Counter(job.run.kind.step for job in finished)
    if len(totals) == 1:
        return (
            [f"That is {len(failed):,} of its {count_of(len(finished), 'finished job')}."] if len(finished) > 1 else []
        )
    parts = [f"{step} ({count:,} of its {totals[step]:,} finished)" for step, count in failures.most_common()]
    lines = [f"The {'step is' if len(parts) == 1 else 'steps are'} {some_of(parts, _MOST_STEPS)}."]
    if elsewhere := sum(count for step, count in totals.items() if step not in failures):
        lines.append(f"In the other steps, with {count_of(elsewhere, 'finished job')}, none ended so.")
    return lines
