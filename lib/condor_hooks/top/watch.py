"""Looks at the jobs again and again, at a pace that spares the schedd."""

from __future__ import annotations

import time
from typing import NamedTuple

from ..diagnosis import gathering, site_causes
from ..diagnosis.finding import Finding
from ..diagnosis.job import Job
from ..diagnosis.pending import Factory, factories_of
from ..diagnosis.running.figures import Figures, figures_of
from ..diagnosis.running.slow import UsualTimes, usual_times
from ..diagnosis.stopped import by_cause
from ..diagnosis.workflow import Workflow, workflows_of
from ..htcondor.site import condor_tool
from ..jobs.outcome import State
from ..pool.schedd import Schedd
from ..selection import Selection
from ..sizing.run import JobId
from ..system.errors import UserError
from ..workflows.dagman import DAGMAN
from ..workflows.plain import SUBMIT_FILE
from .steps import Step, steps_of

# Shares of the schedd's time, and pauses in seconds, as for autosize.
_QUIET_SHARE, _URGENT_SHARE = 0.005, 0.1
_SHORTEST_PAUSE, _LONGEST_PAUSE = 2.0, 120.0
_SUBMIT_AHEAD = (SUBMIT_FILE.name, DAGMAN.name)  # so that an empty queue is their end


class Look(NamedTuple):
    at: float
    pause: float  # before the next one
    usual: UsualTimes
    running: list[Figures]
    steps: list[Step]
    held: list[Finding]  # the commonest cause first
    workflows: list[Workflow]
    is_over: bool


class Watch:
    def __init__(self, selection: Selection, since: float | None, schedd: Schedd) -> None:
        self._named, self._since, self._schedd = selection, since, schedd
        self._selection = selection.in_the_schedd()
        self._reader = gathering.JobReader(schedd, site_causes.usable(schedd))
        self._from_files = self._reader.in_files(selection)
        self.is_live = gathering.needs_schedd(selection, self._from_files)
        self._finished: dict[JobId, Job] = {}
        self._last_read: JobId | None = None  # the job up to which the history has been read
        self._pause = _SHORTEST_PAUSE
        self._start_up = _seconds_to_start_a_tool() if self.is_live else 0

    def look(self) -> Look:
        at = time.time()
        queued, factories, cost = self._ask_schedd() if self.is_live else ([], [], 0.0)
        jobs = gathering.combined(self._named, self._from_files, queued, list(self._finished.values()))
        workflows, jobs = workflows_of(self._named.again(), gathering.recent(self._selection, self._since, jobs))
        running = figures_of(jobs, self._schedd)
        # One slow answer may be chance, so the pause only doubles from one look to the next.
        quiet_pause = min(cost / _QUIET_SHARE, 2 * self._pause, _LONGEST_PAUSE)
        self._pause = max(quiet_pause, cost / _URGENT_SHARE, _SHORTEST_PAUSE)
        usual = usual_times(jobs)
        held = [finding for finding, _ in by_cause([job for job in jobs if job.state is State.HELD])]
        held.sort(key=lambda finding: -finding.count)
        steps = steps_of(jobs, factories, running, usual)
        return Look(
            at, self._pause, usual, running, steps, held, workflows, not factories and self._is_over(jobs, workflows)
        )

    def _is_over(self, jobs: list[Job], workflows: list[Workflow]) -> bool:
        """A user may submit more, and some managers leave the queue empty between two steps."""
        if not self._named.words or any(job.run.kind.owner in self._named.words for job in jobs):
            return False
        if workflows:
            return all(workflow.has_ended for workflow in workflows) and not any(
                job.run.outcome.is_in_queue for job in jobs
            )
        return all(not job.run.outcome.is_in_queue and job.run.kind.manager in _SUBMIT_AHEAD for job in jobs)

    def _ask_schedd(self) -> tuple[list[Job], list[Factory], float]:
        """The cost is the time for which we waited: all but our own work, and the start of each tool."""
        waited = _Stopwatch()
        factories = factories_of(self._selection, self._schedd)
        queued = self._reader.queued(self._selection)
        cost = waited.seconds() - 2 * self._start_up

        waited, is_first = _Stopwatch(), self._last_read is None
        try:
            last = self._schedd.last_in_history()
        except UserError:  # reading the history will say what is wrong
            last = None
        if last is None or last != self._last_read:
            self._finished.update((job.id, job) for job in self._reader.finished(self._selection, self._last_read))
        self._last_read = last
        if not self._schedd.is_local and not is_first:  # here the history is a file, but elsewhere the schedd reads it
            cost += max(waited.seconds() - self._start_up, 0)
        return queued, factories, cost


class _Stopwatch:
    def __init__(self) -> None:
        self._started = time.monotonic() - time.process_time()

    def seconds(self) -> float:
        return time.monotonic() - time.process_time() - self._started


def _seconds_to_start_a_tool() -> float:
    times = []
    for _ in range(2):
        waited = _Stopwatch()
        condor_tool("condor_q", "-version")
        times.append(waited.seconds())
    return min(times)
