"""A startd cron job that stays, follows the startd's history, and prints an ad whenever its verdict changes.

A periodic probe would be too slow: a black hole takes several jobs a second.
"""

from __future__ import annotations

import contextlib
import json
import os
import sys
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import asdict, fields
from pathlib import Path

from ...classads import clean_text, format_ad
from ...htcondor.hazards import parse_version
from ...htcondor.settings import Macro, Setting, Settings
from ...system import procfs
from ...system.layout import write_atomically
from ..catalog import STARTD_ATTRS
from . import inquiry
from .elsewhere import PUBLISHED_JOBS, RECENT_JOBS, recent_jobs_text
from .history import Ending, HistoryTail, ending_of
from .judge import CLOSED, OPEN, TRIAL, Judge, Limits

SHORT = Setting("BLACK_HOLE_SECONDS", "30", "A job that fails sooner than this failed quickly")
FAILURES = Setting("BLACK_HOLE_FAILURES", "8", "Failures in a row after which the node looks for evidence of its fault")
PAUSE = Setting("BLACK_HOLE_PAUSE", "600", "Seconds until a trial. It doubles after each that fails, up to 8 times")
TURN = Setting(
    "BLACK_HOLE_TURN", "30", "Seconds for which users wait after 5 failures in a row, so that others get a turn"
)
HISTORY, SPOOL, VERSION = Macro("STARTD_HISTORY"), Macro("SPOOL"), Macro("CONDOR_VERSION")
SETTINGS = (SHORT, FAILURES, PAUSE, TURN, HISTORY, SPOOL, VERSION, STARTD_ATTRS, *inquiry.SETTINGS)

FOLDER = "condor-hooks-black-hole"  # in SPOOL
REOPEN = "reopen"  # a file that an admin's command leaves there
_FOR_THE_GATE = ("CondorHooksTrialSlots", "CondorHooksSuspect", "CondorHooksBarredUser")
_POLL_SECONDS, _RUNNING_JOBS_SECONDS, _RECENT_JOBS_SECONDS, _IDLE_CLAIMS_SECONDS = 0.1, 1.0, 5.0, 5.0


def attributes_of(judge: Judge, trial_slots: int) -> dict[str, object]:
    # The startd goes on judging jobs by a value that we merely stop printing, so the gate's are always there.
    values: dict[str, object] = {"CondorHooksBlackHole": judge.state, **dict.fromkeys(_FOR_THE_GATE)}
    if judge.state != OPEN:
        values.update(CondorHooksBlackHoleSince=int(judge.since), CondorHooksBlackHoleReason=judge.reason)
    if judge.state == CLOSED:
        trial = time.strftime("%H:%M:%S %Z", time.localtime(judge.until))
        values.update(NODE_IS_HEALTHY=False, NODE_STATUS=f"black hole: {judge.reason}; a trial follows at {trial}")
    if judge.state == TRIAL:
        values["CondorHooksTrialSlots"] = trial_slots
    if judge.suspect:
        suspects = clean_text(judge.suspect, 2000)
        values.update(CondorHooksSuspect=suspects, CondorHooksSuspectUntil=int(judge.suspect_until))
    if judge.barred:
        values["CondorHooksBarredUser"] = clean_text(judge.barred, 2000)
    return values


def load(path: Path) -> Judge:
    try:
        saved = json.loads(path.read_bytes())
        judge = Judge(**{each.name: saved[each.name] for each in fields(Judge) if each.name in saved})
        judge.streak = [Ending(*ending) for ending in judge.streak]
        judge.streak = [each._replace(began=each.began or each.ended) for each in judge.streak]
    except (OSError, ValueError, TypeError):
        return Judge()
    return judge


