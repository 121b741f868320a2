"""How jobs like those that fail here fare on other nodes. Each node publishes its last few endings for this."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ...classads import Ad, format_value
from .history import Ending

RECENT_JOBS = "CondorHooksRecentJobs"
PUBLISHED_JOBS = 16
ATTRIBUTES = ("Machine", "MyCurrentTime", RECENT_JOBS, "GlobalJobId", "JobStart", "State", "Activity")
_ENTRY = re.compile(r"([0-9a-f]{8}):(\d+)\.(\d+):(\d+):(good|bad)")
_SLACK_SECONDS = 5  # between two nodes' clocks, and for a slot's ad to reach the collector
_CHANCE, _CHANCE_IN_TRIAL = 0.001, 0.05  # a node in its trial has been found at fault before
_MOST_FAILING_SHARE = 0.1
_ANOTHER_HOLE_FAILURES = 5
_MOST_NAMED = 8  # kinds and clusters in one query


class Sighting(NamedTuple):
    machine: str
    kind: str
    number: tuple[int, int]
    began: float
    is_good: bool


def recent_jobs_text(endings: Iterable[Ending]) -> str:
    return " ".join(map(_entry, endings))


def _entry(ending: Ending) -> str:
    cluster, process = _number(ending.job)
    return f"{ending.kind}:{cluster}.{process}:{ending.began:.0f}:{'good' if ending.is_good else 'bad'}"


def _number(global_job_id: str) -> tuple[int, int]:
    """From `schedd#12.3#time`, its place in the queue."""
    found = re.search(r"#(\d+)\.(\d+)#", global_job_id)
    return (int(found[1]), int(found[2])) if found else (0, 0)


def _cluster(global_job_id: str) -> str:
    """From `schedd#12.3#time`, `schedd#12.`."""
    found = re.match(r".*#\d+\.(?=\d+#)", global_job_id)
    return found[0] if found else ""


def constraint(streak: Sequence[Ending], this_machine: str) -> str:
    """For the slots that know of such jobs. A node without this check would show none of its failures."""
    kinds = [*dict.fromkeys(each.kind for each in reversed(streak) if each.kind)][:_MOST_NAMED]
    clusters = [*dict.fromkeys(filter(None, (_cluster(each.job) for each in reversed(streak))))][:_MOST_NAMED]
    tests = [f'regexp("{kind}", {RECENT_JOBS})' for kind in kinds]
    tests += [f"substr(GlobalJobId, 0, {len(each)}) == {format_value(each).decode()}" for each in clusters]
    is_other = f"Machine != {format_value(this_machine).decode()}"
    return f'CondorHooksBlackHole == "open" && {is_other} && ({" || ".join(tests) or "false"})'


def sightings(slots: Iterable[Ad], streak: Sequence[Ending], now: float, short_seconds: float) -> list[Sighting]:
    """The jobs that have ended on those slots' nodes, and those of the failing clusters that have run for long."""
    kind_of_cluster = {_cluster(each.job): each.kind for each in streak if each.job}
    # A slot is also busy while an input transfer is slow to fail.
    longest_failure = max((each.ended - each.began for each in streak), default=0)
    long_enough = max(short_seconds, 2 * longest_failure) + _SLACK_SECONDS
    found, recent_jobs = [], {}
    for slot in sorted(slots, key=lambda slot: slot.integer("MyCurrentTime") or 0):
        machine, began = slot.string("Machine") or "", slot.integer("JobStart")
        recent_jobs[machine] = slot.string(RECENT_JOBS) or ""  # every slot has it, and the newest ad wins
        job = slot.string("GlobalJobId") or ""
        kind = kind_of_cluster.get(_cluster(job))
        is_busy = (slot.string("State"), slot.string("Activity")) == ("Claimed", "Busy")
        if kind and is_busy and began and now - began >= long_enough:
            found.append(Sighting(machine, kind, _number(job), began, True))
    for machine, text in recent_jobs.items():
        for checksum, cluster, process, start, how in _ENTRY.findall(text):
            found.append(Sighting(machine, checksum, (int(cluster), int(process)), int(start), how == "good"))
    return found


def users_who_succeed(streak: Sequence[Ending], seen: Sequence[Sighting], closed_at: float | None) -> set[str]:
    """Those whose jobs fail here and not elsewhere, beyond chance. `closed_at` is for a node in its trial."""
    users = set()
    chance = _CHANCE if closed_at is None else _CHANCE_IN_TRIAL
    for kind in {each.kind for each in streak}:
        failures = [each for each in streak if each.kind == kind]
        good, bad = _tally(_comparable(failures, (each for each in seen if each.kind == kind), closed_at))
        here = len({each.job for each in failures})  # one job that fails again and again is one failure
        if bad <= _MOST_FAILING_SHARE * good and _chance_that_all_fail(here, good, bad) <= chance:
            users.add(failures[0].user)
    return users


def _comparable(failures: Sequence[Ending], seen: Iterable[Sighting], closed_at: float | None) -> list[Sighting]:
    """The jobs that ran among the failures. Earlier or later ones may have had a service that was down for these."""
    first = (closed_at or min(each.began for each in failures)) - _SLACK_SECONDS
    last = max(each.began for each in failures)
    meanwhile = [each for each in seen if first <= each.began <= last]
    if closed_at:
        return meanwhile
    # A node takes neighbours from the queue, and a stretch of them may have bad input. Jobs outside it prove nothing.
    numbers = sorted(_number(each.job) for each in failures)
    return [each for each in meanwhile if not each.is_good or numbers[0] <= each.number <= numbers[-1]]


def _tally(seen: Iterable[Sighting]) -> tuple[int, int]:
    """Good and bad jobs, without those of a few nodes that fail them all: black holes must not excuse each other."""
    by_machine: dict[str, list[bool]] = defaultdict(list)
    for each in seen:
        by_machine[each.machine].append(each.is_good)
    machines = list(by_machine.values())
    others = [jobs for jobs in machines if any(jobs) or len(jobs) < _ANOTHER_HOLE_FAILURES]
    if len(machines) - len(others) < sum(map(any, machines)):
        machines = others
    return sum(jobs.count(True) for jobs in machines), sum(jobs.count(False) for jobs in machines)


def _chance_that_all_fail(here: int, good: int, bad: int) -> float:
    """If it made no difference where a job ran. This is Fisher's exact test."""
    return math.comb(here + bad, here) / math.comb(here + bad + good, here)
