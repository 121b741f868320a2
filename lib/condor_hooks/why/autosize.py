"""What autosize has to do with a finding, and what it will do about jobs whose request is the trouble."""

from __future__ import annotations

from collections.abc import Collection

from ..autosize.status import WILL_CHANGE, intentions
from ..diagnosis.finding import HELD, IDLE, Finding
from ..diagnosis.job import Job
from ..pool.schedd import Schedd
from ..selection import constraint_for
from ..sizing.run import JobId
from ..system.errors import UserError
from ..text import job_id, some_of

_OF_A_REQUEST = {(HELD, "memory"), (HELD, "disk"), (IDLE, "request")}
_MOST_FINDINGS, _MOST_JOBS = 20, 10  # that it is asked about


def add_lost_bets(findings: list[Finding], jobs: list[Job]) -> None:
    lost = {job.id: job for job in jobs if job.run.lost_bet}
    for finding in findings if lost else ():
        if concerned := [lost[job] for job in finding.jobs if job in lost]:
            run = concerned[0].run
            finding.evidence.append(
                f"Autosize had lowered {some_of([job_id(job.id) for job in concerned])} to {run.lost_bet:,.0f} MB, "
                f"and that run ended badly. A second run has the submitted {run.memory.submitted or 0:,.0f} MB."
            )


def add_intentions(findings: list[Finding], queued: Collection[JobId], schedd: Schedd) -> None:
    """Only the local schedd's settings can be read. A job from a file may share its id with another in the queue."""
    of_requests = (finding for finding in findings if (finding.state, finding.cause) in _OF_A_REQUEST)
    concerned = [finding for finding in of_requests if finding.jobs[0] in queued][:_MOST_FINDINGS]
    if not concerned or not schedd.is_local:
        return
    try:
        said = intentions(constraint_for(job for finding in concerned for job in finding.jobs[:_MOST_JOBS]))
    except UserError as error:
        schedd.problems.add("autosize", None, f"what it will do is not known ({error})")
        return
    for finding in concerned:
        alike: dict[str, list[str]] = {}
        for job in filter(said.__contains__, finding.jobs[:_MOST_JOBS]):
            alike.setdefault(said[job], []).append(job_id(job))
        finding.may_pass |= any(sentence.startswith(WILL_CHANGE) for sentence in alike)
        finding.evidence += [f"For {some_of(ids)}, {sentence.rstrip('.')}." for sentence, ids in alike.items()]
