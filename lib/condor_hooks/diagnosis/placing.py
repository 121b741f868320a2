"""Completes the remedies: each job's own edit, the line for the next run, and whether a hold ends by itself."""

from __future__ import annotations

import os
from collections.abc import Mapping

from ..dags.dag import dag_of_log
from ..pool import moments
from ..pool.ads import AdText, ad_text, value_of, whole_number
from ..pool.policies import Action, Policies, read_policies
from ..pool.schedd import Schedd
from ..selection import constraint_for
from ..sizing.run import JobId
from ..system.errors import UserError
from ..system.rights import uid_of
from ..text import job_id, short_path
from ..workflows import MANAGERS
from ..workflows.manager import submit_lines
from .finding import HELD, IDLE, SITE, Edit, Finding
from .job import Job
from .remedy import constraints_for
from .submit_file import SubmitFile, submit_file_at, submit_file_of

_MOST_FINDINGS, _MOST_CLUSTERS = 40, 8  # for which a whole ad is read
_SOON, _WITHIN_A_DAY = 600, 86400  # seconds


def complete(findings: list[Finding], jobs: Mapping[JobId, Job], queued: set[JobId], schedd: Schedd) -> None:
    """`queued` are the jobs that a command can reach."""
    findings = sorted((finding for finding in findings if finding.jobs), key=lambda finding: -finding.count)
    first_ones = [job for finding in findings[:_MOST_FINDINGS] for job in _sample_of(finding) if job in queued]
    printed = schedd.printed_queue(None, constraint_for(first_ones)) if first_ones else ()
    ads = {_id_of(ad): ad for ad in map(ad_text, printed)}
    policies = _policies(schedd) if any(each.state == HELD and each.jobs[0] in ads for each in findings) else Policies()
    for finding in findings:
        job, ad = jobs.get(finding.jobs[0]), ads.get(finding.jobs[0])
        if finding.change and ad and finding.state in (HELD, IDLE):
            finding.edits += _requirements_edits(finding, schedd)
        for held in _sample_of(finding) if finding.state == HELD else ():
            if held in ads and not finding.may_pass:
                _note_policies(finding, ads[held], policies)
        if (finding.lines or finding.change) and finding.whose != SITE:
            _place_lines(finding, job, ad)


def _sample_of(finding: Finding) -> list[JobId]:
    """Held jobs of one cause may have different policies, so one of each cluster is looked at."""
    of_clusters = {job[0]: job for job in reversed(finding.jobs)} if finding.state == HELD else {}
    return list(dict.fromkeys([finding.jobs[0], *of_clusters.values()]))[:_MOST_CLUSTERS]


def _id_of(ad: AdText) -> JobId:
    return whole_number("ClusterId", ad), whole_number("ProcId", ad)


def _requirements_edits(finding: Finding, schedd: Schedd) -> list[Edit]:
    """condor_qedit takes a whole new value, and each job's may differ."""
    assert finding.change
    by_text: dict[str, list[JobId]] = {}
    for constraint in constraints_for(finding.jobs[:1] if finding.is_uniform else finding.jobs):
        for ad in map(ad_text, schedd.printed_queue(["Requirements"], constraint)):
            by_text.setdefault(ad.get("requirements", ""), []).append(_id_of(ad))
    changed = ((finding.change.applied_to(text), ids) for text, ids in by_text.items())
    return [Edit("Requirements", text, () if finding.is_uniform else tuple(ids)) for text, ids in changed if text]


def _policies(schedd: Schedd) -> Policies:
    try:
        return read_policies(schedd.flags)
    except UserError:
        return Policies()


def _note_policies(finding: Finding, ad: AdText, policies: Policies) -> None:
    if finding.cause == "person" or "jobstatus" not in ad:
        return
    now = moments.at(ad)
    for action, seconds, what in ((Action.RELEASE, _WITHIN_A_DAY, "release"), (Action.REMOVE, _SOON, "remove")):
        if names := policies.firing(action, now) or policies.firing(action, moments.later(now, seconds)):
            finding.evidence.append(f"If nothing is done, {names[0]} will {what} {job_id(_id_of(ad))}.")
            finding.may_pass = True
            return


def _place_lines(finding: Finding, job: Job | None, ad: AdText | None) -> None:
    manager = MANAGERS[job.run.kind.manager] if job else None
    if manager and manager.lines is not submit_lines and not finding.change:
        finding.file = manager.place
        return
    file = _submit_file(job, ad)
    if finding.change:
        own = file.find("requirements") if file else None
        if text := finding.change.applied_to(own.value if own else None):
            finding.lines = [*finding.lines, f"requirements = {text}"]
        if not file and text:
            finding.file = "in the submit file, joined by && to any requirements that it has"
            return
    if file and finding.lines:
        command = finding.lines[0].partition("=")[0].strip()
        if found := file.find(command):
            finding.file = f"in {short_path(found.place.file)}, in place of line {found.place.line}"
        else:
            finding.file = f"in {short_path(file.path)}, above its queue line"


def _submit_file(job: Job | None, ad: AdText | None) -> SubmitFile | None:
    def value(name: str) -> str:
        return str((job.ad[name] if job else value_of(name, ad or {})) or "")

    uid = job.uid if job else uid_of(value("Owner"))
    dag = (job.dag if job else None) or dag_of_log(value("DAGManNodesLog"), uid)
    if dag and (node := dag.file.nodes.get(value("DAGNodeName"))):
        return submit_file_of(node, dag.file, uid)
    if not value("JobSubmitFile"):
        return None
    # Its name is from where condor_submit ran. With an initialdir, that is mostly the folder above.
    folders = (value("Iwd"), os.path.dirname(value("Iwd")))
    files = (submit_file_at(os.path.join(folder, value("JobSubmitFile")), uid) for folder in folders)
    return next(filter(None, files), None)
