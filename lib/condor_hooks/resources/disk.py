"""Disk in the scratch folder, in KiB."""

from __future__ import annotations

from ..jobs.ad import Ad, Attributes
from ..jobs.holds import Cause
from ..jobs.outcome import Outcome, State, has_final_figures, has_run, is_metered
from .usage import SAMPLED_AFTER_SECONDS, Quality, Sized, Usage, request_of_run

# Even the meter only scans the folder now and then, so disk gets more room than memory.
DISK = Sized("disk", "RequestDisk", 1, Cause.DISK, step=16 * 1024, margin=0.25)
ATTRIBUTES = Attributes(
    numbers=(
        *("SubmittedRequestDisk", "RequestDisk", "DiskProvisioned", "DiskUsage_RAW", "DiskUsage"),
        *("ChirpPeakDiskKb", "ChirpPeakDiskIsLowerBound"),
    )
)


def usage_of(ad: Ad, outcome: Outcome, seconds: float | None) -> Usage:
    submitted = ad["SubmittedRequestDisk"]
    requested = request_of_run(ad["RequestDisk"], submitted, ad["DiskProvisioned"])
    measured = ad["ChirpPeakDiskKb"] if is_metered(ad) else None
    # Until a job has run, DiskUsage is only the size of its input.
    sample = (ad["DiskUsage_RAW"] or ad["DiskUsage"]) if has_run(ad) else None
    used = max(measured or 0, sample or 0) or None
    is_exact = measured and has_final_figures(ad) and not ad["ChirpPeakDiskIsLowerBound"]

    if outcome.was_stopped_for(Cause.DISK):
        # HTCondor gives a slot more disk than was asked for, and enforces that.
        limit = max(ad["DiskProvisioned"] or 0, requested or 0) or None
        return Usage(submitted, requested, used, Quality.STOPPED, limit)
    if outcome.state is State.SUCCEEDED and outcome.was_ever_stopped_for(Cause.DISK) and not is_exact and requested:
        return Usage(submitted, requested, used, Quality.FITTED)
    if not used or outcome.state is not State.SUCCEEDED:
        return Usage(submitted, requested, used, Quality.AT_LEAST)
    if is_exact:
        return Usage(submitted, requested, used, Quality.EXACT)
    is_long = (seconds or 0) >= SAMPLED_AFTER_SECONDS
    return Usage(submitted, requested, used, Quality.SAMPLED if is_long else Quality.AT_LEAST)
