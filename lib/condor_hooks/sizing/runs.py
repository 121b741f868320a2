"""How each job's last run ended, and what that says of the memory that the job needs."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ..htcondor import codes
from . import trust
from .columns import Columns, Flags, Numbers, first_known, positive

RUN_ATTRIBUTES = (  # all that is read here, for those who ask the schedd for no more
    *("JobStatus", "JobUniverse", "JobCurrentStartDate", "CompletionDate", "NumJobCompletions", "NumJobStarts"),
    *("ExitCode", "ExitBySignal", "JobSuccessExitCode", "SuccessCheckpointExitCode", "SuccessCheckpointExitSignal"),
    *("RequestMemory", "MemoryProvisioned", "MemoryUsage", "ResidentSetSize", "ResidentSetSize_RAW", "NumShadowStarts"),
    *("ChirpUsageRunStart", "ChirpUsageIsFinal", "ChirpPeakRssKb", "ChirpPeakRssIsLowerBound", "ChirpPeakSwapKb"),
    *("HoldReason", "HoldReasonCode", "HoldReasonSubCode", "LastHoldReason", "LastHoldReasonCode", "ChirpOomKills"),
    *("LastHoldReasonSubCode", "NumHolds", "NumHoldsByReason", "NumVacatesByReason", "VacateReasonSubCode"),
    *("RemoveReason", "EpochWriteDate", "ChirpRunEnd", "VacateReason", "VacateReasonCode"),
)
_SWAP_THAT_COUNTS_KB = 5 * 1024
_AT_LIMIT = 0.97


class Runs:
    """Each attribute is a column. A peak is exact, rough or a lower bound:

    - exact: the job succeeded, and the meter saw all of it.
    - rough: it succeeded, but its figure is HTCondor's sample or is flagged, so a spike may be missing.
    - otherwise the run was cut short, or is not over, or swapped, or is only a part of the job.
    """

    def __init__(self, ads: Columns) -> None:
        self._ads = ads
        self.status = ads.numbers("JobStatus")
        self.start = ads.numbers("JobCurrentStartDate")
        self.is_metered: Flags = trust.are_this_runs(ads.numbers("ChirpUsageRunStart"), self.start)
        self.is_final: Flags = self.is_metered & (ads.numbers("ChirpUsageIsFinal") != 0)
        self._read_ending()
        self._read_request()
        self._read_peak()
        self._read_stops()
        self._judge()

    def _read_ending(self) -> None:
        ads, is_running = self._ads, self.status == codes.RUNNING
        has_ended = self.status == codes.COMPLETED
        # Every ad of the epoch history says that its job is running.
        self._is_epoch = ads.numbers("EpochWriteDate", is_running) > 0
        if is_running.any():
            has_exited = np.array([end == "exit" for end in ads.values("ChirpRunEnd", is_running & self.is_final)])
            was_vacated = ~np.isnan(ads.numbers("VacateReasonCode", self._is_epoch))
            has_completed = (ads.numbers("NumJobCompletions", self._is_epoch) > 0) & ~was_vacated
            has_ended |= has_exited | has_completed | (ads.numbers("CompletionDate", is_running) >= self.start)
        code = np.nan_to_num(ads.numbers("ExitCode"))
        is_expected = code == np.nan_to_num(ads.numbers("JobSuccessExitCode"))
        self.succeeded: Flags = has_ended & (ads.numbers("ExitBySignal") != 1) & is_expected
        self.failed: Flags = (has_ended | (self.status == codes.REMOVED)) & ~self.succeeded
        self.has_ended: Flags = has_ended

    def _read_request(self) -> None:
        self.slot_mb = positive(self._ads.numbers("MemoryProvisioned"))
        request = positive(self._ads.numbers("RequestMemory"))
        changing = np.flatnonzero((self.slot_mb < request) & self._ads.is_expression("RequestMemory"))
        request[changing] = [*map(trust.request_of_run, request[changing], self.slot_mb[changing])]
        self.request_mb: Numbers = np.where(np.isnan(request), self.slot_mb, request)

    def _read_peak(self) -> None:
        ads = self._ads
        self.measured_kb = positive(ads.numbers("ChirpPeakRssKb", self.is_metered))
        is_measured = ~np.isnan(self.measured_kb)
        self._is_trusted = is_measured & self.is_final & (ads.numbers("ChirpPeakRssIsLowerBound") != 1)
        self.sample_kb = first_known(ads, "ResidentSetSize_RAW", "ResidentSetSize")
        if (lacks := np.isnan(self.sample_kb) & ~self._is_trusted).any():
            self.sample_kb[lacks] = ads.numbers("MemoryUsage", lacks)[lacks] * 1024
        # HTCondor's sample may hold page cache, so it counts only against a figure that may be too low.
        self.peak_kb = np.where(self._is_trusted, self.measured_kb, np.fmax(self.measured_kb, positive(self.sample_kb)))
        self.swap_kb = ads.numbers("ChirpPeakSwapKb", self.is_metered)

    def _read_stops(self) -> None:
        ads = self._ads
        code, cause = self._last_stop()
        granted = np.fmin(self.request_mb, self.slot_mb)
        is_unclear = cause == trust.UNCLEAR
        usage_mb = np.fmax(self.peak_kb / 1024, ads.numbers("MemoryUsage", is_unclear))
        for_memory = (cause == trust.MEMORY) | (is_unclear & (usage_mb > granted))
        self.stopped_for_disk: Flags = cause == trust.DISK
        # HTCondor counts stops for memory and for disk together, and keeps the cause of the last only.
        counted = np.fmax(
            *(ads.numbers(name, inner="JobOutOfResources") for name in ("NumHoldsByReason", "NumVacatesByReason"))
        )
        is_counted = code == codes.OUT_OF_RESOURCES
        was_evicted_for_disk = np.isin(ads.numbers("VacateReasonSubCode", counted > 0), codes.DISK_SUBCODES)
        counted[(self.stopped_for_disk & is_counted) | was_evicted_for_disk] = 0
        counted = np.fmax(counted, for_memory & is_counted)
        self.memory_stops: Numbers = counted + (for_memory & ~is_counted)
        self.is_held_for_memory: Flags = (self.status == codes.HELD) & for_memory
        self._had_oom_kill = ads.numbers("ChirpOomKills", self.is_metered) > 0
        was_killed = self._had_oom_kill & ~self.succeeded
        # A cgroup enforces the slot's size, and a policy mostly the request.
        self.limit_mb = np.where((counted > 0) | was_killed, np.fmax(self.slot_mb, granted), granted)

        has_run_since = self.has_ended | ((self.status == codes.RUNNING) & ~self._is_epoch)
        if (self.memory_stops > 0).any():
            is_again = ads.numbers("NumJobStarts") > np.fmax(ads.numbers("NumHolds"), self.memory_stops)
            has_run_since |= is_again & self._is_trusted & trust.is_stale(self.peak_kb, self.limit_mb)
            has_run_since |= (self.status == codes.HELD) & ~for_memory & is_again
        self.starved: Flags = self.is_held_for_memory | was_killed | ((self.memory_stops > 0) & ~has_run_since)

    def _last_stop(self) -> tuple[Numbers, NDArray[np.str_]]:
        """Its hold code, and its cause. An epoch's ad is written before the hold, and has it as a vacate."""
        ads, was_removed = self._ads, self.status == codes.REMOVED
        code, causes = np.full(ads.count, np.nan), np.full(ads.count, trust.OTHER, "U7")
        for name, where in (("HoldReason", None), ("VacateReason", self._is_epoch), ("LastHoldReason", None)):
            found = ads.numbers(f"{name}Code", where)
            if (is_new := np.isnan(code) & ~np.isnan(found)).any():
                subcodes, reasons = np.nan_to_num(ads.numbers(f"{name}SubCode", is_new)), ads.values(name, is_new)
                for row in np.flatnonzero(is_new).tolist():
                    code[row] = found[row]
                    causes[row] = trust.cause_of_stop(code[row], subcodes[row], str(reasons[row] or ""))
        if was_removed.any():
            reasons = ads.values("RemoveReason", was_removed)
            for row in np.flatnonzero(was_removed & (causes == trust.OTHER)).tolist():
                if reasons[row] and "condor_rm" not in str(reasons[row]):
                    causes[row] = trust.cause_of_stop(codes.SYSTEM_POLICY, 0, str(reasons[row]))
        return code, causes

    def _judge(self) -> None:
        ads = self._ads
        is_stale = self.starved & trust.is_stale(self.peak_kb, np.fmin(self.request_mb, self.limit_mb))
        self.peak_kb[is_stale] = self.measured_kb[is_stale] = np.nan
        self.need_kb: Numbers = self.peak_kb + np.nan_to_num(self.swap_kb)
        # Before 24.7 HTCondor lets a job swap, and its peak then stops at the limit.
        may_have_swapped = np.isnan(self.swap_kb) & (np.abs(self.peak_kb / 1024 / self.slot_mb - 1) < 1 - _AT_LIMIT)
        has_resumed = (ads.numbers("NumShadowStarts") > 1) & ~np.isnan(
            first_known(ads, "SuccessCheckpointExitCode", "SuccessCheckpointExitSignal")
        )
        is_part = has_resumed | (ads.numbers("JobUniverse") == codes.PARALLEL)  # only node 0 reports
        is_held_back = (self.swap_kb > _SWAP_THAT_COUNTS_KB) | may_have_swapped | self._had_oom_kill
        is_whole = self.succeeded & ~is_part & ~is_held_back & ~np.isnan(self.peak_kb)
        self.is_exact: Flags = is_whole & self._is_trusted
        self.is_rough: Flags = is_whole & ~self._is_trusted
        self.ran: Flags = (self.start > 0) | ~np.isnan(self.peak_kb) | self.starved
