"""Which clause of a policy fired. Each is evaluated on the job's ad, put back to how it was before the stop."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ...classads.expressions import alternatives
from ...htcondor import codes
from ...htcondor.matching import AdText, ad_text, is_true, value_of
from ...htcondor.site import Site
from ...jobs.ad import PRINTED, Ad, Attributes
from ...jobs.holds import Cause, Stop, quoted_expression
from ...jobs.outcome import State
from ...jobs.problems import Problems
from ...jobs.read import read
from ...jobs.sources.finding import STANDARD_INPUT
from ...sizing.run import JobId
from ..access_point import AccessPoint
from ..finding import Finding
from ..idle.names import names_in
from ..job import Job
from ..subject import Subject, constraint_for
from ..words import count_of, job_id, shortened

_WHOLE_AD = Attributes(numbers=("ClusterId", "ProcId"), values=(PRINTED,))
_MOST_FINDINGS, _MOST_JOBS = 20, 10  # whose whole ads are read
_OF_THE_JOB = {State.HELD: ("PeriodicHold", "OnExitHold"), State.REMOVED: ("PeriodicRemove",)}
_OF_THE_SCHEDD = re.compile(r"SYSTEM_(PERIODIC|ON_EXIT)_HOLD(_\w+)?")
_NO_POLICIES = ("_NAMES", "_REASON", "_SUBCODE")


def is_quoted(stop: Stop) -> bool:
    return quoted_expression(stop.reason) is not None


def add_clauses(found: list[tuple[Finding, list[Job]]], subject: Subject, schedd: AccessPoint) -> None:
    concerned = [(finding, jobs[:_MOST_JOBS]) for finding, jobs in found if _is_by_expression(jobs[0])]
    concerned = sorted(concerned, key=lambda pair: -pair[0].count)[:_MOST_FINDINGS]
    ads = _whole_ads([job for _, jobs in concerned for job in jobs], subject, schedd)
    site = Site() if schedd.is_local else None
    for finding, jobs in concerned:
        fired: dict[str, list[Job]] = {}
        for job in (job for job in jobs if job.id in ads):
            for clause in _fired(job, ads[job.id], site if job.is_in_queue else None):
                fired.setdefault(clause, []).append(job)
        for clause, which in fired.items():
            share = "" if len(which) == finding.count else f" for {len(which)} of {count_of(len(jobs))} looked at"
            finding.evidence.append(f"What fired{share}: {shortened(clause)}{_values(clause, which[0], ads)}")
        if not fired and jobs[0].stop.cause is Cause.POLICY:
            finding.evidence.append("Which clause fired cannot be told from the job's ad.")


def _is_by_expression(job: Job) -> bool:
    is_removal = job.stop.code is None and job.stop.cause is not Cause.PERSON
    return (job.stop.is_by_policy or is_removal) and job.stop.cause is not Cause.EXEC and not job.was_removed_while_held


def _whole_ads(jobs: list[Job], subject: Subject, schedd: AccessPoint) -> dict[JobId, AdText]:
    queued, gone = {job.id for job in jobs if job.is_in_queue}, {job.id for job in jobs if not job.is_in_queue}
    sources: list[Iterator[Ad]] = [schedd.queue(_WHOLE_AD, constraint_for(queued))] if queued else []
    if gone and subject.files:
        sources.append(read([file for file in subject.files if file != STANDARD_INPUT], _WHOLE_AD, Problems()))
    elif gone:
        sources.append(schedd.history(_WHOLE_AD, constraint_for(gone)))
    wanted = queued | gone
    ads = (((int(ad["ClusterId"] or 0), int(ad["ProcId"] or 0)), ad[PRINTED]) for source in sources for ad in source)
    return {job: _before_stop(ad_text(printed)) for job, printed in ads if job in wanted}


def _before_stop(ad: dict[str, str]) -> AdText:
    before = {**ad, "jobstatus": ad.get("lastjobstatus", "undefined")}
    before["currenttime"] = before["servertime"] = ad.get("enteredcurrentstatus", "undefined")
    # When it entered its earlier status is known only for a run.
    was_running = before["jobstatus"] == str(codes.RUNNING)
    before["enteredcurrentstatus"] = ad.get("jobcurrentstartdate", "undefined") if was_running else "undefined"
    if was_running:
        before["remotewallclocktime"] = f"{ad.get('remotewallclocktime', 0)} - {ad.get('lastremotewallclocktime', 0)}"
    if ad["jobstatus"] == str(codes.HELD) and "numholds" in ad:
        before["numholds"] = f"{ad['numholds']} - 1"
    return before


def _fired(job: Job, ad: AdText, site: Site | None) -> list[str]:
    quoted = quoted_expression(job.stop.reason)
    if quoted and len(alternatives(quoted)) == 1:
        return [quoted]
    policies = [quoted] if quoted else _policies(job, ad, site)
    return [clause for policy in policies for clause in alternatives(policy) if is_true(clause, ad)]


def _policies(job: Job, ad: AdText, site: Site | None) -> list[str]:
    """A policy with a reason of its own does not say which it is."""
    if job.stop.code != codes.SYSTEM_POLICY:
        return [ad[name.lower()] for name in _OF_THE_JOB[job.state] if name.lower() in ad]
    macros = site.macros("SCHEDD") if site else {}
    names = [name for name in macros if _OF_THE_SCHEDD.fullmatch(name) and not name.endswith(_NO_POLICIES)]
    # Of those that are true, only one whose reason is the job's can have fired. HTCondor 23 may give no reason at all.
    reasons = {name: value_of(macros.get(f"{name}_REASON") or '""', ad) for name in names}
    return [macros[name] for name in names if macros[name] and _is_alike(reasons[name], job.stop.reason)]


def _is_alike(reason: object, given: str) -> bool:
    return isinstance(reason, str) and re.sub(r"[\d.]+", "", reason).strip() == re.sub(r"[\d.]+", "", given).strip()


def _values(clause: str, job: Job, ads: dict[JobId, AdText]) -> str:
    names = dict.fromkeys(name.spelled for name in names_in(clause) if not name.is_call)
    values = [(name, value_of(name, ads[job.id])) for name in list(names)[:4]]
    known = [f"{name} = {shortened(str(value), 40)}" for name, value in values if value is not None]
    return f" ({job_id(job.id)} had {', '.join(known)})" if known else ""
