"""How long jobs ran that were stopped for it."""

from __future__ import annotations

from ..finding import Finding
from ..job import Job
from ..words import duration

_OWN_LIMITS = {46: "AllowedJobDuration", 47: "AllowedExecuteDuration"}


def add_limit(finding: Finding, jobs: list[Job]) -> None:
    if longest := max(job.run.run_time.used or 0 for job in jobs):
        finding.evidence.append(f"The longest had run for {duration(longest)}.")
    attribute = _OWN_LIMITS.get(jobs[0].stop.code or 0)
    if not attribute or not (limit := max(job.ad[attribute] or 0 for job in jobs)):
        return
    finding.evidence.append(f"The limit is {duration(limit)}.")
    if jobs[0].can_be_released:
        finding.fix += " The need is not known, so this allows twice as long:"
        finding.edit, finding.releases = (attribute, f"{2 * max(limit, longest):.0f}"), True
