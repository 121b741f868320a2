"""Cores. `used` is how many the run kept busy, on average."""

from __future__ import annotations

from ..jobs.ad import Ad, Attributes
from ..jobs.outcome import has_final_figures
from .usage import Quality, Usage

ATTRIBUTES = Attributes(
    numbers=("RequestCpus", "RemoteUserCpu", "RemoteSysCpu", "ChirpCpuSeconds", "ChirpCpuSecondsIsLowerBound")
)


def usage_of(ad: Ad, seconds_awake: float | None) -> Usage:
    cores = ad["RequestCpus"]
    if not cores or cores < 0:
        cores = 1.0
    measured = ad["ChirpCpuSeconds"] if has_final_figures(ad) else None
    if not seconds_awake or (measured is None and ad["RemoteUserCpu"] is None):
        return Usage(cores, cores, None, Quality.AT_LEAST)
    # Each of the two can miss a process that the other saw.
    sampled = (ad["RemoteUserCpu"] or 0) + (ad["RemoteSysCpu"] or 0)
    busy = max(measured or 0, sampled) / seconds_awake
    if measured is None:
        return Usage(cores, cores, busy, Quality.SAMPLED)
    return Usage(cores, cores, busy, Quality.FLAGGED if ad["ChirpCpuSecondsIsLowerBound"] else Quality.EXACT)
