"""`job_finished`: started by a schedd cron job, it hands each finished job's record to the site's triggers."""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from ..classads import parse_ad
from ..drop_ins import executables_in
from ..settings import Settings
from ..syslog import Syslog
from .records import job_record
from .spool import Spool, records_in

BATCH_RECORDS = 1000
POLL_SECONDS = 0.5
LONGEST_RETRY_SECONDS = 60.0
RESERVED_BYTES = 256 << 20  # the schedd dies if it cannot write to its spool
_TIMED_OUT = (124, -signal.SIGKILL, 128 + signal.SIGKILL)


class Delivery:
    """Feeds one trigger from its queue, a run at a time, without ever waiting for it."""

    def __init__(self, path: str, spool: Spool, timeout: float, environment: dict[str, str], log: Syslog) -> None:
        self._path = path
        self._name = os.path.basename(path)
        self._spool = spool
        self._timeout = timeout
        self._environment = environment
        self._log = log
        self._process: subprocess.Popen[bytes] | None = None
        self._batches: list[Path] = []
        self._retry_at = 0.0
        self._retry_seconds = 1.0

    @property
    def is_running(self) -> bool:
        return self._process is not None

    def advance(self) -> None:
        if self._process and self._process.poll() is not None:
            self._settle(self._process)
        if not self._process and time.monotonic() >= self._retry_at:
            self._start()

    def stop(self) -> None:
        """Its batches stay in the queue, to be delivered again."""
        if self._process:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)

    def _start(self) -> None:
        self._batches, count = [], 0
        for batch in self._spool.batches(self._name):
            count += records_in(batch)
            if self._batches and count > BATCH_RECORDS:
                break
            self._batches.append(batch)
        if not self._batches:
            return
        # Files, not pipes: a trigger that neither reads nor stops printing then blocks nothing of ours.
        with tempfile.TemporaryFile(dir=self._spool.folder) as records, self._output_path().open("wb") as output:
            for batch in self._batches:
                records.write(batch.read_bytes())
            records.seek(0)
            # timeout(1) ends a hung trigger even if we have been killed meanwhile.
            command = ["timeout", "-k", "5", f"{self._timeout:g}", self._path]
            self._process = subprocess.Popen(
                command,
                stdin=records,
                stdout=subprocess.DEVNULL,
                stderr=output,
                env=self._environment,
                start_new_session=True,
            )

    def _output_path(self) -> Path:
        return self._spool.queue(self._name) / "stderr"

    def _settle(self, process: subprocess.Popen[bytes]) -> None:
        self._process = None
        if process.returncode == 0:
            for path in (*self._batches, self._spool.error_file(self._name)):
                path.unlink(missing_ok=True)
            self._retry_seconds = 1.0
            return
        self._retry_at = time.monotonic() + self._retry_seconds
        self._retry_seconds = min(2 * self._retry_seconds, LONGEST_RETRY_SECONDS)
        with self._output_path().open(errors="replace") as output:
            said = " ".join(output.read(300).split())
        self._output_path().unlink()
        how = (
            f"ran over {self._timeout:g} s"
            if process.returncode in _TIMED_OUT
            else f"ended with status {process.returncode}"
        )
        self._log.warn(f"{self._path} {how}, and will get its records again")
        self._spool.error_file(self._name).write_text(f"It {how}. {said}".strip())


def collect(spool: Spool, triggers: Sequence[str], extra_attributes: Sequence[str], log: Syslog) -> int:
    """Move up to a batch of the schedd's files into the triggers' queues, and return how many there were."""
    arrivals = spool.arrivals(BATCH_RECORDS)
    lines, collected = [], []
    for path in arrivals:
        try:
            record = job_record(parse_ad(path.read_bytes()), extra_attributes)
            lines.append(json.dumps(record, separators=(",", ":"), allow_nan=False).encode() + b"\n")
            collected.append(path)
        except Exception as error:  # one bad file must not stop the others
            log.warn(f"{path.name} is moved to {spool.rejected}: {error}")
            spool.rejected.mkdir(exist_ok=True)
            path.replace(spool.rejected / path.name)
    if lines and triggers:
        spool.add_batch(lines, triggers)
    for path in collected:
        path.unlink()
    return len(arrivals)


def spare_the_disk(spool: Spool, log: Syslog) -> None:
    """Give up the oldest long-waiting records before the schedd runs out of space. History still has them."""
    while shutil.disk_usage(spool.folder).free < RESERVED_BYTES and (batch := spool.oldest_batch()):
        if time.time() - batch.stat().st_mtime < 3600:
            return
        log.info(f"the spool is nearly full, so {batch.parent.name} loses {records_in(batch)} records")
        batch.unlink()


def main(schedd: int, arguments: Sequence[str]) -> None:
    """Runs until the schedd goes, or this file is upgraded or removed. hooks/job_finished starts it again."""
    settings = Settings(arguments)
    log = Syslog("job_finished", settings.text("SYSLOG_SOCKET"))
    spool = Spool(Path(settings.text("FINISHED_DIR")))
    try:
        if not spool.incoming.is_dir():  # the snippet was copied by hand, and the schedd found no folder
            spool.incoming.mkdir(parents=True)
            subprocess.run([os.path.join(settings.raw("SBIN"), "condor_reconfig"), "-schedd"], check=False)
        with (spool.folder / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            _serve(schedd, spool, settings, log)
    except Exception as error:
        log.crashed("delivery", error)


def _is_running(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True


def _own_version() -> float | None:
    return os.path.getmtime(__file__) if os.path.exists(__file__) else None


def _serve(schedd: int, spool: Spool, settings: Settings, log: Syslog) -> None:
    version = _own_version()
    stop_signals: list[int] = []
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, lambda number, _: stop_signals.append(number))
    timeout = settings.number("TRIGGER_TIMEOUT") or 60
    environment = {"PATH": "/usr/local/bin:/usr/bin:/bin", "CONDOR_HOOKS_FINISHED_LOG": settings.text("FINISHED_LOG")}
    for problem in settings.problems:
        log.warn(problem)
    deliveries: dict[str, Delivery] = {}
    try:
        while not stop_signals and _is_running(schedd) and _own_version() == version:
            paths = executables_in(settings.text("TRIGGER_DIR"))
            for path in set(paths).difference(deliveries):
                deliveries[path] = Delivery(path, spool, timeout, environment, log)
            for path in set(deliveries).difference(paths):
                deliveries.pop(path).stop()
            count = 0
            try:
                spare_the_disk(spool, log)
                count = collect(
                    spool, [os.path.basename(path) for path in paths], settings.names("TRIGGER_ATTRIBUTES"), log
                )
            except OSError as error:
                log.crashed("collecting records", error)
            for path, delivery in deliveries.items():
                try:
                    delivery.advance()
                except OSError as error:
                    log.crashed(f"running {path}", error)
            if count < BATCH_RECORDS:
                time.sleep(POLL_SECONDS)
    finally:
        for delivery in deliveries.values():
            delivery.stop()
