"""A startd cron job that stays, follows the startd's history, and prints an ad whenever its verdict changes.

A periodic probe would be too slow: a black hole takes several jobs a second.
"""

from __future__ import annotations

import contextlib
import json
import os
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

from ...classads import Ad, clean_text, format_ad
from ...htcondor.settings import Macro, Setting, Settings
from ...htcondor.site import condor_tool
from ...system import procfs
from ...system.errors import UserError
from ...system.layout import write_atomically
from .judge import CLOSED, OPEN, TRIAL, Judge, Limits, is_common_fault

SHORT = Setting("BLACK_HOLE_SECONDS", "30", "A job that fails sooner than this failed quickly")
FAILURES = Setting(
    "BLACK_HOLE_FAILURES", "8", "Quick failures in a row, with two each from two users, that close the node"
)
PAUSE = Setting("BLACK_HOLE_PAUSE", "600", "Seconds until a trial. It doubles after each that fails, up to 8 times")
TURN = Setting(
    "BLACK_HOLE_TURN", "30", "Seconds for which a user with 5 quick failures in a row waits, so that others get a turn"
)
MOST_CLOSED = Setting(
    "BLACK_HOLE_MAX_CLOSED_PERCENT", "50", "If more of the pool's nodes are closed, the fault is not this node's"
)
HISTORY, SPOOL, BIN = Macro("STARTD_HISTORY"), Macro("SPOOL"), Macro("BIN")
SETTINGS = (SHORT, FAILURES, PAUSE, TURN, MOST_CLOSED, HISTORY, SPOOL, BIN)

FOLDER = "condor-hooks-black-hole"  # in SPOOL
REOPEN = "reopen"  # a file that an admin's command leaves there
_POLL_SECONDS, _ASK_POOL_SECONDS = 0.1, 20


class HistoryTail:
    """The ads that are added to a history file from now on, through its rotations."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._file = open(path, "rb") if os.path.exists(path) else None  # noqa: SIM115
        if self._file:
            self._file.seek(0, os.SEEK_END)
        self._rest = b""

    def new_ads(self) -> Iterator[Ad]:
        with contextlib.suppress(FileNotFoundError):
            is_rotated = not self._file or not os.path.samestat(os.fstat(self._file.fileno()), os.stat(self._path))
            text = self._file.read() if self._file else b""
            if is_rotated:
                self._file = open(self._path, "rb")  # noqa: SIM115
            *ads, self._rest = (self._rest + text).split(b"\n*** ")
            yield from (Ad(ad.split(b"\n")) for ad in ads)


def attributes_of(judge: Judge, trial_slots: int) -> dict[str, object]:
    values: dict[str, object] = {"CondorHooksBlackHole": judge.state}
    if judge.state != OPEN:
        values.update(CondorHooksBlackHoleSince=int(judge.since), CondorHooksBlackHoleReason=judge.reason)
    if judge.state == CLOSED:
        trial = time.strftime("%H:%M:%S %Z", time.localtime(judge.until))
        values.update(NODE_IS_HEALTHY=False, NODE_STATUS=f"black hole: {judge.reason}; a trial follows at {trial}")
    if judge.state == TRIAL:
        values["CondorHooksTrialSlots"] = trial_slots
    if judge.suspect:
        values.update(CondorHooksSuspect=clean_text(judge.suspect), CondorHooksSuspectUntil=int(judge.suspect_until))
    return values


def _pool_is_to_blame(settings: Settings) -> bool:
    command = (
        "-constraint",
        "DynamicSlot =!= true && CondorHooksBlackHole =!= undefined",
        "-af",
        "Machine",
        "CondorHooksBlackHole",
    )
    try:
        lines = condor_tool(os.path.join(settings.raw(BIN), "condor_status"), *command).stdout.splitlines()
    except UserError:
        return False
    states = {line.partition(" ")[0]: line.partition(" ")[2] for line in lines}
    return is_common_fault([*states.values()].count(CLOSED), len(states), settings.number(MOST_CLOSED, 100))


def _load(path: Path) -> Judge:
    try:
        judge = Judge(**json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return Judge()
    judge.streak = [(when, user) for when, user in judge.streak]
    return judge


def _running_jobs() -> int:
    return sum(bool((found := procfs.stat(pid)) and found.command == procfs.STARTER) for pid in procfs.all_pids())


def main(parent: int, arguments: Sequence[str]) -> None:
    """`parent` is hooks/black_hole, which ends it at a reconfig. The startd then starts both again."""
    settings = Settings(arguments, SETTINGS)
    limits = Limits(
        settings.number(SHORT), int(settings.number(FAILURES, 200)), settings.number(PAUSE), settings.number(TURN)
    )
    if not settings.raw(HISTORY):
        settings.problems.append("STARTD_HISTORY is not set, so no job's end is seen")
    folder = Path(settings.raw(SPOOL), FOLDER)
    folder.mkdir(exist_ok=True)
    judge, tail = _load(folder / "state"), HistoryTail(settings.raw(HISTORY))
    saved, printed, ask_at, trial_slots = asdict(judge), None, 0.0, 0
    while os.getppid() == parent and os.path.exists(__file__):
        now = time.time()
        for ad in tail.new_ads():
            judge.note(ad, limits)
        judge.tick(now)
        trial_slots = (trial_slots or _running_jobs() + 1) if judge.state == TRIAL else 0
        if is_told := (folder / REOPEN).exists():
            judge.reopen(now)
        if judge.state != CLOSED:
            ask_at = now + _ASK_POOL_SECONDS / 4  # first the startd must hear of it
        elif now > ask_at:
            ask_at = now + _ASK_POOL_SECONDS
            if _pool_is_to_blame(settings):
                judge.blame_the_pool(now)
        values = attributes_of(judge, trial_slots)
        if settings.problems:
            values["CondorHooksBlackHoleErrors"] = clean_text("; ".join(dict.fromkeys(settings.problems)))
        if values != printed:
            printed = values
            # Tagged, so that it is merged after the health probe's ad.
            sys.stdout.buffer.write(format_ad(values) + b"- verdict update:true\n")
            sys.stdout.buffer.flush()
        if asdict(judge) != saved or is_told:
            saved = asdict(judge)
            with contextlib.suppress(OSError):  # a full disk may be the very fault
                write_atomically(folder / "state", json.dumps(saved).encode())
                (folder / REOPEN).unlink(missing_ok=True)
        time.sleep(_POLL_SECONDS)
