"""What autosize would have done for jobs that have finished: a simulated queue, fed to the live plan.

A job first starts when it really did. A try that is too small costs the job's whole running time, and shows nothing
but its limit, when it ends. The next try starts then.
"""

from __future__ import annotations

import heapq
import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from .. import selection
from ..classads.expressions import clauses, references
from ..htcondor import codes
from ..jobs.ad import AT_SUBMISSION, PRINTED, Ad, Attributes
from ..jobs.holds import Cause, Stop
from ..jobs.outcome import Outcome, State
from ..pool import moments
from ..pool.ads import AdText, ad_text, whole_number
from ..pool.policies import Policies
from ..pool.slots import Slots
from ..resources.memory import MEMORY
from ..resources.usage import Quality, Usage
from ..sizing import run
from ..sizing.pasts import Pasts
from ..sizing.recommend import next_try
from ..sizing.run import Run, run_of
from .decision import Situation
from .job import job_of, part_to_keep
from .plan import plan
from .pool import Pool
from .settings import ATTRIBUTES as OUR_ATTRIBUTES
from .settings import Rules

ATTRIBUTES = run.ATTRIBUTES + selection.ATTRIBUTES + Attributes(values=(PRINTED,))
# The real pool is not known, so this one has no policies, and a slot that takes every job.
_ANY_SLOT = Slots.made_of({"requirements": "true", "partitionableslot": "true", "memory": str(1 << 40)})
_RULES = Rules(tries=30, lowers_all=True, held_timeout=1 << 30)
_OUT_OF_MEMORY = Stop(Cause.MEMORY, codes.OUT_OF_RESOURCES, codes.MEMORY_SUBCODE)
_NOT_AT_SUBMISSION = {*AT_SUBMISSION, *(name.lower() for name in OUR_ATTRIBUTES), "holdreason"}
_NOT_AT_SUBMISSION |= {"jobcurrentstartdate", "joblaststartdate", "enteredcurrentstatus"}
_NO_DISK = Usage(None, None, None, Quality.AT_LEAST)


@dataclass
class Replayed:
    run: Run
    ad: AdText  # as it is in the simulated queue
    tries: list[int] = field(default_factory=list)

    @property
    def need_mb(self) -> float:
        """0 unless it succeeded with a figure."""
        return (self.run.memory.used or 0) if self.run.outcome.state is State.SUCCEEDED else 0

    @property
    def seconds(self) -> float:
        return max((self.run.phases.end or 0) - (self.run.phases.start or 0), 1)

    @property
    def submitted_mb(self) -> int:
        """A job that asked for nothing gets the smallest slot."""
        return math.ceil(self.run.memory.submitted or MEMORY.step)


@dataclass
class Score:
    jobs: int = 0
    retried: int = 0
    used_mb_seconds: float = 0.0
    held_mb_seconds: float = 0.0

    def add(self, job: Replayed, tries: list[int]) -> None:
        self.jobs += 1
        self.retried += len(tries) > 1
        self.used_mb_seconds += job.need_mb * job.seconds
        self.held_mb_seconds += sum(tries) * job.seconds

    def figures(self) -> dict[str, float]:
        return {
            "unused_percent": round(100 * (1 - self.used_mb_seconds / self.held_mb_seconds), 2),
            "retried_percent": round(100 * self.retried / self.jobs, 2),
            "retried_jobs": self.retried,
            "requested_gib_hours": round(self.held_mb_seconds / 1024 / 3600, 3),
        }


def jobs_to_replay(ads: Iterable[Ad]) -> list[Replayed]:
    """Those that have run and left the queue, each once, in the order of their start."""
    latest: dict[object, Replayed] = {}
    shared: dict[object, AdText] = {}
    for ad in ads:
        job = run_of(ad)
        if job.outcome.is_in_queue or not job.phases.start or not job.phases.end or job.memory.submitted is None:
            continue
        identity = job.global_id or (job.id, job.phases.start)
        if identity not in latest or job.phases.start >= (latest[identity].run.phases.start or 0):
            submitted = _as_submitted(ad_text(ad[PRINTED]), job)
            latest[identity] = Replayed(job, shared.setdefault(tuple(submitted.items()), submitted))
    return sorted(latest.values(), key=lambda job: job.run.phases.start or 0)


