"""Each job's figures, from its ad. NaN is what is not known. docs/report.md defines them."""

from __future__ import annotations

import numpy as np

from .scan.ads import Ads
from .scan.digits import Numbers

Figures = dict[str, Numbers]

_COMPLETED = 4
_OUT_OF_RESOURCES = 34
_OUT_OF_DISK = (103, 104)  # its subcodes
PHASES = ("queue", "input", "run", "output")


def _first_known(ads: Ads, *names: str) -> Numbers:
    """Later attributes are read only for the jobs that lack the earlier ones."""
    numbers = ads.numbers(names[0])
    for name in names[1:]:
        if (missing := np.isnan(numbers)).any():
            numbers[missing] = ads.numbers(name, missing)[missing]
    return numbers


def _positive(numbers: Numbers) -> Numbers:
    return np.where(numbers > 0, numbers, np.nan)


def _span(start: Numbers, end: Numbers) -> Numbers:
    return np.where((start > 0) & (end >= start), end - start, np.nan)


def _memory_holds(ads: Ads) -> Numbers:
    """HTCondor counts holds for memory and for disk together, and keeps the subcode of the last only."""
    code = _first_known(ads, "HoldReasonCode", "LastHoldReasonCode")
    was_last = code == _OUT_OF_RESOURCES
    holds: Numbers = np.fmax(ads.numbers("NumHoldsByReason", inner="JobOutOfResources"), was_last)
    if was_last.any():
        holds -= was_last & np.isin(_first_known(ads, "HoldReasonSubCode", "LastHoldReasonSubCode"), _OUT_OF_DISK)
    return holds


def job_figures(ads: Ads) -> Figures:
    run_start = ads.numbers("JobCurrentStartDate")
    metered_run = ads.numbers("ChirpUsageRunStart")
    is_this_run = (metered_run == run_start) | np.isnan(metered_run)
    measured = _positive(ads.numbers("ChirpPeakRssKb", is_this_run))
    is_measured = ~np.isnan(measured)
    is_final = ads.numbers("ChirpUsageIsFinal", is_this_run) != 0
    is_bound = is_measured & (~is_final | (ads.numbers("ChirpPeakRssIsLowerBound", is_measured) == 1))

    sample = _first_known(ads, "ResidentSetSize_RAW", "ResidentSetSize")
    lacks_both = np.isnan(sample) & ~is_measured
    sample = np.where(lacks_both, ads.numbers("MemoryUsage", lacks_both) * 1024, sample)
    peak = np.where(is_measured, measured, _positive(sample))

    started = _first_known(ads, "JobCurrentStartExecutingDate", "JobCurrentStartDate")
    output_start = ads.numbers("JobCurrentStartTransferOutputDate")
    output_start[output_start < started] = np.nan  # an earlier run's
    run = _span(started, np.where(np.isnan(output_start), ads.numbers("CompletionDate"), output_start))
    input_start = ads.numbers("JobCurrentStartTransferInputDate")

    cpu = ads.numbers("ChirpCpuSeconds", is_this_run & is_final)
    if (missing := np.isnan(cpu)).any():
        cpu[missing] = (ads.numbers("RemoteUserCpu", missing) + np.nan_to_num(ads.numbers("RemoteSysCpu", missing)))[
            missing
        ]
    cores = ads.numbers("RequestCpus")
    core_seconds = np.where(np.isnan(cpu), np.nan, _positive(run) * np.where(cores > 0, cores, 1))

    request = _positive(_first_known(ads, "RequestMemory", "MemoryProvisioned"))
    has_succeeded = (
        (ads.numbers("JobStatus") == _COMPLETED)
        & (ads.numbers("ExitBySignal") != 1)
        & ~(np.abs(ads.numbers("ExitCode")) > 0)
    )
    memory_holds = _memory_holds(ads)
    return {
        "jobs": np.ones(ads.count),
        "failures": (~has_succeeded).astype(float),
        "reruns": np.maximum(ads.numbers("NumJobStarts") - 1, 0),
        "memory_holds": memory_holds,
        "starved": ((memory_holds > 0) & ~has_succeeded).astype(float),  # so its need is not known
        "ran": ((run_start > 0) | ~np.isnan(peak)).astype(float),
        "measured": is_measured.astype(float),
        "lower_bounds": is_bound.astype(float),
        "may_include_files": (ads.numbers("ChirpPeakRssMayIncludeFiles", is_measured) == 1).astype(float),
        "sampled": (~is_measured & (sample > 0)).astype(float),
        "peak_kb": peak,
        "sample_share": sample / measured,
        "request_mb": request,
        "wasted_memory_gib_hours": np.maximum(request - peak / 1024, 0) / 1024 * run / 3600,
        "core_seconds": core_seconds,
        "cpu_seconds": np.where(np.isnan(core_seconds), np.nan, cpu),
        "wasted_core_hours": np.maximum(core_seconds - cpu, 0) / 3600,
        "queue": _span(ads.numbers("QDate"), _first_known(ads, "JobStartDate", "JobCurrentStartDate")),
        "input": _span(input_start, ads.numbers("JobCurrentFinishTransferInputDate")),
        "run": run,
        "output": _span(output_start, ads.numbers("JobCurrentFinishTransferOutputDate")),
    }
