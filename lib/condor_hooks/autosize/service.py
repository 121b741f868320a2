"""The loop of passes: for a site under condor_master, and for a user in a terminal."""

from __future__ import annotations

import os
import signal
import time
from collections.abc import Callable
from pathlib import Path

from ..htcondor.codes import HELD
from ..htcondor.site import Site
from ..system.errors import UserError
from ..system.syslog import Syslog
from .knowledge import STATE_FILE, Knowledge
from .schedd import Schedd
from .settings import Rules
from .updater import Updater

_SHORTEST_PAUSE, _LONGEST_PAUSE = 1.0, 120.0
# Of the schedd's time, at most, for looking at the queue: in all, and when a job has just been held.
_QUIET_SHARE, _URGENT_SHARE = 0.005, 0.1
_SAVE_EVERY_SECONDS = 60


class HoldWatch:
    """Follows the schedd's log of its queue, where that can be read, to hear of a hold without asking."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._read: int | None = None

    def has_news(self) -> bool:
        try:
            with open(self._path, "rb") as log:
                size, start = log.seek(0, os.SEEK_END), self._read
                self._read = size
                if start is None or not 0 <= size - start < 1 << 24:  # compacted, or too much to look through
                    return start is not None
                log.seek(start)
                return b" JobStatus %d\n" % HELD in log.read(size - start)
        except OSError:
            return False


def _pause(updater: Updater, holds: HoldWatch) -> None:
    started, cost = time.monotonic(), updater.scan_seconds
    is_urgent = updater.has_more_to_do
    while True:
        time.sleep(_SHORTEST_PAUSE)
        is_urgent |= holds.has_news()
        if time.monotonic() - started >= min(cost / (_URGENT_SHARE if is_urgent else _QUIET_SHARE), _LONGEST_PAUSE):
            return


def watch(schedd: Schedd, is_left: Callable[[], bool] | None, say: Callable[[str], None], dry_run: bool) -> None:
    """For as long as `is_left()`, or else once."""
    site = Site()
    updater = Updater(schedd, Rules.of(site), Knowledge(schedd.scope), say, dry_run)
    holds = HoldWatch(site.get("JOB_QUEUE_LOG", "SCHEDD"))
    while True:
        try:
            updater.run_pass()
            if not (is_left() if is_left else updater.has_more_to_do):
                return
        except UserError as error:  # as when the schedd restarts
            if not is_left:
                raise
            say(f"will try again: {error}")
        _pause(updater, holds)


def serve(own_command: list[str]) -> None:
    """Under condor_master, which sends SIGHUP at a reconfig and starts us again if we die."""
    reconfigs: list[int] = []
    signal.signal(signal.SIGHUP, lambda number, _: reconfigs.append(number))
    site = Site()
    site.leave_root()
    rules = Rules.of(site)
    log, schedd = Syslog("autosize", rules.syslog_socket), Schedd(rules.jobs)
    for problem in rules.problems:
        log.warn(problem)
    state = Path(site.get("SPOOL", "SCHEDD"), STATE_FILE)
    knowledge = Knowledge.load(state, schedd.scope)
    updater = Updater(schedd, rules, knowledge, lambda text: log.info(f"autosize: {text}"), dry_run=False)
    holds, save_at, has_learned = HoldWatch(site.get("JOB_QUEUE_LOG", "SCHEDD")), 0.0, False
    while not reconfigs:
        try:
            has_learned |= updater.run_pass()
            if has_learned and time.monotonic() > save_at:
                has_learned, save_at = False, time.monotonic() + _SAVE_EVERY_SECONDS
                knowledge.save(state)
        except UserError as error:  # as when the schedd restarts
            log.warn(f"autosize will try again: {error}")
        except Exception as error:  # the next pass starts from the jobs' ads
            log.crashed("a pass", error)
        _pause(updater, holds)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    os.execv(own_command[0], own_command)  # for the new settings, and after an upgrade the new code
