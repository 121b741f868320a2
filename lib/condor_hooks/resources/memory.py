"""Memory, in MB."""

from __future__ import annotations

from dataclasses import dataclass

from ..htcondor import codes
from ..jobs.ad import Ad, Attributes
from ..jobs.bet import bet_of_last_run
from ..jobs.holds import Cause, Stop, memory_limit_in
from ..jobs.outcome import Outcome, State, is_metered
from .usage import NEAR_LIMIT, SAMPLED_AFTER_SECONDS, Quality, Sized, Usage, request_of_run

# HTCondor rounds requests up to 128 MB, and the meter's 8 MB count against the job.
MEMORY = Sized("memory", "RequestMemory", 1024, Cause.MEMORY, step=128, margin=0.1, overhead=8)
ATTRIBUTES = Attributes(
    numbers=(
        *("SubmittedRequestMemory", "RequestMemory", "MemoryProvisioned", "AutoSizeOriginalMemory", "AutoSizeMemory"),
        *("ResidentSetSize_RAW", "ResidentSetSize", "MemoryUsage"),
        *("ChirpPeakRssKb", "ChirpPeakRssIsLowerBound", "ChirpPeakRssMayIncludeFiles", "ChirpPeakSwapKb"),
        *("JobUniverse", "NumShadowStarts", "SuccessCheckpointExitCode", "SuccessCheckpointExitSignal"),
    ),
    times=("AutoSizeRescuedHold",),
    texts=("AutoSizeTried",),
)
_SWAP_THAT_COUNTS_KB = 5 * 1024
_AT_LIMIT = 0.03
_FLAGGED_AFTER_SECONDS = 3  # the meter has then had a few looks
_BEYOND_BELIEF_MB = 32 * 1024


@dataclass
class Peak:
    """The figures behind `Usage.used`, in KiB."""

    kb: float | None  # the meter's, or else HTCondor's
    measured_kb: float | None
    sample_kb: float | None
    doubted_kb: float | None = None  # what the job chirped, if that cannot be right


def usage_of(ad: Ad, outcome: Outcome, seconds: float | None) -> tuple[Usage, Peak]:
    submitted = ad["SubmittedRequestMemory"]
    requested = bet_of_last_run(ad) or request_of_run(ad["RequestMemory"], submitted, ad["MemoryProvisioned"])
    has_own_figures = is_metered(ad)
    peak, is_trusted = _peak(ad, has_own_figures, requested)
    swap_kb = ad["ChirpPeakSwapKb"] if has_own_figures else None
    used = peak.kb and (peak.kb + (swap_kb or 0)) / 1024

    if outcome.last_stop and outcome.last_stop.cause is Cause.MEMORY:
        limit = _limit(ad, outcome.last_stop, requested)
        if limit and (peak.kb or 0) < NEAR_LIMIT * min(limit, requested or limit) * 1024:
            # Its last chirps were lost, so the figure is from long before.
            peak, used = Peak(None, None, None), None
        return Usage(submitted, requested or limit, used, Quality.STOPPED, limit), peak

    if outcome.state is State.SUCCEEDED and outcome.memory_stops and not peak.measured_kb and requested:
        quality = Quality.FITTED
    elif not used or outcome.state is not State.SUCCEEDED or _is_a_part(ad) or _was_held_back(ad, used, swap_kb):
        quality = Quality.AT_LEAST
    elif is_trusted:
        quality = Quality.EXACT
    elif peak.measured_kb and (seconds or 0) >= _FLAGGED_AFTER_SECONDS and ad["ChirpUsageIsFinal"] != 0:
        quality = Quality.FLAGGED
    elif (seconds or 0) >= SAMPLED_AFTER_SECONDS and not peak.doubted_kb:
        quality = Quality.SAMPLED
    else:
        quality = Quality.AT_LEAST
    return Usage(submitted, requested, used, quality), peak


def saved_mb(ad: Ad, usage: Usage) -> float | None:
    """By how much autosize made the last run's slot smaller. It is negative after a raise, and 0 in a static slot."""
    if not usage.submitted or not usage.requested or not (ad["AutoSizeMemory"] or ad["AutoSizeOriginalMemory"]):
        return None
    if usage.requested >= usage.submitted:
        return usage.submitted - usage.requested
    slot: float = ad["MemoryProvisioned"] or usage.requested
    return max(usage.submitted - slot, 0)


def _peak(ad: Ad, has_own_figures: bool, requested: float | None) -> tuple[Peak, bool]:
    """The peak, and whether the meter vouches for it."""
    measured = ad["ChirpPeakRssKb"] if has_own_figures else None
    sample = ad["ResidentSetSize_RAW"]
    if sample is None:
        sample = ad["ResidentSetSize"]
    doubted = None
    if not measured or measured < 0:
        measured = None
    elif measured > _BEYOND_BELIEF_MB * 1024 and _is_beyond_belief(ad, measured, sample, requested):
        measured, doubted = None, measured
    elif ad["ChirpUsageIsFinal"] != 0 and not ad["ChirpPeakRssIsLowerBound"]:
        # HTCondor's sample may hold page cache, so it counts only against a figure that may be too low.
        return Peak(measured, measured, sample), True
    if sample is None and ad["MemoryUsage"]:
        sample = ad["MemoryUsage"] * 1024
    return Peak(max(measured or 0, sample or 0) or None, measured, sample, doubted), False


def _is_beyond_belief(ad: Ad, measured_kb: float, sample_kb: float | None, requested: float | None) -> bool:
    """A job chirps what it likes. Where nothing enforces the slot, it may also really use far more than that."""
    slot_mb = max(ad["MemoryProvisioned"] or 0, requested or 0)
    credible_mb = max(2 * slot_mb, slot_mb + _BEYOND_BELIEF_MB, 2 * (sample_kb or 0) / 1024)
    return slot_mb > 0 and measured_kb / 1024 > credible_mb


def _limit(ad: Ad, stop: Stop, requested: float | None) -> float | None:
    if named := memory_limit_in(stop.reason):
        return named
    slot: float | None = ad["MemoryProvisioned"]
    is_by_cgroup = stop.code == codes.OUT_OF_RESOURCES or bool(ad["ChirpOomKills"])
    if slot and is_by_cgroup:
        return slot
    # A policy mostly looks at the request, and autosize may have raised that since.
    was_raised = (ad["AutoSizeRescuedHold"] or 0) >= (ad["JobCurrentStartDate"] or 1)
    last_try = (ad["AutoSizeTried"] or "").rpartition(" ")[2]
    if was_raised and last_try.isdecimal():
        requested = float(last_try)
    return min(requested, slot) if requested and slot else requested


def _is_a_part(ad: Ad) -> bool:
    """Only node 0 of a parallel job reports, and a job that resumed from a checkpoint knows only its last part."""
    if ad["JobUniverse"] == codes.PARALLEL:
        return True
    has_checkpoints = ad["SuccessCheckpointExitCode"] is not None or ad["SuccessCheckpointExitSignal"] is not None
    return has_checkpoints and (ad["NumShadowStarts"] or 0) > 1


def _was_held_back(ad: Ad, used: float, swap_kb: float | None) -> bool:
    """Before 24.7 HTCondor lets a job swap, and its peak then stops at the limit."""
    if swap_kb is not None:
        return swap_kb > _SWAP_THAT_COUNTS_KB
    slot = ad["MemoryProvisioned"]
    return bool(slot and abs(used / slot - 1) < _AT_LIMIT)