def _as_submitted(ad: AdText, job: Run) -> AdText:
    fresh = {name: text for name, text in ad.items() if name not in _NOT_AT_SUBMISSION}
    on_memory = [
        each for each in clauses(ad.get("requirements", "true")) if references(each) - {"target"} == {"memory"}
    ]
    request = math.ceil(job.memory.submitted or MEMORY.step)
    fresh = moments.changed(fresh, JobStatus=codes.IDLE, RequestMemory=request)
    return part_to_keep(moments.changed(fresh, Requirements=" && ".join(on_memory) or "true"), ())


def replay(jobs: list[Replayed]) -> tuple[Score, Score]:
    """Fills in each job's tries. The scores are of autosize, and of the submitters' own requests."""
    simulation = _Simulation()
    for job in jobs:
        simulation.run_until(job.run.phases.start or 0)
        simulation.submit(job)
    simulation.run_until(math.inf)
    ours, theirs = Score(), Score()
    for job in jobs:
        if job.need_mb:
            ours.add(job, job.tries)
            theirs.add(job, _doubling(job.submitted_mb, job.need_mb))
    return ours, theirs


def _doubling(first_mb: int, need_mb: float) -> list[int]:
    """What a submitter does by hand."""
    tries = [first_mb]
    while tries[-1] < need_mb:
        tries.append(next_try(MEMORY, tries[-1], 0))
    return tries


class _Simulation:
    def __init__(self) -> None:
        self._pasts, self._pool = Pasts(), Pool(Policies(), _ANY_SLOT)
        self._running: list[tuple[float, int, Replayed]] = []  # by when each try ends
        self._numbers = itertools.count()

    def submit(self, job: Replayed) -> None:
        memory = Usage(job.run.memory.submitted, None, None, Quality.AT_LEAST)
        self._start(job, Outcome(State.WAITING), memory, job.run.phases.start or 0)

    def run_until(self, time: float) -> None:
        while self._running and self._running[0][0] < time:
            now, _, job = heapq.heappop(self._running)
            if job.tries[-1] < job.need_mb:
                self._hold(job, now)
            else:
                self._learn(job, job.run.outcome, job.run.memory, now)

    def _hold(self, job: Replayed, now: float) -> None:
        limit = job.tries[-1]
        outcome = Outcome(State.HELD, _OUT_OF_MEMORY, _OUT_OF_MEMORY, len(job.tries))
        memory = Usage(job.run.memory.submitted, limit, None, Quality.STOPPED, limit)
        self._learn(job, outcome, memory, now)
        started = moments.started(moments.at(job.ad, int(now - job.seconds)))
        job.ad = moments.held(moments.at(started, int(now)), codes.OUT_OF_RESOURCES, codes.MEMORY_SUBCODE)
        self._start(job, outcome, memory, now)

    def _start(self, job: Replayed, outcome: Outcome, memory: Usage, now: float) -> None:
        queued = job_of(replace(job.run, outcome=outcome, memory=memory, disk=_NO_DISK), job.ad)
        for edit in plan({job.run.id: queued}, Situation(self._pasts, self._pool, _RULES, int(now))).edits:
            job.ad = moments.changed(job.ad, **edit.values)
        request = whole_number("RequestMemory", job.ad)
        if job.tries and request <= job.tries[-1]:  # the plan leaves it held, so its submitter must act
            request = next_try(MEMORY, job.tries[-1], 0)
            job.ad = moments.changed(job.ad, RequestMemory=request)
        job.tries.append(request)
        heapq.heappush(self._running, (now + job.seconds, next(self._numbers), job))

    def _learn(self, job: Replayed, outcome: Outcome, memory: Usage, now: float) -> None:
        if outcome.state is not State.HELD:
            stops = max(len(job.tries) - 1, 1 if memory.quality is Quality.STOPPED else 0)
            outcome = outcome._replace(memory_stops=stops, earlier_hold=None)
            memory = memory if memory.quality > Quality.AT_LEAST else memory._replace(requested=job.tries[-1])
        phases = replace(job.run.phases, start=now - job.seconds, end=now)
        lost_bet = job.tries[0] if job.tries[0] < min(job.submitted_mb, job.need_mb) else None
        ended = replace(job.run, outcome=outcome, memory=memory, disk=_NO_DISK, phases=phases, lost_bet=lost_bet)
        self._pasts.learn(ended)
