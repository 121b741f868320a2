"""The loops of passes: for a site under condor_master, and for a user in a terminal."""

from __future__ import annotations

import contextlib
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

from ..htcondor.site import Site
from ..system.errors import UserError
from ..system.syslog import Syslog
from . import state
from .history import History
from .lanes import LANES, RESCUES, RESIZING, Lane
from .passes import Passes
from .pool import PoolReader
from .restoring import stand_down
from .scope import Scope
from .settings import Rules

_LISTENING_PAUSE, _SHORTEST_PAUSE, _LONGEST_PAUSE = 0.1, 1.0, 120.0
# Of the schedd's time, at most, for looking at the queue: in all, and when a job is held or waits to be sized.
_QUIET_SHARE, _URGENT_SHARE = 0.004, 0.1
_PAUSE_OF_A_LISTENER = 30.0  # rescues hear of every hold, so they look only for what changes with the time
_PAUSE_AMID_EDITS = 3.0  # a pass of resizing edits for a second, and the schedd has other work
_SAVE_EVERY_SECONDS = 60
_TURN_SECONDS = 0.001  # for which a busy thread keeps the interpreter. A rescue waits so long after each system call


class QueueLog:
    """Follows the schedd's log of its queue, where that can be read, to hear of news without asking."""

    def __init__(self, site: Site) -> None:
        self._path = site.get("JOB_QUEUE_LOG", "SCHEDD")
        self._read: int | None = None
        self.has_news_of(())

    @property
    def is_readable(self) -> bool:
        return self._read is not None

    def has_news_of(self, texts: tuple[bytes, ...]) -> bool:
        start, self._read = self._read, None
        with contextlib.suppress(OSError), open(self._path, "rb") as log:
            size = self._read = log.seek(0, os.SEEK_END)
            if start is None or not 0 <= size - start < 1 << 24:  # it is new or compacted, or too much has come
                return True
            log.seek(start)
            news = log.read(size - start)
            return any(text in news for text in texts)
        return False


def _pause(passes: Passes, log: QueueLog, is_over: Callable[[], bool], on_caught_up: Callable[[Lane], None]) -> None:
    started, cost, lane = time.monotonic(), passes.queue.scan_seconds, passes.lane
    is_urgent = passes.has_more_to_do
    while not is_over():
        if not is_urgent:
            on_caught_up(lane)
        time.sleep(_LISTENING_PAUSE)
        is_urgent |= log.has_news_of(lane.wakes_on)
        if lane is RESIZING and passes.has_put_off_edits:
            pause = _PAUSE_AMID_EDITS
        elif is_urgent:
            pause = min(cost / _URGENT_SHARE, _SHORTEST_PAUSE) if lane is RESCUES else cost / _URGENT_SHARE
        else:
            least = _PAUSE_OF_A_LISTENER if lane is RESCUES and log.is_readable else _SHORTEST_PAUSE
            pause = max(cost / _QUIET_SHARE, least)
        if time.monotonic() - started >= min(pause, _LONGEST_PAUSE):
            return


def _run_lanes(
    lanes: list[Passes],
    make_pass: Callable[[Passes], bool],
    is_over: Callable[[], bool],
    on_caught_up: Callable[[Lane], None] = lambda lane: None,
) -> None:
    """Until it is over. `make_pass` says whether the pass was made."""

    def run(passes: Passes) -> None:
        log = QueueLog(Site())
        while not is_over() and not has_ended.is_set():
            if make_pass(passes):
                _pause(passes, log, lambda: is_over() or has_ended.is_set(), on_caught_up)
            else:  # news that it has heard of must not wait for more
                has_ended.wait(_SHORTEST_PAUSE)

    sys.setswitchinterval(_TURN_SECONDS)
    has_ended = threading.Event()
    rescues, resizing = lanes
    thread = threading.Thread(target=run, args=(rescues,))
    thread.start()
    try:
        run(resizing)
    finally:
        has_ended.set()
        thread.join()


def _lanes(scope: Scope, rules: Rules, history: History, say: Callable[[str], None]) -> list[Passes]:
    pools = PoolReader()
    return [Passes(scope, rules, history, say, lane, pools) for lane in LANES]


def watch_once(scope: Scope, rules: Rules, say: Callable[[str], None], dry_run: bool) -> None:
    passes = Passes(scope, rules, History(scope.history_scope), say)
    passes.make_one(dry_run)
    for _ in range(1000):  # a large queue takes many, and a job that needs more of two resources takes two
        if passes.has_more_to_do:
            passes.make_one(dry_run)


def watch(
    scope: Scope,
    rules: Rules,
    say: Callable[[str], None],
    dry_run: bool,
    has_jobs: Callable[[], bool] = lambda: True,
    is_over: Callable[[], bool] = lambda: False,
) -> None:
    """Until no jobs are left, or it is over. The lowered jobs that still wait then get their requests back."""
    is_empty = threading.Event()

    def make_pass(passes: Passes) -> bool:
        try:
            passes.make_one(dry_run)
            if passes.lane is RESIZING and not has_jobs():
                is_empty.set()
        except UserError as error:  # as when the schedd restarts
            say(f"will try again: {error}")
            return False
        return True

    try:
        lanes = _lanes(scope, rules, History(scope.history_scope), say)
        _run_lanes(lanes, make_pass, lambda: is_over() or is_empty.is_set())
    finally:
        if not dry_run:
            stand_down(scope, say)


def serve(own_command: list[str]) -> None:
    """Under condor_master, which sends SIGHUP at a reconfig and SIGTERM to stop us, and starts us again if we die."""
    signals: list[int] = []
    for number in (signal.SIGHUP, signal.SIGTERM):
        signal.signal(number, lambda number, _: signals.append(number))
    site = Site()
    site.leave_root()
    rules = Rules.of(site)
    syslog, scope = Syslog("autosize", rules.syslog_socket), Scope(rules.jobs)
    for problem in rules.problems:
        syslog.warn(problem)
    path = Path(site.get("SPOOL", "SCHEDD"), state.STATE_FILE)
    history = state.load(path, scope.history_scope)
    marks = {lane: lane.mark(site) for lane in LANES}
    save_at = 0.0

    def say(text: str) -> None:
        syslog.info(f"autosize: {text}")

    def make_pass(passes: Passes) -> bool:
        nonlocal save_at
        try:
            passes.make_one()
            if passes.has_learned and time.monotonic() > save_at:
                passes.has_learned, save_at = False, time.monotonic() + _SAVE_EVERY_SECONDS
                state.save(history, path)
        except UserError as error:  # as when the schedd restarts
            syslog.warn(f"autosize will try again: {error}")
            return False
        except Exception as error:  # the next pass starts from the jobs' ads
            syslog.crashed("a pass", error)
            return False
        return True

    def touch_mark(lane: Lane) -> None:
        with contextlib.suppress(OSError):  # `doctor` then says that it is behind
            marks[lane].touch()

    for lane in LANES:
        touch_mark(lane)
    _run_lanes(_lanes(scope, rules, history, say), make_pass, lambda: bool(signals), touch_mark)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    if "autosize" not in Site().enabled:
        stand_down(scope, say)
    if signal.SIGTERM not in signals:
        os.execv(own_command[0], own_command)  # for the new settings, and after an upgrade the new code
