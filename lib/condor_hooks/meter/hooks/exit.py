"""`job_exit`: add how the run ended to the meter's last reading, and record it."""

from __future__ import annotations

import os
import time

from ...record.runs import mark_lower_bound, set_end
from .. import board
from ..context import Job, read_hook_input
from ..publisher import Publisher

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ...record.runs import Record

_PATIENCE = 0.4  # of the one second that the starter is sure to give us


def main(starter: int, reason: str) -> None:
    job = Job(os.environb, read_hook_input())
    try:
        if job.is_measurable:
            _record_end(job, starter, reason)
    except Exception as error:
        job.log.crashed("job_exit", error)


def _record_end(job: Job, starter: int, reason: str) -> None:
    reading = _last_reading(starter)
    record = {**job.new_record("hooks"), **(reading or {})}
    meter_finished = bool(record["is_final"])
    if reading is None:
        job.log.warn("the meter was gone when the job ended, so there are no final figures")
        # Live figures may be in the ad, and they stay marked as not final.
    elif reading and not meter_finished:
        job.log.warn("the meter did not take its last reading in time: the peak is a lower bound")
        mark_lower_bound(record)
    record["is_final"] = reading is not None
    if job.ad.boolean("ExitBySignal"):  # the other of the two may be an earlier run's
        set_end(record, None, job.ad.integer("ExitSignal"), reason != "exit")
    else:
        set_end(record, job.ad.integer("ExitCode"), None, reason != "exit")
    publisher = Publisher(job)
    publisher.log(record)
    publisher.finish(record, clear_pid=not meter_finished and reading != {})


def _last_reading(starter: int) -> Record | None:
    """None without a meter, and empty if the meter never saw the job."""
    meter = board.find_meter(starter)
    deadline = time.monotonic() + _PATIENCE
    while (reading := meter and board.read(meter)) and not reading.get("is_final") and time.monotonic() < deadline:
        time.sleep(0.005)
    return reading if isinstance(reading, dict) else None
