"""Feeds one trigger from its queue, a run at a time, without ever waiting for it."""

from __future__ import annotations

import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from ..classads import clean_text
from ..system.scripts import Script
from ..system.syslog import Syslog
from .spool import Spool, records_in

BATCH_RECORDS = 1000
_LONGEST_RETRY_SECONDS = 60.0
_QUEUE_CHECK_SECONDS = 0.25


class Delivery:
    def __init__(self, path: str, spool: Spool, timeout: float, environment: dict[str, str], log: Syslog) -> None:
        self.script: Script | None = None
        self._path = path
        self._name = os.path.basename(path)
        self._spool = spool
        self._timeout = timeout
        self._environment = environment
        self._log = log
        self.before_run: Callable[[], None] | None = None
        self._batches: list[Path] = []
        self._next_try = 0.0
        self._retry_seconds = 1.0

    def advance(self) -> None:
        if self.script and self.script.has_ended():
            script, self.script = self.script, None
            self._settle(script)
        if not self.script and time.monotonic() >= self._next_try:
            self._next_try = time.monotonic() + _QUEUE_CHECK_SECONDS
            self._start()

    def stop(self) -> None:
        """Its batches stay in the queue, to be delivered again."""
        if self.script:
            self.script.kill()
            self.script.close()

    def _start(self) -> None:
        self._batches, count = [], 0
        for batch in self._spool.batches(self._name):
            count += records_in(batch)
            if self._batches and count > BATCH_RECORDS:
                break
            self._batches.append(batch)
        if not self._batches:
            return
        if self.before_run:
            self.before_run()
        # A file, not a pipe: a trigger that does not read then blocks nothing of ours.
        with tempfile.TemporaryFile(dir=self._spool.folder) as records:
            for batch in self._batches:
                records.write(batch.read_bytes())
            records.seek(0)
            # timeout(1) ends a hung trigger if we have been killed meanwhile.
            command = ["/usr/bin/timeout", "-s", "KILL", f"{self._timeout + 5:g}", self._path]
            self.script = Script(command, self._environment, self._timeout, records.fileno())

    def _settle(self, script: Script) -> None:
        if script.status == 0:
            for path in (*self._batches, self._spool.error_file(self._name)):
                path.unlink(missing_ok=True)
            self._retry_seconds, self._next_try = 1.0, 0.0
            return
        self._next_try = time.monotonic() + self._retry_seconds
        self._retry_seconds = min(2 * self._retry_seconds, _LONGEST_RETRY_SECONDS)
        how = f"ran over {self._timeout:g} s" if script.timed_out else f"ended with status {script.status}"
        self._log.warn(f"{self._path} {how}, and will get its records again")
        self._spool.error_file(self._name).write_text(f"It {how}. {clean_text(script.stderr)}".strip())
