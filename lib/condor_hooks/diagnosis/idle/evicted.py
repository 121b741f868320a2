"""The job keeps starting and losing its slot, or failing and being run again."""

from __future__ import annotations

from collections import Counter

from ...htcondor import codes
from ...jobs.holds import Cause, Stop, stop_of
from ...jobs.outcome import State
from ...text import count_of, duration, shortened, some_of
from ..causes import explain
from ..causes.reasons import Told
from ..finding import Finding
from ..job import Job

_OFTEN = 2
_BEFORE_ANY_RUN = ("SubmittedOnHold", "SpoolingInput")


def evictions_of(job: Job) -> int:
    """The starts that ended in neither an exit nor a hold. HTCondor 23 keeps no count of its own."""
    ad = job.ad
    holds = (ad["NumHolds"] or 0) - sum(_counts(ad["NumHoldsByReason"])[name] for name in _BEFORE_ANY_RUN)
    # A schedd that restarts starts a new shadow, which only reconnects.
    starts = max((ad["NumShadowStarts"] or 0) - (ad["NumJobReconnects"] or 0), ad["NumJobStarts"] or 0)
    ended = starts - (1 if job.state is State.RUNNING else 0)
    return int(max(ended - holds - (ad["NumJobCompletions"] or 0), 0))


def keeps_restarting(job: Job) -> bool:
    return evictions_of(job) >= _OFTEN or ((job.ad["NumJobCompletions"] or 0) >= _OFTEN and _has_failed(job))


def troubled_among(some: list[Job], all_jobs: list[Job]) -> list[Job]:
    """Those that keep restarting. Where contact is lost often, each job may have lost it only once."""
    is_often = sum(map(_lost_contacts, all_jobs)) > _OFTEN
    return [job for job in some if keeps_restarting(job) or (is_often and _lost_contacts(job))]


def _lost_contacts(job: Job) -> int:
    return _counts(job.ad["NumVacatesByReason"])["ReconnectFailed"] if job.run.outcome.is_in_queue else 0


def summary(jobs: list[Job]) -> str:
    """How often, and what that cost."""
    counts = [evictions_of(job) for job in jobs]
    if not any(counts):
        return f"{count_of(len(jobs))} failed before, and went back to the queue."
    most = f", up to {max(counts):,} for one job" if len(jobs) > 1 else ""
    lost = [job.run.lost_seconds for job in jobs if job.run.lost_seconds is not None]
    cost = f", which lost {sum(lost) / 3600:,.2f} hours of work ({duration(sum(lost))})" if lost else ""
    return f"There were {count_of(sum(counts), 'eviction')}{most}{cost}."


def findings(jobs: list[Job], state: str) -> list[Finding]:
    alike: dict[tuple[str, Told], list[Job]] = {}
    for job in jobs:
        alike.setdefault(_diagnosis(job), []).append(job)
    found = []
    for (cause, told), same in alike.items():
        finding = Finding(state, cause, told.clause, [] if cause == "retried" else _evidence(same), told.fix)
        finding.jobs, finding.whose = [job.id for job in same], told.whose
        finding.may_pass = cause != "container"  # HTCondor keeps trying, and the next try may get through
        found.append(finding)
    return found


def _diagnosis(job: Job) -> tuple[str, Told]:
    ad = job.ad
    if 2 * _lost_contacts(job) > evictions_of(job):
        found = explain(Stop(Cause.EVICTION, codes.RECONNECT_FAILED))
        return "evicted", Told(", and the access point keeps losing contact with the machines", found.fix, found.whose)
    if evictions_of(job) < _OFTEN:
        how = f"on signal {ad['ExitSignal'] or 0:.0f}" if ad["ExitBySignal"] else f"with exit code {ad['ExitCode']:.0f}"
        fix = "Look at the standard error. max_retries or on_exit_remove says how long this goes on."
        return "retried", Told(f"after failing again and again, last {how}", fix)
    if (image := ad["ContainerImage"] or ad["DockerImage"]) and not ad["NumJobStarts"]:
        # The starter gives up when Apptainer's test of the image fails, and HTCondor takes that for an eviction.
        clause = f"after many tries, in none of which the program started in the container {shortened(image)}"
        return "container", Told(clause, explain(Stop(Cause.CONTAINER)).fix)
    stop = stop_of(ad["VacateReasonCode"], ad["VacateReasonSubCode"], ad["VacateReason"])
    if stop.code is None or stop.cause is Cause.OTHER:
        stop = Stop(Cause.EVICTION, reason=stop.reason)
    found = explain(stop)
    what = "being evicted" if ad["NumJobStarts"] else "failing to start"
    return "evicted", Told(f"after {what} again and again, last {found.clause}", found.fix, found.whose)


def _evidence(jobs: list[Job]) -> list[str]:
    evidence = [summary(jobs)]
    reasons = sum((_counts(job.ad["NumVacatesByReason"]) for job in jobs), Counter[str]())
    if len(reasons) > 1:
        evidence.append(
            f"HTCondor's counts: {', '.join(f'{name} {count:,}' for name, count in reasons.most_common(5))}."
        )
    errors = (job.ad["LastShadowException"] for job in jobs if job.ad["LastShadowException"] != job.ad["VacateReason"])
    if error := next(filter(None, errors), None):
        evidence.append(f"The shadow's last error: {shortened(error, 300)}")
    if images := sorted({job.ad["ContainerImage"] for job in jobs if job.ad["NumJobStarts"]} - {None}):
        evidence.append(f"A container that cannot start also looks like this, so check {some_of(images)}.")
    if slots := {job.ad["LastRemoteHost"] for job in jobs} - {None}:
        evidence.append(f"The last was from {some_of(sorted({slot.rpartition('@')[2] for slot in slots}))}.")
    return evidence


def _has_failed(job: Job) -> bool:
    return bool(job.ad["ExitBySignal"] or job.ad["ExitCode"])


def _counts(by_reason: object) -> Counter[str]:
    pairs = by_reason.items() if isinstance(by_reason, dict) else ()
    return Counter({name: count for name, count in pairs if isinstance(count, int)})
