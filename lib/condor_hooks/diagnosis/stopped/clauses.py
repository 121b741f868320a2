"""Which clause of a policy fired. Each is evaluated on the job's ad, put back to how it was before the stop."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from ...classads.expressions import alternatives
from ...dags.dag import NODES_LOG
from ...htcondor import codes
from ...jobs.ad import PRINTED, Ad, Attributes
from ...jobs.holds import Cause, quoted_expression
from ...jobs.outcome import State
from ...jobs.problems import Problems
from ...jobs.read import read
from ...jobs.sources.finding import STANDARD_INPUT
from ...pool import moments
from ...pool.ads import AdText, ad_text, is_true, value_of
from ...pool.names import names_in
from ...pool.policies import Action, Policies, read_policies
from ...pool.schedd import Schedd
from ...selection import Selection, constraint_for
from ...sizing.run import JobId
from ...system.errors import UserError
from ...text import count_of, job_id, shortened
from ..finding import Finding
from ..job import Job

_WHOLE_AD = Attributes(numbers=("ClusterId", "ProcId"), values=(PRINTED,))
_MOST_FINDINGS, _MOST_JOBS = 20, 10  # whose whole ads are read
_OF_THE_JOB = {State.HELD: ("PeriodicHold", "OnExitHold"), State.REMOVED: ("PeriodicRemove",)}


def add_clauses(found: list[tuple[Finding, list[Job]]], selection: Selection, schedd: Schedd | None) -> None:
    concerned = [(finding, jobs[:_MOST_JOBS]) for finding, jobs in found if _is_by_expression(jobs[0])]
    concerned = sorted(concerned, key=lambda pair: -pair[0].count)[:_MOST_FINDINGS]
    ads = _whole_ads([job for _, jobs in concerned for job in jobs], selection, schedd)
    is_the_sites = any(jobs[0].stop.code == codes.SYSTEM_POLICY and jobs[0].is_in_queue for _, jobs in concerned)
    site = _policies_of(schedd) if schedd and is_the_sites else Policies()
    for finding, jobs in concerned:
        fired: dict[str, list[Job]] = {}
        for job in (job for job in jobs if job.id in ads):
            for clause in _fired(job, ads[job.id], site if job.is_in_queue else Policies()):
                fired.setdefault(clause, []).append(job)
        for clause, which in fired.items():
            share = "" if len(which) == finding.count else f" for {len(which)} of {count_of(len(jobs))} looked at"
            finding.evidence.append(f"What fired{share}: {shortened(clause)}{_values(clause, which[0], ads)}")
        if not fired and jobs[0].stop.cause is Cause.POLICY:
            finding.evidence.append("Which clause fired cannot be told from the job's ad.")


def _is_by_expression(job: Job) -> bool:
    is_removal = job.stop.code is None and job.stop.cause is not Cause.PERSON
    return (
        (job.stop.is_by_policy or is_removal) and job.stop.cause is not Cause.EXEC and job.stop == job.run.outcome.why
    )


def _whole_ads(jobs: list[Job], selection: Selection, schedd: Schedd | None) -> dict[JobId, AdText]:
    queued, gone = {job.id for job in jobs if job.is_in_queue}, {job.id for job in jobs if not job.is_in_queue}
    sources: list[Iterator[Ad]] = [schedd.queue(_WHOLE_AD, constraint_for(queued))] if queued and schedd else []
    if gone and selection.files and not (selection.dags and schedd):
        sources.append(
            read(
                [file for file in selection.files if file != STANDARD_INPUT and not _is_a_dags_log(file)],
                _WHOLE_AD,
                Problems(),
            )
        )
    elif gone and schedd:
        sources.append(schedd.history(_WHOLE_AD, constraint_for(gone)))
    wanted = queued | gone
    ads = (((int(ad["ClusterId"] or 0), int(ad["ProcId"] or 0)), ad[PRINTED]) for source in sources for ad in source)
    return {job: moments.before_its_stop(ad_text(printed)) for job, printed in ads if job in wanted}


def _is_a_dags_log(file: object) -> bool:
    """It may take long to read again, and has none of a job's policies."""
    return isinstance(file, Path) and file.name.endswith(NODES_LOG)


def _policies_of(schedd: Schedd) -> Policies:
    try:
        return read_policies(schedd.flags)
    except UserError:
        return Policies()


def _fired(job: Job, ad: AdText, site: Policies) -> list[str]:
    quoted = quoted_expression(job.stop.reason)
    if quoted and len(alternatives(quoted)) == 1:
        return [quoted]
    policies = [quoted] if quoted else _policies(job, ad, site)
    return [clause for policy in policies for clause in alternatives(policy) if is_true(clause, ad)]


def _policies(job: Job, ad: AdText, site: Policies) -> list[str]:
    """A policy with a reason of its own does not say which it is."""
    if job.stop.code != codes.SYSTEM_POLICY:
        return [ad[name.lower()] for name in _OF_THE_JOB[job.state] if name.lower() in ad]
    # Of those that are true, only one whose reason is the job's can have fired. HTCondor 23 may give no reason at all.
    holds = site.periodic.get(Action.HOLD, {})
    return [
        text for name, text in holds.items() if _is_alike(value_of(site.reasons.get(name, '""'), ad), job.stop.reason)
    ]


def _is_alike(reason: object, given: str) -> bool:
    return isinstance(reason, str) and re.sub(r"[\d.]+", "", reason).strip() == re.sub(r"[\d.]+", "", given).strip()


def _values(clause: str, job: Job, ads: dict[JobId, AdText]) -> str:
    names = dict.fromkeys(name.spelled for name in names_in(clause) if not name.is_call)
    values = [(name, value_of(name, ads[job.id])) for name in list(names)[:4]]
    known = [f"{name} = {shortened(str(value), 40)}" for name, value in values if value is not None]
    return f" ({job_id(job.id)} had {', '.join(known)})" if known else ""
