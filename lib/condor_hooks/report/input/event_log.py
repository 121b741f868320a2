"""A job event log, as the ads that its jobs would have. HTCondor's bindings read the events."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Iterator
from typing import Any

from ...classads import parse_value
from ...htcondor import codes
from ...htcondor.bindings import htcondor
from ...sizing.kinds import ORIGINAL_REQUEST
from ...sizing.trust import MEMORY, cause_of_stop
from .old_syntax import as_ad
from .problems import Problems

Ad = dict[str, Any]

_USAGE = {
    "MemoryUsage": "MemoryUsage",
    "ResidentSetSize": "ResidentSetSize",
    "RequestMemory": "RequestMemory",
    "RequestCpus": "RequestCpus",
    "RequestDisk": "RequestDisk",
    "DiskUsage": "DiskUsage",
    "Memory": "MemoryProvisioned",
    "Disk": "DiskProvisioned",
}
_TRANSFERS = {
    2: "JobCurrentStartTransferInputDate",
    3: "JobCurrentFinishTransferInputDate",
    5: "JobCurrentStartTransferOutputDate",
    6: "JobCurrentFinishTransferOutputDate",
}
_CPU = re.compile(r"(Usr|Sys) (\d+) (\d+):(\d+):(\d+)")
_EVENT_START = re.compile(rb"^\d{3} \(\d+\.\d+\.\d+\) ", re.MULTILINE)


def event_log_as_ads(chunks: Iterator[bytes], name: str, problems: Problems) -> Iterator[bytes]:
    jobs: dict[tuple[int, int], Ad] = {}
    with tempfile.NamedTemporaryFile() as copy:  # the bindings take only a plain file, with bare line ends
        written = read = 0
        rest = b""
        for chunk in chunks:
            *lines, rest = (rest + chunk).split(b"\n")
            copy.writelines(line.rstrip() + b"\n" for line in lines)
        copy.write(rest.rstrip() + b"\n")
        copy.seek(0)
        written = sum(bool(_EVENT_START.match(line)) for line in copy)
        for event in _events(copy.name):
            read += 1
            key = event.cluster, event.proc
            if event.proc >= 0:
                if event["MyType"] == "SubmitEvent" and key in jobs:  # another schedd's job, or a reused number
                    yield as_ad(jobs.pop(key))
                _apply(jobs.setdefault(key, {"ClusterId": key[0], "ProcId": key[1]}), event)
    if read < written:
        problems.add(name, None, f"{written - read} of its {written} events are damaged or cut off, and are left out")
    yield from map(as_ad, jobs.values())


def _events(path: str) -> Iterator[Any]:
    log, failures = htcondor().JobEventLog(path), 0
    while failures < 1000:
        try:
            yield from log.events(stop_after=0)
            return
        except Exception:  # its class differs between versions. The reader goes on at the next event
            failures += 1


def _apply(ad: Ad, event: Any) -> None:
    values, now = dict(event), event.timestamp
    kind = values["MyType"].removesuffix("Event")
    if kind == "Submit":
        ad.update(QDate=now, JobStatus=codes.IDLE, GlobalJobId=f"#{event.cluster}.{event.proc}#{now}")
        notes = str(values.get("LogNotes", "")).strip()
        if notes.startswith("DAG Node: "):
            ad["DAGNodeName"] = notes.removeprefix("DAG Node: ")
        elif isinstance(
            named := parse_value(str(values.get("StructuredNotes", notes)).replace("\n", " ").encode()), dict
        ):
            ad.update({name: named.get(name) for name in ("DAGNodeName", "JobBatchName")})
    elif kind == "Execute":
        _start(ad, values, now)
    elif kind == "FileTransfer" and values.get("Type") in _TRANSFERS:
        ad[_TRANSFERS[values["Type"]]] = now
    elif kind == "AttributeUpdate":
        attribute = str(values.get("Attribute"))
        if attribute.startswith("Chirp") or attribute in ("RequestMemory", ORIGINAL_REQUEST):
            ad[attribute] = parse_value(str(values.get("Value")).encode())
    elif kind in ("JobImageSize", "JobTerminated", "JobEvicted"):
        ad.update({attribute: values[field] for field, attribute in _USAGE.items() if field in values})
        for part, *time in _CPU.findall(values.get("RunRemoteUsage", "")):
            seconds = sum(int(number) * unit for number, unit in zip(time, (86400, 3600, 60, 1)))
            ad["RemoteUserCpu" if part == "Usr" else "RemoteSysCpu"] = seconds
    _change_status(ad, kind, values, now)
    # A log has only the live figures, and this one may have come later.
    if isinstance(ad.get("MemoryUsage"), int) and isinstance(ad.get("ResidentSetSize"), int):
        ad["ResidentSetSize"] = max(ad["ResidentSetSize"], (ad["MemoryUsage"] - 1) * 1024)


def _start(ad: Ad, values: Ad, now: int) -> None:
    for name in [name for name in ad if name.startswith("Chirp") or name in ("MemoryUsage", "ResidentSetSize")]:
        del ad[name]
    ad.setdefault("JobStartDate", now)
    ad.update(JobCurrentStartDate=now, NumJobStarts=ad.get("NumJobStarts", 0) + 1, JobStatus=codes.RUNNING)
    ad["LastRemoteHost"] = values.get("SlotName")
    if "Memory" in (slot := values.get("ExecuteProps") or values):
        ad["MemoryProvisioned"] = slot["Memory"]


def _change_status(ad: Ad, kind: str, values: Ad, now: int) -> None:
    statuses = {"JobTerminated": codes.COMPLETED, "JobAborted": codes.REMOVED, "JobHeld": codes.HELD}
    if not (status := statuses.get(kind, codes.IDLE if kind in ("JobEvicted", "JobReleased") else None)):
        return
    if ad.get("JobStatus") == codes.RUNNING:
        ad["LastRemoteWallClockTime"] = now - ad["JobCurrentStartDate"]
    for name in ("HoldReason", "HoldReasonCode", "HoldReasonSubCode"):
        if name in ad:
            ad[f"Last{name}"] = ad.pop(name)
    ad.update(JobStatus=status, EnteredCurrentStatus=now)
    ad.pop("ChirpUsageRunStart", None)  # by the schedd's clock, which the log does not give
    if kind == "JobTerminated":
        ad.update(CompletionDate=now, ExitBySignal=not values.get("TerminatedNormally"))
        ad.update(ExitCode=values.get("ReturnValue"), ExitSignal=values.get("TerminatedBySignal"))
    elif kind == "JobAborted":
        ad["RemoveReason"] = values.get("Reason")
    elif kind == "JobHeld":
        ad.update({name: values.get(name) for name in ("HoldReason", "HoldReasonCode", "HoldReasonSubCode")})
        ad["NumHolds"] = ad.get("NumHolds", 0) + 1
        cause = cause_of_stop(ad["HoldReasonCode"], ad["HoldReasonSubCode"], str(ad["HoldReason"]))
        if ad["HoldReasonCode"] == codes.OUT_OF_RESOURCES and cause == MEMORY:
            ad["NumHoldsByReason"] = {
                "JobOutOfResources": ad.get("NumHoldsByReason", {}).get("JobOutOfResources", 0) + 1
            }
