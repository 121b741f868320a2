"""Looks for evidence, on this node and in the collector, and gives it to the judge."""

from __future__ import annotations

import math

from ...classads import Ad
from ...htcondor.settings import Macro, Setting, Settings
from ...system import procfs
from ..pool_wide import BIN, by_machine, is_common_fault, slots_where
from . import elsewhere, small_job
from .judge import CLOSED, MEMORY_SECONDS, TRIAL, Judge, Limits

MOST_CLOSED = Setting(
    "BLACK_HOLE_MAX_CLOSED_PERCENT", "50", "If more of the pool's nodes are closed, the fault is not this node's"
)
MACHINE = Macro("FULL_HOSTNAME")
SETTINGS = (MOST_CLOSED, BIN, MACHINE, *small_job.SETTINGS)

_SHORTEST_PAUSE = 3.0
_MOST_SLOTS = 500
_ASK_POOL_SECONDS = 20


def starters(startd: int) -> list[int]:
    return [pid for pid in procfs.children(startd) if (found := procfs.stat(pid)) and found.command == procfs.STARTER]


def running_jobs_ages(startd: int) -> list[float]:
    """In seconds. A starter's own age would not do: it forks to transfer files, and may linger after a failure."""
    children = (procfs.stat(pid) for starter in starters(startd) for pid in procfs.children(starter))
    jobs = (found for found in children if found and found.command != procfs.STARTER and not found.is_zombie)
    return [job.age() for job in jobs]


class Inquiry:
    def __init__(self, judge: Judge, settings: Settings, limits: Limits) -> None:
        self._judge = judge
        self._settings = settings
        self._limits = limits
        self._most_closed_percent = settings.number(MOST_CLOSED, 100)
        self._doubt_began: float | None = None
        self._seen: list[elsewhere.Sighting] = []
        self._look_at = self._count_closed_at = 0.0
        self._check_steps_at = 0.0

    def advance(self, now: float) -> None:
        judge = self._judge
        if judge.state != CLOSED:
            self._count_closed_at = now + _ASK_POOL_SECONDS / 4  # first the startd must hear of it
        elif now > self._count_closed_at:
            self._count_closed_at = now + _ASK_POOL_SECONDS
            if self._pool_is_to_blame():
                judge.blame_the_pool(now)
        if judge.is_in_doubt(now, self._limits):
            self._settle_doubt(now)
        else:
            self._doubt_began, self._seen, self._look_at = None, [], 0.0

    def prove_steps(self) -> None:
        """A step that has never worked here is no evidence: a site's wrapper, say, may accept only real jobs."""
        for step in small_job.STEPS:
            if step not in self._judge.proven_steps and small_job.try_step(step, self._settings).has_worked:
                self._judge.proven_steps.append(step)

    def wants_a_good_job(self, now: float) -> bool:
        return now >= self._check_steps_at

    def note_good_start(self, began: float, now: float) -> None:
        """A step that fails just after a real job has started well is no evidence, though it once worked."""
        if not self.wants_a_good_job(now) or now - began >= 2 * self._limits.short_seconds:
            return
        results = {step: small_job.try_step(step, self._settings) for step in small_job.STEPS}
        proven = [step for step in results if results[step].has_worked or step in self._judge.proven_steps]
        self._judge.proven_steps = [step for step in proven if not results[step].failure]
        has_failed = any(result.failure for result in results.values())
        self._check_steps_at = now + MEMORY_SECONDS if has_failed else math.inf

    def _settle_doubt(self, now: float) -> None:
        judge = self._judge
        if now >= self._look_at:
            # Ever more seldom, as one broken workflow can have every node of the pool in doubt.
            self._doubt_began = self._doubt_began or now
            self._look_at = now + max((now - self._doubt_began) / 3, _SHORTEST_PAUSE)
            if how := self._small_jobs_failure():
                judge.small_job_failed(how, now, self._limits)
                self._check_steps_at = now
                return
            wanted = elsewhere.constraint(judge.streak, self._settings.raw(MACHINE))
            slots = slots_where(self._settings, wanted, elsewhere.ATTRIBUTES, "-limit", str(_MOST_SLOTS))
            self._seen = elsewhere.sightings(slots, judge.streak, now, self._limits.short_seconds)
        # At every turn, as a new failure here can make evidence of what was seen before.
        closed_at = judge.since if judge.state == TRIAL else None
        if self._seen and (users := elsewhere.users_who_succeed(judge.streak, self._seen, closed_at)):
            judge.they_succeed_elsewhere(users, self._serves_others(users, now), now, self._limits)

    def _small_jobs_failure(self) -> str | None:
        if obstacle := small_job.obstacle(self._settings):
            return obstacle
        are_contained = all(ending.is_in_container for ending in self._judge.streak)
        for step in self._judge.proven_steps:
            is_forced = step == small_job.CONTAINED and small_job.site_forces_containers(self._settings)
            applies = step not in (small_job.CONTAINED, small_job.IN_DOCKER) or are_contained or is_forced
            if applies and (how := small_job.try_step(step, self._settings).failure):
                return how
        return None

    def _serves_others(self, users: set[str], now: float) -> bool:
        """Whether another user's job has been running here for long, and still does."""
        slots = self._own_slots('Activity == "Busy"', ("RemoteUser", "JobStart"))
        began = (slot.integer("JobStart") or now for slot in slots if slot.string("RemoteUser") not in users)
        return now - min(began, default=now) >= self._limits.short_seconds

    def idle_claims(self) -> int:
        return len(self._own_slots('DynamicSlot && Activity == "Idle"', ("Name",)))

    def _own_slots(self, constraint: str, attributes: tuple[str, ...]) -> list[Ad]:
        """The startd itself is asked, as the collector hears of a change only later."""
        return slots_where(self._settings, constraint, attributes, "-direct", self._settings.raw(MACHINE))

    def _pool_is_to_blame(self) -> bool:
        states = by_machine(self._settings, "CondorHooksBlackHole")
        return is_common_fault(states.count(CLOSED), len(states), self._most_closed_percent)
