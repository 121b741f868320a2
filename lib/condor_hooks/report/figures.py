"""Each job's figures, from its ad. NaN is what is not known. fields.py says what is made of them."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..htcondor import codes
from ..sizing.columns import Numbers, first_known, positive
from ..sizing.kinds import ORIGINAL_REQUEST
from ..sizing.runs import Runs
from .scan.ads import Ads

Figures = dict[str, NDArray[Any]]
_IDLE_GPU = 0.01


def _span(start: Numbers, end: Numbers) -> Numbers:
    return np.where((start > 0) & (end >= start), end - start, np.nan)


def job_figures(ads: Ads) -> Figures:
    runs = Runs(ads)
    times = _times(ads, runs)
    is_measured = ~np.isnan(runs.measured_kb)
    metered_cpu = ads.numbers("ChirpCpuSeconds", runs.is_final)
    cpu = np.fmax(metered_cpu, ads.numbers("RemoteUserCpu") + np.nan_to_num(ads.numbers("RemoteSysCpu")))
    cores = ads.numbers("RequestCpus")
    core_seconds = np.where(np.isnan(cpu), np.nan, positive(times["run"]) * np.where(cores > 0, cores, 1))
    figures = {
        **times,
        **_disk_and_gpu(ads, runs),
        "cluster": ads.numbers("ClusterId"),
        "process": ads.numbers("ProcId"),
        # Of two ads of one job, the one from its later run counts, and then the one that knows more of its end.
        "rank": np.nan_to_num(runs.start) * 4
        + 2 * (runs.status > codes.RUNNING)
        + (runs.has_ended | runs.starved | (runs.is_final & ~np.isnan(runs.measured_kb))),
        "failed": runs.failed,
        "is_unfinished": ~runs.failed & ~runs.succeeded,
        "is_held": runs.status == codes.HELD,
        "is_held_for_memory": runs.is_held_for_memory,
        "reruns": positive(ads.numbers("NumJobStarts") - 1),
        "memory_stops": positive(runs.memory_stops),
        "starved_at_mb": np.where(runs.starved, runs.limit_mb, np.nan),
        "ran": runs.ran,
        "is_measured": is_measured,
        "is_sampled": ~is_measured & ~np.isnan(runs.peak_kb),
        "is_exact": runs.is_exact,
        "is_rough": runs.is_rough,
        "may_include_files": ads.numbers("ChirpPeakRssMayIncludeFiles", is_measured) == 1,
        "peak_kb": runs.peak_kb,
        "need_kb": runs.need_kb,
        "sample_share": runs.sample_kb / runs.measured_kb,
        "request_mb": runs.request_mb,
        "original_mb": ads.numbers(ORIGINAL_REQUEST),
        "core_seconds": core_seconds,
        "cpu_seconds": np.where(np.isnan(core_seconds), np.nan, cpu),
    }
    return {name: _compact(name, values) for name, values in figures.items()}


def _compact(name: str, values: NDArray[Any]) -> NDArray[Any]:
    """Every job's figures are kept to the end, so they take as little room as their precision allows."""
    if values.dtype == bool or name in ("rank", "cluster"):
        return values
    small = values.astype(np.float32)
    return values if name.endswith("_kb") and (values > 1 << 24).any() else small


def _times(ads: Ads, runs: Runs) -> Figures:
    started = first_known(ads, "JobCurrentStartExecutingDate", "JobCurrentStartDate")
    started[started < runs.start] = np.nan  # an earlier run's: this one never got past its input
    output_start = ads.numbers("JobCurrentStartTransferOutputDate")
    output_start[~(output_start >= started)] = np.nan
    ended = output_start.copy()
    if (missing := np.isnan(ended)).any():
        ended[missing] = positive(first_known(ads, "CompletionDate", "EpochWriteDate", where=missing))[missing]
    if (missing := np.isnan(ended) & (runs.status != codes.RUNNING)).any():  # a removed job has no CompletionDate
        ended[missing] = (runs.start + ads.numbers("LastRemoteWallClockTime", missing))[missing]
    input_start = ads.numbers("JobCurrentStartTransferInputDate")
    return {
        "queue": _span(ads.numbers("QDate"), first_known(ads, "JobStartDate", "JobCurrentStartDate")),
        "input": _span(input_start, ads.numbers("JobCurrentFinishTransferInputDate")),
        "run": _span(started, ended),
        "output": _span(output_start, ads.numbers("JobCurrentFinishTransferOutputDate")),
    }


def _disk_and_gpu(ads: Ads, runs: Runs) -> Figures:
    disk = positive(ads.numbers("ChirpPeakDiskKb", runs.is_metered))
    is_stopped = runs.stopped_for_disk & ~runs.succeeded
    has_disk = ~np.isnan(disk) | is_stopped
    # The default request is an expression that follows the usage, and so nothing that a user chose.
    request = ads.numbers("RequestDisk", has_disk & ~ads.is_expression("RequestDisk")) if has_disk.any() else disk
    gpu_usage = ads.numbers("ChirpGpuUsage", runs.is_final)
    gpu_memory = ads.numbers("ChirpPeakGpuMemoryKb", runs.is_final)
    return {
        "disk_kb": np.fmax(disk, first_known(ads, "DiskUsage_RAW", "DiskUsage", where=is_stopped)),
        "disk_is_whole": ~np.isnan(disk)
        & runs.succeeded
        & runs.is_final
        & (ads.numbers("ChirpPeakDiskIsLowerBound") != 1),
        "disk_request_kb": request,
        "disk_stopped_at_kb": np.fmax(
            ads.numbers("DiskProvisioned", is_stopped), np.where(is_stopped, request, np.nan)
        ),
        "was_held_for_disk": runs.stopped_for_disk,
        "gpu_memory_kb": gpu_memory,
        "left_gpu_idle": runs.succeeded & ((gpu_memory == 0) | (gpu_usage < _IDLE_GPU)),
    }
