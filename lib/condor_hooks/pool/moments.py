"""A job's ad as it would be at each moment of its life, for the policies to be asked about."""

from __future__ import annotations

import math
import time

from ..htcondor import codes
from .ads import AdText, whole_number
from .policies import rounded_by_schedd

_HOLD = ("holdreason", "holdreasoncode", "holdreasonsubcode")
_OUT_OF_MEMORY = "Job has gone over cgroup memory limit. Memory usage exceeded request_memory"
# The ways in which a job is held for memory, and the names under which the schedd counts them.
MEMORY_HOLDS = {
    (codes.OUT_OF_RESOURCES, codes.MEMORY_SUBCODE): "JobOutOfResources",
    (codes.OUT_OF_RESOURCES, 0): "JobOutOfResources",
    (codes.STARTD_POLICY, codes.MEMORY_SUBCODE): "StartdHeldJob",
    (codes.SYSTEM_POLICY, 0): "SystemPolicy",
    (codes.JOB_POLICY, 0): "JobPolicy",
}


def changed(ad: AdText, **values: object) -> dict[str, str]:
    return {**ad, **{name.lower(): str(value) for name, value in values.items()}}


def at(ad: AdText, now: int | None = None) -> dict[str, str]:
    """Autosize's own waits and pauses are left aside."""
    now = int(time.time()) if now is None else now
    ad = {"enteredcurrentstatus": str(now), **ad}
    return changed(ad, CurrentTime=now, ServerTime=now, AutoSizePauses="false", AutoSizeWaitsUntil=0)


def later(ad: AdText, seconds: float) -> dict[str, str]:
    return at(ad, int(ad["currenttime"]) + math.ceil(seconds))


def started(ad: AdText) -> dict[str, str]:
    """The schedd keeps the last run's usage until the new run's arrives."""
    now, starts = ad["currenttime"], whole_number("NumJobStarts", ad) + 1
    return changed(
        _with_status(ad, codes.RUNNING),
        JobLastStartDate=ad.get("jobcurrentstartdate", "undefined"),
        **dict.fromkeys(("JobCurrentStartDate", "JobCurrentStartExecutingDate", "ShadowBday"), now),
        **dict.fromkeys(("NumJobStarts", "NumShadowStarts", "JobRunCount", "NumJobMatches"), starts),
        JobStartDate=ad.get("jobstartdate", now),
        MemoryProvisioned=whole_number("RequestMemory", ad),
        DiskProvisioned=whole_number("RequestDisk", ad),
        ChirpOomKills=0,
    )


def using(ad: AdText, memory_mb: float = 0, disk_kb: float = 0) -> dict[str, str]:
    usage: dict[str, object] = {}
    if memory_mb:
        kb = math.ceil(memory_mb * 1024)
        usage.update(ResidentSetSize=_rounded(kb), ImageSize=_rounded(kb))
        usage.update(ResidentSetSize_RAW=kb, ImageSize_RAW=kb, ChirpPeakRssKb=kb, ChirpRssKb=kb)
        usage.update(MemoryUsage=math.ceil(_rounded(kb) / 1024))
    if disk_kb:
        usage.update(DiskUsage=_rounded(math.ceil(disk_kb)), DiskUsage_RAW=math.ceil(disk_kb))
    return changed(ad, **usage)


def _rounded(kb: int) -> int:
    return rounded_by_schedd(kb, "25%")  # the default of SCHEDD_ROUND_ATTR for these


def exited(ad: AdText) -> dict[str, str]:
    completions = whole_number("NumJobCompletions", ad) + 1
    return changed(_run_ended(ad), ExitCode=0, ExitBySignal="false", NumJobCompletions=completions)


def held(ad: AdText, code: int, subcode: int) -> dict[str, str]:
    holds = whole_number("NumHolds", ad) + 1
    return changed(
        _with_status(_run_ended(ad), codes.HELD),
        HoldReason=f'"{_OUT_OF_MEMORY}"',
        HoldReasonCode=code,
        HoldReasonSubCode=subcode,
        NumHolds=holds,
        NumHoldsByReason=f"[ {MEMORY_HOLDS[code, subcode]} = {holds} ]",
    )


def evicted(ad: AdText) -> dict[str, str]:
    return _with_status(_run_ended(ad), codes.IDLE)


def released(ad: AdText) -> dict[str, str]:
    kept = {name: text for name, text in ad.items() if name not in _HOLD}
    kept.update({f"last{name}": ad[name] for name in _HOLD if name in ad})
    return _with_status(kept, codes.IDLE)


def before_its_stop(ad: AdText) -> dict[str, str]:
    """A job that is held or was removed, as the policy saw it that did so."""
    before = at(ad, whole_number("EnteredCurrentStatus", ad))
    status = whole_number("LastJobStatus", ad) or (codes.RUNNING if "jobcurrentstartdate" in ad else codes.IDLE)
    # When it entered its earlier status is known only for a run.
    before = changed(before, JobStatus=status, EnteredCurrentStatus="undefined")
    if status == codes.RUNNING:
        earlier_runs = whole_number("RemoteWallClockTime", ad) - whole_number("LastRemoteWallClockTime", ad)
        start = ad.get("jobcurrentstartdate", "undefined")
        before = changed(before, EnteredCurrentStatus=start, RemoteWallClockTime=earlier_runs)
    if ad["jobstatus"] != str(codes.HELD):
        return before
    before = changed(before, NumHolds=max(whole_number("NumHolds", ad) - 1, 0))
    return {name: text for name, text in before.items() if name not in _HOLD}


def _with_status(ad: AdText, status: int) -> dict[str, str]:
    return changed(ad, LastJobStatus=ad["jobstatus"], JobStatus=status, EnteredCurrentStatus=ad["currenttime"])


def _run_ended(ad: AdText) -> dict[str, str]:
    seconds = int(ad["currenttime"]) - whole_number("JobCurrentStartDate", ad)
    in_all = whole_number("RemoteWallClockTime", ad) + seconds
    return changed(ad, LastRemoteWallClockTime=seconds, RemoteWallClockTime=in_all, CumulativeSlotTime=in_all)
