"""`condor-hooks ps`: this worker's jobs, and which of them a process belongs to."""

from __future__ import annotations

import contextlib
import json
import os

import psutil

from ..classads import clean_text
from ..meter import board
from ..meter.context import Job
from ..meter.finder import find_job
from ..record.runs import figure
from ..system import procfs
from ..system.errors import UserError
from ..system.rights import NOBODY, as_uid
from ..system.units import format_size
from ..text import table_lines
from ..usage.meter import Meter
from ..usage.sources.tree import ProcessTree

_FIELDS = ("job_id", "slot", "pid", "rss_kb", "peak_rss_kb", "peak_rss_is_lower_bound")


def running_jobs() -> list[dict[str, object]]:
    """Root sees every job, and a user their own."""
    jobs = []
    for starter in psutil.process_iter(["name"]):
        if starter.info["name"] == procfs.STARTER.decode() and (top := find_job(starter.pid, has_pre_command=False)):
            with contextlib.suppress(psutil.Error):  # it has just ended
                jobs.append(_describe(starter.pid, top))
    return sorted(jobs, key=lambda job: str(job.get("slot")))


def _describe(starter: int, top: int) -> dict[str, object]:
    process = psutil.Process(top)
    # The folder is for a job that has emptied its environment.
    environment = {b"_CONDOR_SCRATCH_DIR": os.fsencode(process.cwd()), **procfs.environment(top)}
    # The job chooses these paths. Its real ids are its user's even while it runs a setuid program.
    with as_uid(process.uids().real or NOBODY, process.gids().real or NOBODY):
        job = Job(environment)
    meter = Meter.for_running_job(ProcessTree(top, job.marker), starter, missed_start=True)
    meter.sample(thorough=True)
    now = meter.figures()
    holder = board.find_meter(starter)
    posted = (board.read(holder) if holder else None) or {}
    record = {"pid": top, **job.new_record("ps"), **now, **posted}
    pids = now.get("pids")
    row = {name: _plain(record[name]) for name in _FIELDS if name in record}
    row["owner"] = _plain(job.ad.string("Owner") or process.username())
    row["user"] = process.username()  # unlike the rest, the job cannot forge this
    row["pids"] = [pid for pid in pids if pid != holder] if isinstance(pids, list) else []
    row["top_pid"] = top
    if request := job.ad.integer("RequestMemory") or job.machine.integer("Memory"):
        row["request_memory_mb"] = request
    return row


def _plain(value: object) -> object:
    return value if isinstance(value, int) else clean_text(str(value), 100)


def _pids(job: dict[str, object]) -> list[object]:
    pids = job["pids"]
    return pids if isinstance(pids, list) else []


def show(pid: int | None, as_json: bool) -> int:
    jobs = running_jobs()
    if pid is not None:
        if not psutil.pid_exists(pid):
            raise UserError(f"there is no process {pid}.")
        jobs = [job for job in jobs if pid == job["top_pid"] or pid in _pids(job)]
    if as_json:
        print(json.dumps(jobs, indent=2))
    elif jobs:
        _print_table(jobs)
    else:
        whose = "" if os.geteuid() == 0 else " of yours (root sees them all)"
        print(f"No job{whose} is running here." if pid is None else f"Process {pid} belongs to no job{whose}.")
    return 1 if pid is not None and not jobs else 0


def _print_table(jobs: list[dict[str, object]]) -> None:
    rows = [("JOB", "OWNER", "SLOT", "PID", "PROCS", "MEMORY", "PEAK", "REQUEST", "PEAK/REQ")]
    for job in jobs:
        now, peak, request = figure(job, "rss_kb"), figure(job, "peak_rss_kb"), figure(job, "request_memory_mb") * 1024
        bound = ">=" if job.get("peak_rss_is_lower_bound") else ""
        rows.append(
            (
                str(job.get("job_id", "?")),
                str(job["owner"]),
                str(job.get("slot", "?")).partition("@")[0],
                str(job["pid"]),
                str(len(_pids(job))),
                format_size(now) if now else "-",
                bound + format_size(peak) if peak else "-",
                format_size(request) if request else "-",
                f"{peak / request:.0%}" if peak and request else "-",
            )
        )
    print(*table_lines(rows), sep="\n")
