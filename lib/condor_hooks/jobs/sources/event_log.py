"""A job event log, as the ads that its jobs would have. HTCondor's bindings read the events."""

from __future__ import annotations

import re
import tempfile
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ...htcondor.bindings import htcondor
from ..problems import Problems
from .logged_job import LoggedJob
from .old_syntax import as_ad

EVENT = re.compile(rb'^\d{3} \(\d+\.-?\d+\.-?\d+\) |"EventTypeNumber"', re.MULTILINE)
NODES_LOG = ".nodes.log"  # DAGMan adds this to its file's name

JobId = tuple[int, int]
_EVENT_START = re.compile(rb"(\d{3}) \((\d+)\.(-?\d+)\.-?\d+\) ")
_EVICTED = b"004"
_TABLE_ROW = re.compile(rb"\s+(Cpus|Disk|Memory|GPUs)(?: \(\w+\))? *:((?: +[\d.]+){2,3})(?: +\D.*)?\s*")
_NODE = re.compile(r"^[ \t]*(?:JOB|NODE|FINAL)[ \t]+(\S+)[ \t]+([^\s{@]\S*)", re.IGNORECASE | re.MULTILINE)


def event_log_as_ads(chunks: Iterator[bytes], name: str, problems: Problems) -> Iterator[bytes]:
    jobs: list[LoggedJob] = []
    latest: dict[JobId, LoggedJob] = {}
    with tempfile.NamedTemporaryFile() as copy:  # the bindings take only a plain file, with bare line ends
        copy.writelines(line.rstrip() + b"\n" for line in _lines(chunks))
        copy.seek(0)
        written, tables = _count_events_and_read_tables(copy)
        read = 0
        for event in _events(copy.name):
            read += 1
            job_id, values = (event.cluster, event.proc), dict(event)
            if event.proc < 0:  # it is about a whole cluster
                continue
            if values["MyType"] == "JobEvictedEvent" and tables[job_id]:
                values = {**tables[job_id].popleft(), **values}
            if job_id not in latest or values["MyType"] == "SubmitEvent":  # a number may be used again
                latest[job_id] = LoggedJob(*job_id, name)
                jobs.append(latest[job_id])
            latest[job_id].apply(values, event.timestamp)
    if read < written:
        problems.add(name, None, f"{written - read} of its {written} events are damaged or cut off, and are left out")
    submit_files = _submit_files(name)
    for job in jobs:
        yield as_ad({**job.ad, "JobSubmitFile": submit_files.get(job.ad.get("DAGNodeName", ""))})


def _lines(chunks: Iterator[bytes]) -> Iterator[bytes]:
    rest = b""
    for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\n")
        yield from lines
    yield rest


def _count_events_and_read_tables(lines: Iterable[bytes]) -> tuple[int, dict[JobId, deque[dict[str, Any]]]]:
    """The bindings leave out an eviction's table of usage and requests. These are each job's, in order."""
    count = 0
    tables: dict[JobId, deque[dict[str, Any]]] = defaultdict(deque)
    table: dict[str, Any] | None = None
    for line in lines:
        if start := _EVENT_START.match(line):
            count += 1
            table = {} if start[1] == _EVICTED else None
            if table is not None:
                tables[int(start[2]), int(start[3])].append(table)
        elif table is not None and len(line) < 200 and (row := _TABLE_ROW.fullmatch(line)):
            resource = row[1].decode()
            # The usage, which comes first, may be blank.
            names = (resource, f"Request{resource}", f"{resource}Usage")
            table.update(zip(names, map(_number, reversed(row[2].split()))))
    return count, tables


def _number(text: bytes) -> int | None:
    whole = text.partition(b".")[0]
    return int(whole) if whole else None


def _events(path: str) -> Iterator[Any]:
    log, failures = htcondor().JobEventLog(path), 0
    while failures < 1000:
        try:
            yield from log.events(stop_after=0)
            return
        except Exception:  # its class differs between versions. The reader goes on at the next event
            failures += 1


def _submit_files(log: str) -> dict[str, str]:
    """By node, from the DAG's file if that is beside its log. They name its steps, as they do in the history."""
    dag = Path(log.removesuffix(NODES_LOG))
    try:
        return dict(_NODE.findall(dag.read_text(errors="replace"))) if log.endswith(NODES_LOG) else {}
    except OSError:
        return {}
