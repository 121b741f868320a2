"""A job event log, as the ads that its jobs would have. HTCondor's bindings read the events."""

from __future__ import annotations

import contextlib
import os
import re
import tempfile
import time
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from itertools import accumulate
from pathlib import Path
from typing import IO, Any

from ...dags.dag import NODES_LOG, Dag, dag_of_log
from ...htcondor import codes
from ...htcondor.bindings import htcondor
from ..problems import Problems
from .logged_job import LoggedJob
from .old_syntax import as_ad

EVENT = re.compile(rb'^\d{3} \(\d+\.-?\d+\.-?\d+\) |"EventTypeNumber"', re.MULTILINE)

JobId = tuple[int, int]
_EVENT_START = re.compile(rb"(\d{3}) \((\d+)\.(-?\d+)\.-?\d+\) ")
_NO_YEAR = re.compile(rb"(\d{3} \([\d.-]+\) )(\d\d)/(\d\d)(?= )")
_FIRST_SUBMIT = re.compile(rb"000 \((\d+)\.[\d.]+\) \S+ \S+ (Job submitted from host: <[^?>]*)")
_OF_SCRIPTS = ("PostScriptTerminatedEvent", "PreSkipEvent")
_EVICTED = b"004"
_NO_JOB = 2**31 - 1  # the process under which DAGMan logs a node that it skips
_TABLE_ROW = re.compile(rb"\s+(Cpus|Disk|Memory|GPUs)(?: \(\w+\))? *:((?: +[\d.]+){2,3})(?: +\D.*)?\s*")


def event_log_as_ads(chunks: Iterator[bytes], name: str, problems: Problems, called: str) -> Iterator[bytes]:
    """`called` is the name by which its jobs' step goes."""
    jobs: list[LoggedJob] = []
    latest: dict[JobId, LoggedJob] = {}
    # The bindings take only a plain file, with bare line ends.
    with tempfile.TemporaryFile() as bare, tempfile.NamedTemporaryFile() as copy:
        bare.writelines(line.rstrip() + b"\n" for line in _lines(chunks))
        copy.writelines(_with_years(bare))
        copy.seek(0)
        written, tables = _count_events_and_read_tables(copy)
        read = 0
        for event in _events(copy.name):
            read += 1
            job_id, values = (event.cluster, event.proc), dict(event)
            if event.proc < 0 or (event.cluster == 0 and event.proc == _NO_JOB):  # it is about a whole cluster, or none
                continue
            if values["MyType"] == "JobEvictedEvent" and tables[job_id]:
                values = {**tables[job_id].popleft(), **values}
            if values["MyType"] in _OF_SCRIPTS:
                continue
            if job_id not in latest or values["MyType"] == "SubmitEvent":  # a number may be used again
                latest[job_id] = LoggedJob(*job_id, called)
                jobs.append(latest[job_id])
            latest[job_id].apply(values, event.timestamp)
    if read < written:
        problems.add(name, None, f"{written - read} of its {written} events are damaged or cut off, and are left out")
    dag = dag_of_log(name)
    for job in jobs:
        yield as_ad({**_from_dag(dag, job.ad.get("DAGNodeName", "")), **job.ad} if dag else job.ad)


def _from_dag(dag: Dag, name: str) -> dict[str, object]:
    """What DAGMan would have put into the node's ad. Its submit file names its step, as it does in the history."""
    ad: dict[str, object] = {"DAGManNodesLog": str(dag.beside(NODES_LOG))}
    if dag.clusters:
        batch = dag.account.workflow.get("batch-name") if dag.account else None
        ad.update(DAGManJobId=dag.clusters[-1], JobBatchName=batch)
    node = dag.file.nodes.get(name)
    if node and node.kind == "SUBDAG":
        ad.update(JobUniverse=codes.SCHEDULER, Cmd="condor_dagman")
    elif node and node.file not in dag.file.descriptions:
        ad.update(JobSubmitFile=node.file)
    return ad


def names_by_cluster(logs: Iterable[Path]) -> dict[str, str]:
    """A cluster may write a log for each job, named after its item. All of those go by what their names share."""
    of_cluster: dict[bytes, list[str]] = defaultdict(list)
    for log in filter(Path.is_file, logs):  # a pipe can be read only once
        with contextlib.suppress(OSError), log.open("rb") as file:
            if first := _FIRST_SUBMIT.match(file.read(200)):
                of_cluster[first[1] + first[2]].append(str(log))
    names = {}
    for paths in of_cluster.values():
        shared = os.path.commonprefix([os.path.basename(path) for path in paths])  # noqa: RUF071
        names.update(dict.fromkeys(paths if len(paths) > 1 else (), shared.rstrip("_-. ")))
    return names


def _with_years(log: IO[bytes]) -> Iterator[bytes]:
    """An old log's dates have no year. Its last event is taken to be in the past twelve months."""
    log.seek(0)
    dates = [(int(found[2]), int(found[3])) for line in log if (found := _NO_YEAR.match(line))]
    # The events are in order but for a few seconds, so a month that is far from the last is in another year.
    turns = [0, *accumulate(round((earlier - later) / 12) for (earlier, _), (later, _) in zip(dates, dates[1:]))]
    tomorrow = time.localtime(time.time() + 86400)  # the log may be from another time zone
    last_year = tomorrow.tm_year - bool(dates and dates[-1] > (tomorrow.tm_mon, tomorrow.tm_mday))
    years = iter([last_year - turns[-1] + turn for turn in turns])
    log.seek(0)
    for line in log:
        found = _NO_YEAR.match(line) if dates else None
        yield b"%s%d-%s-%s%s" % (found[1], next(years), found[2], found[3], line[found.end() :]) if found else line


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
