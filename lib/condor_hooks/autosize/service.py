"""The loop of passes: for a site under condor_master, and for a user in a terminal."""

from __future__ import annotations

import os
import signal
import time
from collections.abc import Callable
from pathlib import Path

from ..htcondor import codes
from ..htcondor.site import Site
from ..system.errors import UserError
from ..system.syslog import Syslog
from . import state
from .history import History
from .passes import Passes
from .restoring import stand_down
from .schedd import Schedd
from .settings import WAITS_UNTIL, Rules

_LISTENING_PAUSE, _SHORTEST_PAUSE, _LONGEST_PAUSE = 0.1, 1.0, 120.0
# Of the schedd's time, at most, for looking at the queue: in all, and when a job is held or waits to be sized.
_QUIET_SHARE, _URGENT_SHARE = 0.005, 0.1
_SAVE_EVERY_SECONDS = 60
_HELD, _NEW = b" JobStatus %d\n" % codes.HELD, f" {WAITS_UNTIL} 1".encode()  # as the queue's log has them


class QueueLog:
    """Follows the schedd's log of its queue, where that can be read, to hear of news without asking."""

    def __init__(self, site: Site) -> None:
        self._path = site.get("JOB_QUEUE_LOG", "SCHEDD")
        self._read: int | None = None

    def news(self) -> bytes:
        try:
            with open(self._path, "rb") as log:
                size, start = log.seek(0, os.SEEK_END), self._read
                self._read = size
                if start is None:
                    return b""
                if not 0 <= size - start < 1 << 24:  # compacted, or too much to look through
                    return _HELD
                log.seek(start)
                return log.read(size - start)
        except OSError:
            return b""


def _pause(passes: Passes, log: QueueLog, is_over: Callable[[], bool]) -> None:
    started, cost = time.monotonic(), passes.queue.scan_seconds
    is_urgent = passes.has_more_to_do
    while not is_over():
        time.sleep(_LISTENING_PAUSE)
        news = log.news()
        is_urgent |= _HELD in news or _NEW in news
        pause = cost / _URGENT_SHARE if is_urgent else max(cost / _QUIET_SHARE, _SHORTEST_PAUSE)
        if time.monotonic() - started >= min(pause, _LONGEST_PAUSE):
            return


def watch_once(schedd: Schedd, say: Callable[[str], None], dry_run: bool) -> None:
    passes = Passes(schedd, Rules.of(Site()), History(schedd.history_scope), say)
    passes.make_one(dry_run)
    for _ in range(100):  # a large queue takes several, and so does a job that needs more of two resources
        if passes.has_more_to_do:
            passes.make_one(dry_run)


def watch(
    schedd: Schedd,
    say: Callable[[str], None],
    dry_run: bool,
    has_jobs: Callable[[], bool] = lambda: True,
    is_over: Callable[[], bool] = lambda: False,
) -> None:
    """Until no jobs are left, or it is over. Nobody will rescue a job after that, so none is left lowered."""
    site = Site()
    passes, log = Passes(schedd, Rules.of(site), History(schedd.history_scope), say), QueueLog(site)
    try:
        while not is_over():
            try:
                passes.make_one(dry_run)
                if not has_jobs():
                    return
            except UserError as error:  # as when the schedd restarts
                say(f"will try again: {error}")
            _pause(passes, log, is_over)
    finally:
        if not dry_run:
            stand_down(schedd, say)


def serve(own_command: list[str]) -> None:
    """Under condor_master, which sends SIGHUP at a reconfig and SIGTERM to stop us, and starts us again if we die."""
    signals: list[int] = []
    for number in (signal.SIGHUP, signal.SIGTERM):
        signal.signal(number, lambda number, _: signals.append(number))
    site = Site()
    site.leave_root()
    rules = Rules.of(site)
    syslog, schedd = Syslog("autosize", rules.syslog_socket), Schedd(rules.jobs)
    for problem in rules.problems:
        syslog.warn(problem)

    def say(text: str) -> None:
        syslog.info(f"autosize: {text}")

    path = Path(site.get("SPOOL", "SCHEDD"), state.STATE_FILE)
    history = state.load(path, schedd.history_scope)
    passes, log, save_at = Passes(schedd, rules, history, say), QueueLog(site), 0.0
    while not signals:
        try:
            passes.make_one()
            if passes.has_learned and time.monotonic() > save_at:
                passes.has_learned, save_at = False, time.monotonic() + _SAVE_EVERY_SECONDS
                state.save(history, path)
        except UserError as error:  # as when the schedd restarts
            syslog.warn(f"autosize will try again: {error}")
        except Exception as error:  # the next pass starts from the jobs' ads
            syslog.crashed("a pass", error)
        _pause(passes, log, lambda: bool(signals))
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    if "autosize" not in Site().enabled:
        stand_down(schedd, say)
    if signal.SIGTERM not in signals:
        os.execv(own_command[0], own_command)  # for the new settings, and after an upgrade the new code
