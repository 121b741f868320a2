"""A machine on which jobs fail far more often than chance would have it.

The test is Fisher's exact one, within each kind of job: a step that fails everywhere, but happens to run on one
machine only, says nothing against that machine.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from ...jobs.outcome import State
from ...text import clock_time, count_of, job_id, some_of
from ...workflows.manager import Kind
from ..finding import FAILED, MACHINE, Finding
from ..job import Job
from ..requirements import avoiding

_CHANCE = 0.001  # of blaming any machine of a workflow whose failures have nothing to do with machines
_TIMES_AS_OFTEN = 3  # with very many jobs, a difference that does not matter is significant too
_NEGLIGIBLE = 1e-12


class Draw(NamedTuple):
    """One kind's jobs."""

    jobs: int
    failed: int
    on_machine: int


def findings(finished: list[Job]) -> Iterator[tuple[Finding, list[Job]]]:
    by_machine: dict[str, list[Job]] = {}
    for job in finished:
        if job.machine:
            by_machine.setdefault(job.machine, []).append(job)
    placed = [job for jobs in by_machine.values() for job in jobs]
    totals = Counter(job.run.kind for job in placed)
    failures = Counter(job.run.kind for job in placed if job.state is State.FAILED)
    for machine, jobs in by_machine.items():
        # A job that ran out of memory had asked for too little, wherever it ran.
        failed = [job for job in jobs if job.state is State.FAILED and not job.run.outcome.last_stop]
        here = Counter(job.run.kind for job in jobs)
        if failed and _is_beyond_chance(failed, here, totals, failures, len(by_machine)):
            yield _finding(machine, failed, jobs, placed), failed


def chance_of(at_least: int, draws: list[Draw]) -> float:
    """That the machine gets so many of the failures, if each kind's fall on its jobs at random."""
    chances = {0: 1.0}
    for draw in draws:
        counts = range(max(draw.on_machine + draw.failed - draw.jobs, 0), min(draw.on_machine, draw.failed) + 1)
        of_draw = [(count, chance) for count in counts if (chance := _hypergeometric(count, draw)) > _NEGLIGIBLE]
        summed: dict[int, float] = {}
        for so_far, earlier in chances.items():
            for count, chance in of_draw:
                summed[so_far + count] = summed.get(so_far + count, 0) + earlier * chance
        chances = {count: chance for count, chance in summed.items() if chance > _NEGLIGIBLE}
    return sum(chance for count, chance in chances.items() if count >= at_least)


def _is_beyond_chance(
    failed: list[Job], here: Counter[Kind], totals: Counter[Kind], failures: Counter[Kind], machines: int
) -> bool:
    failed_here = Counter(job.run.kind for job in failed)
    compared = [kind for kind in here if totals[kind] > here[kind]]  # those that also ran elsewhere
    seen = sum(failed_here[kind] for kind in compared)
    expected = sum(here[kind] * (failures[kind] - failed_here[kind]) / (totals[kind] - here[kind]) for kind in compared)
    if not seen or seen < _TIMES_AS_OFTEN * expected or 2 * seen < len(failed):
        return False
    return chance_of(seen, [Draw(totals[kind], failures[kind], here[kind]) for kind in compared]) < _CHANCE / machines


def _hypergeometric(count: int, draw: Draw) -> float:
    ways = _log_choose(draw.failed, count) + _log_choose(draw.jobs - draw.failed, draw.on_machine - count)
    return math.exp(ways - _log_choose(draw.jobs, draw.on_machine))


def _log_choose(total: int, chosen: int) -> float:
    return math.lgamma(total + 1) - math.lgamma(chosen + 1) - math.lgamma(total - chosen + 1)


def _finding(machine: str, failed: list[Job], here: list[Job], placed: list[Job]) -> Finding:
    all_failures = sum(job.state is State.FAILED for job in placed)
    good_here = sum(job.state is State.SUCCEEDED for job in here)
    good_elsewhere = len(placed) - all_failures - good_here
    success = f"only {good_here:,} succeeded" if 0 < good_here < len(failed) else f"{good_here or 'nothing'} succeeded"
    clause = (
        f"in {failed[0].workflow}: {len(failed):,} of the {all_failures:,} failures ran on {machine}, where {success}"
    )
    evidence = [f"On other machines {good_elsewhere:,} of {count_of(len(placed) - len(here))} succeeded."]
    first, last = min(job.id for job in failed), max(job.id for job in failed)
    if not any(first < job.id < last for job in placed if job.state is State.SUCCEEDED):
        # A slot that is freed quickly takes the next job, so a stretch of bad input also lands on one machine.
        evidence.append(
            "These jobs are neighbours in the queue, so their input could be at fault: rerun one elsewhere."
        )
    fix = "Tell the admin, and meanwhile keep away from it."
    finding = Finding(FAILED, "machine", clause, evidence, fix, whose=MACHINE, jobs=[job.id for job in failed])
    finding.change = avoiding([machine])
    finding.for_the_admin = [*for_the_admin([machine], failed, f"failed, and {success} there"), evidence[0]]
    return finding


def for_the_admin(machines: list[str], jobs: list[Job], what: str) -> list[str]:
    """With what an admin needs to find the jobs in the machine's logs."""
    times = [time for job in jobs if (time := job.run.phases.end or job.ad["EnteredCurrentStatus"])]
    when = f", between {clock_time(min(times))} and {clock_time(max(times))}" if times else ""
    names = [job.run.global_id if job.run.kind.owner and job.run.global_id else job_id(job.id) for job in jobs]
    return [f"On {some_of(machines)}, {count_of(len(jobs))} of mine {what}.", f"They are {some_of(names)}{when}."]
