"""What autosize would have requested for jobs that have finished. It asks the live policy."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from ..sizing import policy
from ..sizing.columns import Columns, Flags, first_known
from ..sizing.kinds import Kind, kinds_of
from ..sizing.runs import Runs


@dataclass
class Job:
    job_id: str
    identity: object
    kind: tuple[str, Kind]  # with its owner
    start: float
    end: float
    need_mb: float  # NaN unless it succeeded with a figure
    lesson: policy.Lesson
    tries: list[int] = field(default_factory=list)


@dataclass
class Score:
    jobs: int = 0
    retried: int = 0
    used_mb_seconds: float = 0.0
    held_mb_seconds: float = 0.0

    def add(self, job: Job, tries: list[int]) -> None:
        """A failed try costs the job's whole running time."""
        self.jobs += 1
        self.retried += len(tries) > 1
        self.used_mb_seconds += job.need_mb * job.lesson.seconds
        self.held_mb_seconds += sum(tries) * job.lesson.seconds

    def figures(self) -> dict[str, float]:
        return {
            "unused_percent": round(100 * (1 - self.used_mb_seconds / self.held_mb_seconds), 2),
            "retried_percent": round(100 * self.retried / self.jobs, 2),
            "retried_jobs": self.retried,
            "requested_gib_hours": round(self.held_mb_seconds / 1024 / 3600, 3),
        }


def jobs_in(ads: Columns, keep: Flags) -> list[Job]:
    """Those that have ended, and had a request."""
    runs = Runs(ads)
    ended = np.fmax(
        first_known(ads, "CompletionDate", "EpochWriteDate"), ads.numbers("EnteredCurrentStatus", runs.failed)
    )
    needs = np.where(runs.succeeded, runs.need_kb / 1024, np.nan)
    names = zip(*(ads.values(name) for name in ("ClusterId", "ProcId", "GlobalJobId", "Owner")))
    rows = zip(
        names, kinds_of(ads), runs.start.tolist(), ended.tolist(), needs.tolist(), policy.lessons_of(ads, runs), keep
    )
    return [
        Job(
            f"{cluster}.{process}",
            str(identity or (cluster, process, start)),
            (str(owner), kind),
            start,
            end,
            need,
            lesson,
        )
        for (cluster, process, identity, owner), kind, start, end, need, lesson, is_kept in rows
        if is_kept and end >= start and lesson.original_mb >= 1
    ]


def _tries(first_mb: int, job: Job) -> list[int]:
    tries = [first_mb]
    while tries[-1] < job.need_mb:  # all that a killed run shows is its limit
        tries.append(policy.after_stop(tries[-1], tries[-1], int(job.lesson.original_mb), len(tries) - 1))
    return tries


def replay(found: Iterable[Job]) -> tuple[list[Job], Score, Score]:
    """The jobs in order of start, with their tries, and the scores of autosize and of the submitters' own requests."""
    jobs = sorted(
        {job.identity: job for job in sorted(found, key=lambda job: job.start)}.values(), key=lambda job: job.start
    )
    to_end = sorted(jobs, key=lambda job: job.end, reverse=True)
    experiences: dict[tuple[str, Kind], policy.Experience] = defaultdict(policy.Experience)
    ours, theirs = Score(), Score()
    for job in jobs:
        while to_end[-1].end < job.start:
            done = to_end.pop()
            experiences[done.kind].learn(done.lesson)
        original = int(job.lesson.original_mb)
        wanted = experiences[job.kind].request(original)
        job.tries = _tries(wanted if policy.is_worth_changing(original, wanted) else original, job)
        if job.need_mb > 0:
            ours.add(job, job.tries)
            theirs.add(job, _tries(original, job))
    return jobs, ours, theirs
