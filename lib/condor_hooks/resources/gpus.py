"""GPUs. `used` is how many the run kept busy, on average."""

from __future__ import annotations

from ..jobs.ad import Ad, Attributes
from ..jobs.outcome import Outcome, State, has_final_figures
from .usage import SAMPLED_AFTER_SECONDS, Quality, Usage

ATTRIBUTES = Attributes(numbers=("RequestGPUs", "ChirpGpuUsage", "ChirpPeakGpuMemoryKb", "GPUsAverageUsage"))
IDLE_BELOW = 0.01
_NO_GPU = Usage(None, None, None, Quality.AT_LEAST)


def usage_of(ad: Ad, outcome: Outcome, seconds: float | None) -> Usage:
    count = ad["RequestGPUs"]
    if count == 0 or (ad["ChirpGpuUsage"] is ad["ChirpPeakGpuMemoryKb"] is ad["GPUsAverageUsage"] is count is None):
        return _NO_GPU
    has_succeeded = outcome.state is State.SUCCEEDED
    # Under MIG the meter cannot tell how busy a GPU was, but a job that held none of its memory did not use it.
    measured = 0.0 if ad["ChirpPeakGpuMemoryKb"] == 0 else ad["ChirpGpuUsage"]
    if measured is not None and has_final_figures(ad):
        return Usage(count, count, measured, Quality.EXACT if has_succeeded else Quality.AT_LEAST)
    is_sampled = has_succeeded and (seconds or 0) >= SAMPLED_AFTER_SECONDS
    return Usage(count, count, ad["GPUsAverageUsage"], Quality.SAMPLED if is_sampled else Quality.AT_LEAST)


def memory_kb(ad: Ad) -> float | None:
    """Only the meter's. HTCondor's own figure is the whole device's, with other jobs' memory in it."""
    return ad["ChirpPeakGpuMemoryKb"] if ad["ChirpPeakGpuMemoryKb"] is not None and has_final_figures(ad) else None


def was_idle(usage: Usage) -> bool:
    return usage.used is not None and usage.used < IDLE_BELOW and usage.quality is not Quality.AT_LEAST
