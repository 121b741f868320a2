"""What each event of a job's log does to its ad."""

from __future__ import annotations

import re
from typing import Any

from ...classads import parse_value
from ...htcondor import codes
from ..holds import Cause, stop_of
from ..outcome import ON_A_WORKER

Event = dict[str, Any]

_REQUESTS_AND_SLOT = {
    **{name: name for name in ("RequestMemory", "RequestCpus", "RequestDisk", "RequestGPUs")},
    "Memory": "MemoryProvisioned",
    "Disk": "DiskProvisioned",
    "GPUsUsage": "GPUsAverageUsage",
}
_TRANSFERS = {
    2: "JobCurrentStartTransferInputDate",
    3: "JobCurrentFinishTransferInputDate",
    5: "JobCurrentStartTransferOutputDate",
    6: "JobCurrentFinishTransferOutputDate",
}
_HOLD = ("HoldReason", "HoldReasonCode", "HoldReasonSubCode")
_CPU = re.compile(r"(Usr|Sys) (\d+) (\d+):(\d+):(\d+)")


class LoggedJob:
    def __init__(self, cluster: int, process: int, log: str) -> None:
        self.ad: dict[str, Any] = {"ClusterId": cluster, "ProcId": process, "UserLog": log, "JobStatus": codes.IDLE}
        self._suspended_at = 0

    def apply(self, event: Event, now: int) -> None:
        if handler := _HANDLERS.get(event["MyType"]):
            handler(self, event, now)

    def submit(self, event: Event, now: int) -> None:
        self.ad.update(QDate=now, GlobalJobId=f"#{self.ad['ClusterId']}.{self.ad['ProcId']}#{now}")
        notes = str(event.get("LogNotes", "")).strip()
        if notes.startswith("DAG Node: "):
            self.ad["DAGNodeName"] = notes.removeprefix("DAG Node: ")
        named = parse_value(str(event.get("StructuredNotes", notes)).replace("\n", " ").encode(errors="replace"))
        if isinstance(named, dict):
            self.ad.update({name: str(named[name]) for name in ("DAGNodeName", "JobBatchName") if name in named})

    def execute(self, event: Event, now: int) -> None:
        ad = self.ad
        if ad["JobStatus"] == codes.RUNNING:  # it goes on in the same slot, after a checkpoint
            return
        self._forget_last_run()
        self._add("NumShadowStarts", 1)
        self._set_status(codes.RUNNING, now)
        ad.setdefault("JobStartDate", now)
        ad.update(JobCurrentStartDate=now, NumJobStarts=ad.get("NumJobStarts", 0) + 1, CommittedSuspensionTime=0)
        ad["LastRemoteHost"] = event.get("SlotName") or str(event.get("ExecuteHost", "")).strip("<>").split(":")[0]
        slot = event.get("ExecuteProps") or event
        ad.update({f"{name}Provisioned": slot[name] for name in ("Memory", "Disk") if name in slot})

    def transfer(self, event: Event, now: int) -> None:
        if event.get("Type") in _TRANSFERS:
            self.ad[_TRANSFERS[event["Type"]]] = now

    def update_attribute(self, event: Event, _now: int) -> None:
        name = str(event.get("Attribute"))
        # ChirpUsageRunStart is by the schedd's clock, which the log does not give.
        if name.startswith(("Chirp", "Request", "AutoSize")) and name != "ChirpUsageRunStart":
            self.ad[name] = parse_value(str(event.get("Value")).encode(errors="replace"))

    def note_usage(self, event: Event, _now: int) -> None:
        """The largest of all runs counts, as the shadow logs a sample only if it has changed."""
        self.ad.update({name: event[field] for field, name in _REQUESTS_AND_SLOT.items() if field in event})
        self._keep_largest("ResidentSetSize", event.get("ResidentSetSize"))
        self._keep_largest("DiskUsage", event.get("DiskUsage"))
        if isinstance(memory_mb := event.get("MemoryUsage"), (int, float)):
            self._keep_largest("MemoryUsage", memory_mb)
            if (memory_mb - 1) * 1024 >= self.ad.get("ResidentSetSize", 0):  # it is from a later look
                self._keep_largest("ResidentSetSize", memory_mb * 1024)
        for part, *time in _CPU.findall(event.get("RunRemoteUsage", "")):
            seconds = sum(int(number) * unit for number, unit in zip(time, (86400, 3600, 60, 1)))
            self.ad["RemoteUserCpu" if part == "Usr" else "RemoteSysCpu"] = seconds

    def suspend(self, _event: Event, now: int) -> None:
        self._suspended_at = now

    def resume(self, _event: Event, now: int) -> None:
        if self._suspended_at:
            self._add("CumulativeSuspensionTime", now - self._suspended_at)
            self._add("CommittedSuspensionTime", now - self._suspended_at)
        self._suspended_at = 0

    def evict(self, event: Event, now: int) -> None:
        self.note_usage(event, now)
        self._set_status(codes.IDLE, now)
        if event.get("Checkpointed"):
            self._add("CommittedTime", self.ad.get("LastRemoteWallClockTime", 0))
        self.ad.update(VacateReason=event.get("Reason") or event.get("Message"))
        self.ad.update(VacateReasonCode=event.get("ReasonCode"), VacateReasonSubCode=event.get("ReasonSubCode"))

    def lose_shadow(self, event: Event, now: int) -> None:
        if self.ad["JobStatus"] == codes.IDLE:  # this try never got as far as the program
            self._add("NumShadowStarts", 1)
        self.evict({**event, "ReasonCode": codes.SHADOW_EXCEPTION}, now)
        self.ad["LastShadowException"] = event.get("Message")

    def lose_contact(self, event: Event, now: int) -> None:
        self.evict({**event, "ReasonCode": codes.RECONNECT_FAILED}, now)
        self._count_eviction("ReconnectFailed")

    def terminate(self, event: Event, now: int) -> None:
        self.note_usage(event, now)
        self._set_status(codes.COMPLETED, now)
        self._add("CommittedTime", self.ad.get("LastRemoteWallClockTime", 0))
        self.ad.update(CompletionDate=now, ExitBySignal=not event.get("TerminatedNormally"))
        self.ad.update(ExitCode=event.get("ReturnValue"), ExitSignal=event.get("TerminatedBySignal"))

    def abort(self, event: Event, now: int) -> None:
        self._set_status(codes.REMOVED, now)
        self.ad["RemoveReason"] = event.get("Reason")

    def hold(self, event: Event, now: int) -> None:
        self._set_status(codes.HELD, now)
        self.ad.update({name: event.get(name) for name in _HOLD})
        self._add("NumHolds", 1)
        if not event.get("HoldReasonCode") and self.ad.get("VacateReasonCode") == codes.SHADOW_EXCEPTION:
            self.ad["HoldReason"] = self.ad["VacateReason"]  # the hold's own is only "Reason unspecified"

    def release(self, _event: Event, now: int) -> None:
        self._set_status(codes.IDLE, now)

    def _set_status(self, status: int, now: int) -> None:
        ad = self.ad
        if ad["JobStatus"] in ON_A_WORKER:
            self.resume({}, now)
            ad["LastRemoteWallClockTime"] = max(now - ad["JobCurrentStartDate"], 0)
            self._add("RemoteWallClockTime", ad["LastRemoteWallClockTime"])
        ad.update({f"Last{name}": ad.pop(name) for name in _HOLD if name in ad})
        ad.update(LastJobStatus=ad["JobStatus"], JobStatus=status, EnteredCurrentStatus=now)

    def _forget_last_run(self) -> None:
        """Of the run before a new one, only its peak and the count of stops for memory stay."""
        ad = self.ad
        hold = stop_of(ad.get("LastHoldReasonCode") or 0, ad.get("LastHoldReasonSubCode"), ad.get("LastHoldReason"))
        eviction = stop_of(ad.get("VacateReasonCode") or 0, ad.get("VacateReasonSubCode"), ad.get("VacateReason"))
        if Cause.MEMORY in (hold.cause, eviction.cause):
            self._count_eviction("JobOutOfResources")
        self._keep_largest("ResidentSetSize", ad.get("ChirpPeakRssKb"))
        for name in [name for name in ad if name.startswith(("Chirp", "LastHold", "Vacate", "Exit", "Completion"))]:
            del ad[name]

    def _count_eviction(self, reason: str) -> None:
        counts = self.ad.setdefault("NumVacatesByReason", {})
        counts[reason] = counts.get(reason, 0) + 1

    def _keep_largest(self, name: str, value: object) -> None:
        if isinstance(value, (int, float)):
            self.ad[name] = max(self.ad.get(name, 0), value)

    def _add(self, name: str, amount: int) -> None:
        self.ad[name] = self.ad.get(name, 0) + amount


_HANDLERS = {
    "SubmitEvent": LoggedJob.submit,
    "ExecuteEvent": LoggedJob.execute,
    "FileTransferEvent": LoggedJob.transfer,
    "AttributeUpdateEvent": LoggedJob.update_attribute,
    "JobImageSizeEvent": LoggedJob.note_usage,
    "JobSuspendedEvent": LoggedJob.suspend,
    "JobUnsuspendedEvent": LoggedJob.resume,
    "JobEvictedEvent": LoggedJob.evict,
    "ShadowExceptionEvent": LoggedJob.lose_shadow,
    "JobReconnectFailedEvent": LoggedJob.lose_contact,
    "JobTerminatedEvent": LoggedJob.terminate,
    "JobAbortedEvent": LoggedJob.abort,
    "JobHeldEvent": LoggedJob.hold,
    "JobReleaseEvent": LoggedJob.release,
}