class Watcher:
    def __init__(self, settings: Settings, startd: int) -> None:
        self._settings = settings
        self._startd = startd
        self._limits = Limits(
            settings.number(SHORT), int(settings.number(FAILURES, 200)), settings.number(PAUSE), settings.number(TURN)
        )
        if not settings.raw(HISTORY):
            settings.problems.append("STARTD_HISTORY is not set, so no job's end is seen")
        self._htcondor = parse_version(f"HTCondor {settings.raw(VERSION)}")
        self._the_sites = {name.lower() for name in settings.names(STARTD_ATTRS)}
        self._history = HistoryTail(settings.raw(HISTORY))
        self._folder = Path(settings.raw(SPOOL), FOLDER)
        self._folder.mkdir(exist_ok=True)
        self._judge = load(self._folder / "state")
        self._inquiry = inquiry.Inquiry(self._judge, settings, self._limits)
        self._recent: deque[Ending] = deque(maxlen=PUBLISHED_JOBS)
        self._saved = asdict(self._judge)
        self._printed_verdict: dict[str, object] = {}
        self._printed_jobs = ""
        self._printed_at = self._looked_at_jobs_at = 0.0
        self._trial_jobs = self._idle_claims = 0
        self._counted_claims_at = 0.0
        if self._judge.state == OPEN:  # any other verdict must go out at once
            self._inquiry.prove_steps()

    def advance(self, now: float) -> None:
        self._note_endings(now)
        self._note_running_jobs(now)
        self._judge.tick(now, self._limits)
        if is_told := (self._folder / REOPEN).exists():
            self._judge.reopen(now)
        self._publish(now)  # before the inquiry, which can take seconds
        self._inquiry.advance(now)
        self._publish(now)
        if asdict(self._judge) != self._saved or is_told:
            self._save()

    def _note_endings(self, now: float) -> None:
        for ad in self._history.new_ads():
            if ending := ending_of(ad, self._limits.short_seconds, self._htcondor):
                self._recent.append(ending)
                self._judge.note(ending, self._limits)
                if ending.is_good:
                    self._inquiry.note_good_start(ending.began, now)

    def _note_running_jobs(self, now: float) -> None:
        """A good job may run for days, and neither a doubt nor a trial should wait for its end."""
        is_of_use = self._judge.streak or self._judge.state == TRIAL or self._inquiry.wants_a_good_job(now)
        if not is_of_use or now < self._looked_at_jobs_at + _RUNNING_JOBS_SECONDS:
            return
        self._looked_at_jobs_at = now
        if ages := [age for age in inquiry.running_jobs_ages(self._startd) if age >= self._limits.short_seconds]:
            self._judge.note_good_start(now - min(ages))
            self._inquiry.note_good_start(now - min(ages), now)

    def _publish(self, now: float) -> None:
        is_trial = self._judge.state == TRIAL
        self._trial_jobs = (self._trial_jobs or len(inquiry.starters(self._startd)) + 1) if is_trial else 0
        if is_trial and now > self._counted_claims_at + _IDLE_CLAIMS_SECONDS:  # the gate counts them as slots in use
            self._idle_claims, self._counted_claims_at = self._inquiry.idle_claims(), now
        verdict = attributes_of(self._judge, self._trial_jobs + self._idle_claims)
        # Nothing would put back a value from the site's config files when the node reopens.
        verdict = {name: value for name, value in verdict.items() if name.lower() not in self._the_sites}
        if problems := self._settings.problems:
            verdict["CondorHooksBlackHoleErrors"] = clean_text("; ".join(dict.fromkeys(problems)))
        jobs = recent_jobs_text(self._recent)
        is_urgent = verdict != self._printed_verdict
        if is_urgent or (jobs != self._printed_jobs and now > self._printed_at + _RECENT_JOBS_SECONDS):
            self._printed_verdict, self._printed_jobs, self._printed_at = verdict, jobs, now
            # Tagged, so that it is merged after the health probe's ad. The jobs alone can wait for the next update.
            last_line = b"- verdict update:true\n" if is_urgent else b"- verdict\n"
            sys.stdout.buffer.write(format_ad({**verdict, **({RECENT_JOBS: jobs} if jobs else {})}) + last_line)
            sys.stdout.buffer.flush()

    def _save(self) -> None:
        self._saved = asdict(self._judge)
        with contextlib.suppress(OSError):  # a full disk may be the very fault
            write_atomically(self._folder / "state", json.dumps(self._saved).encode())
            (self._folder / REOPEN).unlink(missing_ok=True)


def main(parent: int, arguments: Sequence[str]) -> None:
    """`parent` is hooks/black_hole, which ends it at a reconfig. The startd then starts both again."""
    script = procfs.stat(parent)
    watcher = Watcher(Settings(arguments, SETTINGS), startd=script.parent if script else 0)
    while os.getppid() == parent and os.path.exists(__file__):
        watcher.advance(time.time())
        time.sleep(_POLL_SECONDS)
