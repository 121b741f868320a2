"""Whether the node is a black hole, from its jobs' endings. It does no I/O. docs/health.md explains the rule."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from ...classads import Ad
from ...htcondor.codes import COMPLETED

OPEN, CLOSED, TRIAL = "open", "closed", "trial"
_SUSPECT_AFTER = 5  # failures in a row of one user, after which others get a turn
_EACH_USER = 2
_TRIAL_FAILURES = 2
_STREAK_SECONDS = 900
_LONGEST_PAUSE_TIMES = 8
_SIGNALS_OF_EVICTION = (9, 15)


@dataclass(frozen=True)
class Limits:
    short_seconds: float
    failures: int
    pause_seconds: float
    turn_seconds: float


@dataclass
class Judge:
    state: str = OPEN
    streak: list[tuple[float, str]] = field(default_factory=list)  # when each quick failure ended, and whose it was
    reason: str = ""
    since: float = 0.0
    until: float = 0.0  # of the pause
    closings: int = 0
    trial_failures: int = 0
    suspect: str = ""
    suspect_until: float = 0.0
    trusted_until: float = 0.0  # while the fault seems to be the whole pool's

    def note(self, ad: Ad, limits: Limits) -> None:
        """Take in an ad of the startd's own history. It reads nothing that a job can set."""
        seconds, ended, user = (
            ad.get("JobDuration"),
            ad.integer("CompletionDate"),
            ad.string("User") or ad.string("Owner"),
        )
        signal = ad.integer("ExitSignal") if ad.boolean("ExitBySignal") else None
        if ad.integer("JobStatus") != COMPLETED or signal in _SIGNALS_OF_EVICTION or not (ended and user):
            return
        if not isinstance(seconds, (int, float)) or ended - seconds < self.since - 1 or self.state == CLOSED:
            return  # it began before the last verdict
        has_failed = signal is not None or (ad.integer("ExitCode") or 0) != (ad.integer("JobSuccessExitCode") or 0)
        if has_failed and seconds < limits.short_seconds:
            self._note_failure(ended, user, limits)
        elif not self.streak or ended - seconds >= self.streak[0][0] - limits.short_seconds:  # not one from before it
            self.reopen(self.since)

    def _note_failure(self, now: float, user: str, limits: Limits) -> None:
        self.streak = [*(each for each in self.streak[-200:] if each[0] > now - _STREAK_SECONDS), (now, user)]
        users = sum(count >= _EACH_USER for count in Counter(name for _, name in self.streak).values())
        if self.state == TRIAL:
            self.trial_failures += 1
            if self.trial_failures >= _TRIAL_FAILURES:
                self._close(now, limits)
        elif now < self.trusted_until:
            return
        elif users > 1 and len(self.streak) >= limits.failures:
            self.reason = (
                f"{len(self.streak)} jobs in a row, of {users} users, failed within {limits.short_seconds:g} s"
            )
            self._close(now, limits)
        elif len(self.streak) >= _SUSPECT_AFTER and users == 1 and now > self.suspect_until + _STREAK_SECONDS:
            # This user's claims would drain their whole queue before anyone else's job could tell whose fault it is.
            self.suspect, self.suspect_until = (
                Counter(name for _, name in self.streak).most_common(1)[0][0],
                now + limits.turn_seconds,
            )

    def _close(self, now: float, limits: Limits) -> None:
        self.since = self.since if self.state == TRIAL else now
        self.state, self.streak, self.trial_failures = CLOSED, [], 0
        self.until = now + limits.pause_seconds * min(2**self.closings, _LONGEST_PAUSE_TIMES)
        self.closings += 1

    def tick(self, now: float) -> None:
        if self.state == CLOSED and now >= self.until:
            self.state = TRIAL

    def reopen(self, now: float) -> None:
        self.state, self.streak, self.reason, self.closings, self.trial_failures = OPEN, [], "", 0, 0
        self.since, self.suspect_until = now, min(self.suspect_until, now + 1) if self.suspect_until else 0.0
        self.suspect = ""

    def blame_the_pool(self, now: float) -> None:
        self.reopen(now)
        self.trusted_until = now + 4 * _STREAK_SECONDS


def is_common_fault(closed: int, machines: int, most_percent: float) -> bool:
    return machines >= 3 and closed > 1 and closed > machines * most_percent / 100
