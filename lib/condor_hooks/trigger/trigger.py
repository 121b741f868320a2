"""`job_finished`: started by a schedd cron job, it hands each finished job's record to the site's triggers."""

from __future__ import annotations

import fcntl
import json
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from ..classads import parse_ad
from ..htcondor.settings import SYSLOG_SOCKET, Macro, Setting, Settings
from ..system.scripts import adopt_orphans, end_children, executables_in, wait_for_output
from ..system.syslog import Syslog
from . import log_file
from .delivery import BATCH_RECORDS, Delivery
from .records import job_record
from .spool import Spool, records_in

POLL_SECONDS = 0.5
RESERVED_BYTES = 256 << 20  # the schedd dies if it cannot write to its spool

FOLDER = Macro("CONDOR_HOOKS_FINISHED_DIR")
TRIGGER_DIR = Setting("TRIGGER_DIR", "/etc/condor/job-finished.d", "The triggers")
TIMEOUT = Setting("TRIGGER_TIMEOUT", "60", "Seconds for one run of a trigger")
EXTRA_ATTRIBUTES = Setting("TRIGGER_ATTRIBUTES", "", "More job attributes to put in each record")
FINISHED_LOG = Setting(
    "FINISHED_LOG",
    "/var/log/condor/finished-jobs.jsonl",
    "Where `append-to-file` writes, in `$(LOG)`",
)
LOG_MAX_MB = Setting(
    "FINISHED_LOG_MAX_MB",
    "100",
    "The size at which that file is moved to its `.old`, or 0 for never. A file of your own moves only if this is set",
)
MACROS = SBIN, HISTORY_DIR, LOG_DIR = Macro("SBIN"), Macro("PER_JOB_HISTORY_DIR"), Macro("LOG")
SETTINGS = (FOLDER, FINISHED_LOG, LOG_MAX_MB, TRIGGER_DIR, TIMEOUT, EXTRA_ATTRIBUTES, SYSLOG_SOCKET, *MACROS)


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
    settings = Settings(arguments, SETTINGS)
    log = Syslog("job_finished", settings.text(SYSLOG_SOCKET))
    spool = Spool(Path(settings.text(FOLDER)))
    try:
        if not spool.incoming.is_dir():  # the snippet was copied by hand, and the schedd found no folder
            spool.incoming.mkdir(parents=True)
            subprocess.run([os.path.join(settings.raw(SBIN), "condor_reconfig"), "-schedd"], check=False)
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


def _most_log_mb(settings: Settings) -> float:
    """A file that the site names may be its archive, so only ours is bounded unasked."""
    ours = Path(settings.raw(LOG_DIR), os.path.basename(FINISHED_LOG.default))
    is_ours = Path(settings.text(FINISHED_LOG)) in (ours, Path(FINISHED_LOG.default))
    return settings.number(LOG_MAX_MB) if is_ours or settings.raw(LOG_MAX_MB) else 0


def _rotate_log(path: str, most_mb: float, log: Syslog) -> None:
    try:
        log_file.rotate(path, most_mb)
    except OSError as error:  # the records must still go out
        log.warn(f"{path} is full and cannot be moved: {error.strerror}")


def _serve(schedd: int, spool: Spool, settings: Settings, log: Syslog) -> None:
    version = _own_version()
    stop_signals: list[int] = []
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, lambda number, _: stop_signals.append(number))
    timeout, extra_attributes = settings.number(TIMEOUT) or float(TIMEOUT.default), settings.names(EXTRA_ATTRIBUTES)
    environment = {"PATH": "/usr/local/bin:/usr/bin:/bin", "CONDOR_HOOKS_FINISHED_LOG": settings.text(FINISHED_LOG)}
    rotate_log = partial(_rotate_log, settings.text(FINISHED_LOG), _most_log_mb(settings), log)
    if settings.raw(HISTORY_DIR) not in ("", str(spool.incoming)):
        log.warn(
            f"the site's PER_JOB_HISTORY_DIR, {settings.raw(HISTORY_DIR)}, is in force, so no trigger gets records"
        )
    for problem in settings.problems:
        log.warn(problem)
    deliveries: dict[str, Delivery] = {}
    adopt_orphans()
    try:
        while not stop_signals and _is_running(schedd) and _own_version() == version:
            paths = executables_in(settings.text(TRIGGER_DIR))
            for path in set(paths).difference(deliveries):
                deliveries[path] = Delivery(path, spool, timeout, environment, log)
                if path.endswith(log_file.WRITER):  # between its runs, so that no record is cut in two
                    deliveries[path].before_run = rotate_log
            for path in set(deliveries).difference(paths):
                deliveries.pop(path).stop()
            count = 0
            try:
                spare_the_disk(spool, log)
                count = collect(spool, [os.path.basename(path) for path in paths], extra_attributes, log)
            except OSError as error:
                log.crashed("collecting records", error)
            _deliver_for(POLL_SECONDS * (count < BATCH_RECORDS), deliveries, log)
    finally:
        end_children()


def _deliver_for(seconds: float, deliveries: dict[str, Delivery], log: Syslog) -> None:
    until = time.monotonic() + seconds
    while True:
        for path, delivery in deliveries.items():
            try:
                delivery.advance()
            except OSError as error:
                log.crashed(f"running {path}", error)
        running = [delivery.script for delivery in deliveries.values() if delivery.script]
        wait_for_output(running, max(until - time.monotonic(), 0))
        if time.monotonic() >= until:
            end_children(but_groups=[script.pid for script in running])
            return
