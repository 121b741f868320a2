"""`group join`: runs a helper, keeps in touch with its manager, and holds back the soft-kill signal."""

from __future__ import annotations

import os
import re
import socket
import sys
import threading
import time
from contextlib import suppress
from typing import NoReturn

from ..meter.context import Job
from ..meter.supervisor import Child, Launch
from ..system.errors import UserError
from .preemption import grace_seconds, retirement_left, soft_kill_signals
from .protocol import MISSED_HEARTBEATS, Connection, new_secret
from .rendezvous import GroupFile

_LONGEST_RETRY_SECONDS = 3.0
_TICK_SECONDS = 1.0
_MOST_MARGIN_SECONDS = 5.0  # of the grace time, kept for the helper to end in


class Membership:
    """The main thread handles signals, and another the connection. Neither ever waits for the other's network."""

    def __init__(self, group: GroupFile, job: Job, timeout: float, grace: float | None) -> None:
        self._group = group
        self._job = job
        self._timeout = timeout
        self._grace = grace_seconds(job) if grace is None else grace
        self._soft_kills = soft_kill_signals(job)
        self._host = re.sub(r"[^\w.-]", "_", socket.gethostname(), flags=re.ASCII)
        self.name = f"{job.id or 'local'}-{new_secret()[:6]}"  # a rerun is another member
        self._lock = threading.RLock()
        self._connection: Connection | None = None
        self._child: Child | None = None
        self._held_signal: int | None = None
        self._deadline = 0.0
        self._stop_reason: str | None = None
        self._wake = threading.Event()

    def find_manager(self) -> str:
        """Join, and return the manager's address. It waits up to the timeout, but not during a preemption."""
        give_up = time.monotonic() + self._timeout
        pause = 0.1
        while True:
            is_last_try = self._held_signal is not None or time.monotonic() >= give_up
            problem = "there is no file for it"
            try:
                if manager := self._group.read():
                    connection = manager.ask(
                        "join", member=self.name, host=self._host, rejoined=self._child is not None
                    )
                    with self._lock:
                        self._connection = connection
                        self._tell_of_preemption()
                    return manager.address
            except OSError as error:
                problem = str(error)
            if is_last_try:
                raise UserError(
                    f"found no manager of {self._group.key} in {self._group.folder.path} within "
                    f"{self._timeout:g} s: {problem}. "
                    "Start the manager from the same folder, or raise --timeout."
                )
            self._wake.wait(min(pause, max(give_up - time.monotonic(), 0)))
            pause = min(2 * pause, _LONGEST_RETRY_SECONDS)

    def supervise(self, child: Child) -> int:
        self._child = child
        threading.Thread(target=self._keep_in_touch, daemon=True).start()
        status, _ = child.wait(self._hold_back)
        code = os.waitstatus_to_exitcode(status)
        with self._lock:
            how = "preempted" if self._held_signal else self._stop_reason or ("signal" if code < 0 else "exit")
            self._stop_reason = "ended"
            self._send("left", how=how, status=code)
        return status

    def _hold_back(self, number: int) -> bool:
        with self._lock:
            if number not in self._soft_kills or self._stop_reason:
                return False
            if self._held_signal is None:
                self._held_signal = number
                patience = self._grace - min(self._grace / 5, _MOST_MARGIN_SECONDS)
                self._deadline = time.monotonic() + patience
                self._tell_of_preemption()
                timer = threading.Timer(patience, self._stop, ("preempted",))
                timer.daemon = True
                timer.start()
                self._wake.set()
        return True

    def _tell_of_preemption(self) -> None:
        if self._held_signal is not None:
            self._send("preempting", seconds_left=max(self._deadline - time.monotonic(), 0))

    def _stop(self, reason: str) -> None:
        """Pass the signal on, once."""
        with self._lock:
            if self._child and not self._stop_reason:
                self._stop_reason = reason
                self._child.send(self._held_signal or self._soft_kills[0])

    def _send(self, kind: str, **fields: object) -> None:
        with self._lock, suppress(OSError):  # the other thread finds a dead connection by itself
            if self._connection:
                self._connection.send(kind, **fields)

    def _keep_in_touch(self) -> None:
        try:
            while connection := self._connection:
                with suppress(OSError):
                    self._converse(connection)
                with self._lock:
                    self._connection = None
                    connection.close()
                    if self._stop_reason:
                        return
                self.find_manager()
        except UserError as error:
            if self._held_signal is None:
                print(f"condor-hooks: {error}", file=sys.stderr, flush=True)
            self._stop("abandoned")

    def _converse(self, connection: Connection) -> None:
        """Until the manager closes the connection or falls silent."""
        heartbeat = max(connection.welcome["heartbeat"], 0.05)
        last_heard = last_sent = time.monotonic()
        is_retiring = False
        while time.monotonic() - last_heard < heartbeat * MISSED_HEARTBEATS:
            if time.monotonic() - last_sent >= heartbeat:
                last_sent = time.monotonic()
                self._send("heartbeat")
            if not is_retiring and self._held_signal is None and (seconds := retirement_left(self._job)) is not None:
                is_retiring = True
                self._send("retiring", seconds_left=seconds)
            with suppress(socket.timeout):
                message = connection.receive(min(heartbeat / 2, _TICK_SECONDS), "heartbeat", "release")
                last_heard = time.monotonic()
                if message["type"] == "release":
                    self._stop("released")


def join(group: GroupFile, job: Job, command: list[str], timeout: float, grace: float | None) -> NoReturn:
    launch = Launch.from_command_line(command)
    membership = Membership(group, job, timeout, grace)
    variables = {
        "MANAGER": membership.find_manager(),
        "MEMBER": membership.name,
        "KEY": group.key,
        "DIR": group.folder.path,
    }
    launch.environment.update(
        {os.fsencode(f"CONDOR_GROUP_{name}"): os.fsencode(value) for name, value in variables.items()}
    )
    child = Child(launch)
    child.end_alike(membership.supervise(child))
