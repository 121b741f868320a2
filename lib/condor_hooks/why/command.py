"""`condor-hooks why`: from its options to its output."""

from __future__ import annotations

import gc
import io
import sys
from argparse import Namespace
from collections import Counter

from ..diagnosis import failed, gathering, idle, pending, running, stopped
from ..diagnosis.finding import PENDING, Finding
from ..diagnosis.idle.queue import IdleQueue
from ..diagnosis.job import Job
from ..diagnosis.remedy import LivePool
from ..htcondor.bindings import classad
from ..jobs.outcome import State
from ..pool.schedd import Schedd
from ..report.opening import warn_of
from ..selection import Selection, caller, parse_time, select
from ..system.errors import UserError
from . import autosize
from .output import print_json, print_text

# Idle jobs can be very many, and are read in a cheaper way. Only those that have run have more to tell.
_NOT_JUST_IDLE = "JobStatus != 1 || NumShadowStarts > 0"


def why(options: Namespace) -> int:
    gc.disable()  # it would look through the slots and jobs again and again, and they hold no cycles
    selection, since, schedd = start(options)
    from_files = gathering.jobs_in_files(selection, schedd)
    live = LivePool(schedd)
    waiting, is_live = IdleQueue(live), gathering.needs_schedd(selection, from_files)
    queued: list[Job] = []
    finished: list[Job] = []
    factories: list[pending.Factory] = []
    if is_live:
        wanted = selection.in_the_schedd()
        try:
            # In the order in which a job goes through them, so that one that moves on is not missed.
            factories = pending.factories_of(wanted, schedd)
            waiting.read(wanted)
            queued = gathering.queued_jobs(wanted, schedd, _NOT_JUST_IDLE)
            finished = gathering.finished_jobs(wanted, schedd)
        except UserError as error:
            if not from_files:
                raise
            schedd.problems.add("the queue", None, f"only the files are read ({error})")
    waiting.leave_out({job.id for job in (*queued, *finished) if job.state is not State.WAITING})
    idle_ids = waiting.ids()
    jobs = gathering.combined([job for job in from_files if job.id not in idle_ids], queued, finished)
    jobs = gathering.recent(selection, since, jobs, idle_ids)

    # The pool of this machine says nothing of jobs that it has never had.
    their_pool = live if queued or finished else None
    findings = [
        *idle.findings(waiting, jobs, schedd),
        *pending.findings(factories, jobs, waiting),
        *running.findings(jobs, schedd),
        *stopped.findings(jobs, selection, their_pool),
        *failed.findings(jobs, their_pool),
        *failed.doubtful_successes(jobs, selection.jobs),
    ]
    autosize.add_lost_bets(findings, jobs)
    autosize.add_intentions(findings, idle_ids | {job.id for job in queued}, schedd)
    findings.sort(key=lambda finding: -finding.count)
    counts = _counts([job for job in jobs if job.id not in idle_ids], len(idle_ids), findings)
    warn_of(schedd.problems)
    if options.json:
        print_json(findings, counts, schedd.flags)
    elif any(counts.values()):
        print_text(findings, counts, schedd.flags, options.all)
    if not any(counts.values()):
        print(f"condor-hooks: {nothing_found(selection)}", file=sys.stderr)
        return 1
    return 0


def start(options: Namespace) -> tuple[Selection, float | None, Schedd]:
    classad()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    selection = select(options.words, owners=[] if options.words else [caller()])
    return selection, parse_time(options.since) if options.since else None, Schedd(options.name, options.pool)


def nothing_found(selection: Selection) -> str:
    if selection.files:
        return f"there are no jobs in {selection.name}. Name a history file, a job's log or a DAG file."
    if not selection.words:
        return f"{selection.name} has no jobs in the queue, and none that ended lately. Try --since 7d, or name a user."
    return (
        f"no job, cluster, DAG, batch, user or file is named {selection.name}, or its jobs ended too long ago. "
        "A job id looks like 123.4, and --since 7d looks further back."
    )


def _counts(jobs: list[Job], just_idle: int, findings: list[Finding]) -> dict[str, int]:
    """DAGMan's own job counts only if something is wrong with it."""
    told = {job for finding in findings for job in finding.jobs}
    states = Counter(job.state for job in jobs if not job.is_dagman or job.id in told or len(jobs) == 1)
    states[State.WAITING] += just_idle
    return {PENDING: sum(finding.pending for finding in findings), **{state.value: states[state] for state in State}}
