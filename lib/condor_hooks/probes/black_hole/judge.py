"""Whether the node is a black hole. It does no I/O. docs/health.md explains the rule.

Failures alone close nothing, as they may be the users' own. They raise a doubt, which only evidence settles.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from .history import Ending

OPEN, CLOSED, TRIAL = "open", "closed", "trial"
MEMORY_SECONDS = 900  # for which a job's ending counts
_TURN_AFTER = 5  # failures in a row, after which other users get a turn
_EACH_USER = 2
_TRIAL_FAILURES = 2
_LONGEST_STREAK = 200
_LONGEST_PAUSE_TIMES = 8


@dataclass(frozen=True)
class Limits:
    short_seconds: float
    failures: int
    pause_seconds: float
    turn_seconds: float


@dataclass
class Judge:
    """Its fields are the state file."""

    state: str = OPEN
    streak: list[Ending] = field(default_factory=list)  # the failures since the last good job
    reason: str = ""
    since: float = 0.0
    until: float = 0.0  # of the pause
    closings: int = 0
    suspect: str = ""  # the users who wait a turn, with commas between them
    suspect_until: float = 0.0
    barred: str = ""  # the users whose jobs fail only here, likewise
    barred_until: float = 0.0
    trusted_until: float = 0.0  # while the fault seems to be the whole pool's
    proven_steps: list[str] = field(default_factory=list)  # of our small job: they have worked on this node

    def note(self, ending: Ending, limits: Limits) -> None:
        if ending.began < self.since - 1 or self.state == CLOSED:
            return  # it began before the last verdict
        if ending.is_good:
            self.note_good_start(ending.began)
        else:
            self.streak = [*self.streak[-_LONGEST_STREAK:], ending]
            self._give_others_a_turn(ending.ended, limits)

    def note_good_start(self, began: float) -> None:
        """A job that began then has succeeded, or run for long. One from before the fault proves nothing."""
        is_before_trial = self.state == TRIAL and began < self.until - 1
        is_before_streak = bool(self.streak) and began < self.streak[0].began
        if self.state != CLOSED and not is_before_trial and not is_before_streak:
            self._open()

    def _give_others_a_turn(self, now: float, limits: Limits) -> None:
        """These users' claims would drain their whole queues before anything could tell whose fault it is."""
        if len(self.streak) < _TURN_AFTER or now < self.trusted_until:
            return
        if now > self.suspect_until + MEMORY_SECONDS:
            self.suspect_until = now + limits.turn_seconds
        if now < self.suspect_until:
            failures = Counter(ending.user for ending in self.streak)
            self.suspect = ",".join(sorted(user for user, count in failures.items() if count >= _EACH_USER))

    def is_in_doubt(self, now: float, limits: Limits) -> bool:
        enough = _TRIAL_FAILURES if self.state == TRIAL else max(limits.failures, 1)
        return len(self.streak) >= enough and now >= self.trusted_until

    def small_job_failed(self, how: str, now: float, limits: Limits) -> None:
        self._close(f"and so did a small job of ours: {how}", now, limits)

    def they_succeed_elsewhere(self, users: set[str], serves_others: bool, now: float, limits: Limits) -> None:
        """One user's jobs may need something that no others do. So may two users', if a third's run well here."""
        failing = users.union(filter(None, self.barred.split(",")))
        if len(failing) > 1 and not serves_others:
            self._close("while jobs like them succeed on other nodes", now, limits)
            return
        others = [ending for ending in self.streak if ending.user not in users]
        self._open()
        self.streak, self.barred, self.barred_until = others, ",".join(sorted(failing)), now + limits.pause_seconds

    def _close(self, evidence: str, now: float, limits: Limits) -> None:
        users = len({ending.user for ending in self.streak})
        whose = "one user" if users == 1 else f"{users} users"
        failed = f"failed within {limits.short_seconds:g} s or never started"
        self.reason = f"{len(self.streak)} jobs in a row, of {whose}, {failed}, {evidence}"
        self.since = self.since if self.state == TRIAL else now
        self.state, self.streak, self.barred = CLOSED, [], ""
        self.until = now + limits.pause_seconds * min(2**self.closings, _LONGEST_PAUSE_TIMES)
        self.closings += 1

    def tick(self, now: float, limits: Limits) -> None:
        self.streak = [ending for ending in self.streak if ending.ended > now - MEMORY_SECONDS]
        if now >= self.barred_until:
            self.barred = ""
        if self.state == CLOSED and now >= self.until:
            self.state = TRIAL
        elif self.state == TRIAL and self.streak and now >= self.streak[0].ended + _trial_seconds(limits):
            self._open()  # jobs fail, and nothing has shown that to be the node's fault

    def _open(self) -> None:
        self.state, self.streak, self.reason, self.closings, self.suspect = OPEN, [], "", 0, ""

    def reopen(self, now: float) -> None:
        self._open()
        self.since, self.barred, self.suspect_until = now, "", 0.0

    def blame_the_pool(self, now: float) -> None:
        self.reopen(now)
        self.trusted_until = now + 4 * MEMORY_SECONDS


def _trial_seconds(limits: Limits) -> float:
    """Long enough for a job elsewhere to prove good, and shorter than a failure is remembered."""
    return min(4 * limits.short_seconds, MEMORY_SECONDS / 2)
