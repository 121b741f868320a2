"""The job ran for too long."""

from __future__ import annotations

from ...jobs.holds import Cause, Stop, time_limit_in
from ...system.units import format_duration
from ...text import duration, shortened
from ..finding import Edit, Finding
from ..job import Job
from .reasons import Told, with_reason

_SUBMIT_COMMANDS = {46: "allowed_job_duration", 47: "allowed_execute_duration"}
_OWN_LIMITS = {46: "AllowedJobDuration", 47: "AllowedExecuteDuration"}
# What sites' policies read. A flavour is a name for a time, from which the site works out the others.
_SITES_LIMITS = ("JobFlavour", "JobDurationCategory", "MaxRuntime", "BatchRuntime")


def explain(stop: Stop) -> Told | None:
    if stop.cause is not Cause.TIME:
        return None
    if command := _SUBMIT_COMMANDS.get(stop.code or 0):
        return Told(f"for running longer than {command}", f"Raise {command}, or give each job less work.")
    if limit := time_limit_in(stop.reason):
        clause = f"for running longer than the machine's time limit of {format_duration(limit)}"
        return Told(clause, "Give each job less work, or have it write checkpoints.")
    return Told(with_reason("for run time", stop), "Give each job less work, or ask for more time.")


def look_closer(finding: Finding, jobs: list[Job]) -> None:
    if longest := max(job.run.run_time.used or 0 for job in jobs):
        finding.evidence.append(f"The longest had run for {duration(longest)}.")
    attribute = _OWN_LIMITS.get(jobs[0].stop.code or 0)
    limit = max((job.ad[attribute] if attribute else job.run.run_time.requested) or 0 for job in jobs)
    if limit:
        finding.evidence.append(f"The limit is {duration(limit)}.")
    if attribute and limit:
        seconds = f"{2 * max(limit, longest):.0f}"
        finding.fix += " The need is not known, so try twice as long."
        finding.lines = [f"{_SUBMIT_COMMANDS[jobs[0].stop.code or 0]} = {seconds}"]
        if jobs[0].can_be_released:
            finding.edits = [Edit(attribute, seconds)]
            finding.releases = finding.is_automatic = True
    elif not attribute and (name := next((name for name in _SITES_LIMITS if jobs[0].ad[name]), None)):
        value = jobs[0].ad[name]
        if isinstance(value, str):
            finding.fix = f"Choose a longer +{name} than {shortened(value, 40)}, or give each job less work."
        elif longest >= value:  # or another limit stopped it
            finding.fix = f"Raise +{name}, or give each job less work. Try twice as long."
            finding.lines = [f"+{name} = {2 * value:.0f}"]
            if jobs[0].can_be_released:
                finding.edits, finding.releases = [Edit(name, f"{2 * value:.0f}")], True
