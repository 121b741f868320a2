"""The record of a run: a flat dict, in which what is not known is left out. docs/records.md has the schema."""

from __future__ import annotations

import os
from _json import encode_basestring_ascii  # json itself would double a hook's start-up time

from ..classads import clean_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .context import Job

    Record = dict[str, object]

SCHEMA = 1
SIGKILL = 9
STALLED_RESOURCES = ("cpu", "memory", "io")
_PEAK_FIELDS = ("peak_rss_kb", "peak_rss_source", "peak_rss_may_include_files")
_ADDED_FIELDS = (
    *("wall_seconds", "cpu_seconds", "read_kb", "written_kb", "oom_kills"),
    *(f"{resource}_stall_seconds" for resource in STALLED_RESOURCES),
)


def new_record(job: Job, route: str) -> Record:
    fields = {
        "schema": SCHEMA,
        "job_id": job.id,
        "global_job_id": job.ad.string("GlobalJobId"),
        "owner": job.ad.string("Owner"),
        "host": os.uname().nodename,
        "slot": job.machine.string("Name"),
        "slot_memory_mb": job.machine.integer("Memory"),
        "run_start": job.ad.integer("JobCurrentStartDate"),
        "route": route,
        "is_final": False,
    }
    known = {name: value for name, value in fields.items() if value is not None}
    return {name: clean_text(value, 200) if isinstance(value, str) else value for name, value in known.items()}


def figure(record: Record, name: str) -> float:
    value = record.get(name)
    return value if isinstance(value, (int, float)) else 0


def mark_lower_bound(record: Record) -> None:
    if "peak_rss_kb" in record:
        record["peak_rss_is_lower_bound"] = True


def add_earlier_part(record: Record, earlier: Record) -> None:
    """Fold in the figures from before the program restarted itself."""
    is_lower_bound = any(part.get("peak_rss_is_lower_bound", True) for part in (record, earlier))
    if figure(earlier, "peak_rss_kb") > figure(record, "peak_rss_kb"):
        record.update({name: earlier[name] for name in _PEAK_FIELDS if name in earlier})
    if is_lower_bound:
        mark_lower_bound(record)
    elif "peak_rss_kb" in record:
        record["peak_rss_is_lower_bound"] = False
    for name in _ADDED_FIELDS:
        if name in earlier:
            record[name] = round(figure(record, name) + figure(earlier, name), 3)
    for name in ("peak_swap_kb", "peak_processes"):
        if name in earlier:
            record[name] = max(figure(record, name), figure(earlier, name))


def set_end(record: Record, exit_code: int | None, exit_signal: int | None, was_evicted: bool) -> None:
    if exit_signal is not None:
        record["exit_signal"] = exit_signal
    elif exit_code is not None:
        record["exit_code"] = exit_code
    if record.get("oom_kills") and exit_signal == SIGKILL:
        record["end"] = "oom"
    else:
        record["end"] = "evict" if was_evicted else "exit" if exit_signal is None else "signal"


def to_json(value: object) -> str:
    if isinstance(value, str):
        return encode_basestring_ascii(value)
    if isinstance(value, dict):
        return "{" + ",".join(f"{to_json(name)}:{to_json(item)}" for name, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(to_json, value)) + "]"
    return str(value).lower() if isinstance(value, (int, float)) else "null"
