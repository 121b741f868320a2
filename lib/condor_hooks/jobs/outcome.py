"""Where a job stands, and what ended its last run."""

from __future__ import annotations

from enum import Enum
from typing import NamedTuple

from ..htcondor import codes
from .ad import Ad, Attributes
from .holds import Cause, Stop, causes_named_in, quoted_expression, says_it_went_over, stop_of

ATTRIBUTES = Attributes(
    numbers=(
        *("JobStatus", "LastJobStatus", "NumJobStarts", "NumJobCompletions", "NumHolds"),
        *(
            "ExitCode",
            "ExitBySignal",
            "ExitSignal",
            "ChirpPeakRssKb",
            "JobSuccessExitCode",
            "ChirpUsageIsFinal",
            "ChirpOomKills",
        ),
        *("HoldReasonCode", "HoldReasonSubCode", "LastHoldReasonCode", "LastHoldReasonSubCode"),
        *("VacateReasonCode", "VacateReasonSubCode"),
        *("MemoryUsage", "ResidentSetSize", "ResidentSetSize_RAW", "RequestMemory", "MemoryProvisioned"),
        *("DiskUsage", "RequestDisk", "DiskProvisioned"),
    ),
    times=(
        "JobCurrentStartDate",
        "CompletionDate",
        "EpochWriteDate",
        "ChirpUsageRunStart",
        "QDate",
        "EnteredCurrentStatus",
    ),
    texts=("HoldReason", "LastHoldReason", "VacateReason", "RemoveReason", "ChirpRunEnd"),
    values=("NumHoldsByReason", "NumVacatesByReason"),
)
ON_A_WORKER = (codes.RUNNING, codes.TRANSFERRING_OUTPUT, codes.SUSPENDED)
_FAR_BELOW = 0.5  # a job that used under this share of its request did not run out of it


class State(Enum):
    WAITING = "idle"
    RUNNING = "running"
    HELD = "held"
    SUCCEEDED = "succeeded"
    FAILED = "failed"  # by its exit code, or by a signal
    REMOVED = "removed"


class Outcome(NamedTuple):
    state: State
    why: Stop | None = None  # why it is held, or was removed
    last_stop: Stop | None = None  # what cut its last run short
    memory_stops: int = 0  # its holds, evictions and removal for memory, in all of its runs
    earlier_hold: Cause | None = None  # the cause of the last hold that is over
    was_removed_while_held: bool = False

    @property
    def told(self) -> Stop | None:
        """The stop by which every command tells of it. A removal gives way to the hold or the limit that led to it."""
        if self.state is State.REMOVED and self.last_stop and self.last_stop.cause in (Cause.MEMORY, Cause.DISK):
            return self.last_stop
        return self.last_stop if self.was_removed_while_held or self.state is State.FAILED else self.why

    @property
    def is_in_queue(self) -> bool:
        return self.state in _IN_THE_QUEUE

    def was_stopped_for(self, cause: Cause) -> bool:
        return self.last_stop is not None and self.last_stop.cause is cause

    def was_ever_stopped_for(self, cause: Cause) -> bool:
        is_counted = cause is Cause.MEMORY and self.memory_stops > 0
        return is_counted or self.earlier_hold is cause or self.was_stopped_for(cause)


_IN_THE_QUEUE = (State.WAITING, State.RUNNING, State.HELD)
_SUCCESS = Outcome(State.SUCCEEDED)
_OOM_KILL = Stop(Cause.MEMORY, reason="the kernel killed a process of the job for its memory")
_KILL_AT_LIMIT = Stop(Cause.MEMORY, reason="SIGKILL ended the job with its peak at its limit")
_SIGKILL, _AT_ITS_LIMIT = 9, 0.95
_SHORTEST_WAIT = 600  # seconds


def outcome_of(ad: Ad) -> Outcome:
    outcome = _of_last_run(ad)
    hold = _last_hold(ad)
    return outcome._replace(earlier_hold=hold.cause) if hold else outcome


def _of_last_run(ad: Ad) -> Outcome:
    if _has_exited(ad):
        return _after_exit(ad)
    if ad["EpochWriteDate"] and ad["JobStatus"] == codes.RUNNING and ad["VacateReasonCode"] is not None:
        # Every ad of the epoch history says that its job runs, and has the coming hold as an eviction.
        eviction = _eviction(ad)
        return Outcome(State.WAITING, None, eviction, _memory_stops(ad, eviction))
    if ad["JobStatus"] in ON_A_WORKER:
        return Outcome(State.RUNNING, memory_stops=_memory_stops(ad, _last_hold(ad)))
    if ad["JobStatus"] == codes.HELD:
        return _while_held(ad)
    if ad["JobStatus"] == codes.REMOVED:
        return _after_removal(ad)
    last_stop = _stop_of_last_run(ad)
    return Outcome(State.WAITING, None, last_stop, _memory_stops(ad, _last_hold(ad) or last_stop))


def is_metered(ad: Ad) -> bool:
    """Whether the Chirp figures in the ad, if it has any, are its last run's."""
    return ad["ChirpUsageRunStart"] is None or bool(ad["ChirpUsageRunStart"] == ad["JobCurrentStartDate"])


def has_final_figures(ad: Ad) -> bool:
    return ad["ChirpUsageIsFinal"] != 0 and is_metered(ad)


def has_run(ad: Ad) -> bool:
    return bool(ad["JobCurrentStartDate"] or ad["NumJobStarts"])


def _has_exited(ad: Ad) -> bool:
    status = ad["JobStatus"]
    if status == codes.COMPLETED:
        return True
    has_completion_date = bool(ad["CompletionDate"]) and ad["CompletionDate"] >= (ad["JobCurrentStartDate"] or 0)
    if status == codes.REMOVED:  # some managers leave finished jobs in the queue, and remove them later
        has_exit_status = ad["ExitCode"] is not None or bool(ad["ExitBySignal"])
        return ad["LastJobStatus"] == codes.COMPLETED or (has_completion_date and has_exit_status)
    if status != codes.RUNNING:
        return False
    if not ad["EpochWriteDate"]:
        return has_completion_date
    meter_saw_exit = ad["ChirpRunEnd"] == "exit" and has_final_figures(ad)
    return has_completion_date or meter_saw_exit or bool(ad["NumJobCompletions"] and ad["VacateReasonCode"] is None)


def _after_exit(ad: Ad) -> Outcome:
    has_succeeded = not ad["ExitBySignal"] and (ad["ExitCode"] or 0) == (ad["JobSuccessExitCode"] or 0)
    # A job may carry on after its child is killed, and still needed more.
    kill = _oom_kill(ad) or _kill_at_its_limit(ad)
    stops = _memory_stops(ad, _last_hold(ad))
    if has_succeeded and not kill and not stops:
        return _SUCCESS
    return Outcome(State.SUCCEEDED if has_succeeded else State.FAILED, None, kill, stops)


def _while_held(ad: Ad) -> Outcome:
    hold = _checked(ad, stop_of(ad["HoldReasonCode"] or 0, ad["HoldReasonSubCode"], ad["HoldReason"]))
    earlier = _last_hold(ad)
    last_stop = _oom_kill(ad) or hold
    if hold.cause is Cause.PERSON and earlier and (ad["NumJobStarts"] or 0) <= (ad["NumHolds"] or 0):
        last_stop = earlier  # it was released, and held by hand before it ran again
    stops = _memory_stops(ad, hold if hold.cause in (Cause.MEMORY, Cause.DISK) else earlier)
    return Outcome(State.HELD, hold, last_stop if has_run(ad) or hold.is_certain else None, stops)


def _after_removal(ad: Ad) -> Outcome:
    removal = _checked(ad, stop_of(None, None, ad["RemoveReason"]))
    # A job that is removed while it is held was given up for whatever held it.
    last_stop = _stop_of_last_run(ad) or removal
    was_held = ad["LastJobStatus"] == codes.HELD and last_stop != removal
    return Outcome(State.REMOVED, removal, last_stop, _memory_stops(ad, _last_hold(ad) or last_stop), None, was_held)


def _stop_of_last_run(ad: Ad) -> Stop | None:
    """For a job that is not held now."""
    if kill := _oom_kill(ad):
        return kill
    hold = _last_hold(ad)
    if hold and not _has_run_since_hold(ad):
        return hold
    is_back_in_queue = ad["JobStatus"] == codes.IDLE or ad["LastJobStatus"] == codes.IDLE
    return _eviction(ad) if is_back_in_queue and ad["VacateReasonCode"] is not None else None


def _has_run_since_hold(ad: Ad) -> bool:
    if ad["LastJobStatus"] == codes.HELD:
        return False
    if ad["LastJobStatus"] in ON_A_WORKER:
        return True
    # A run that is stopped for memory loses its final figures, so these are a later run's.
    return (ad["NumJobStarts"] or 0) > (ad["NumHolds"] or 1) and ad["ChirpUsageIsFinal"] == 1 and is_metered(ad)


def _last_hold(ad: Ad) -> Stop | None:
    """The last hold that is over. Removing a held job may leave its reason in place."""
    if ad["HoldReasonCode"] is not None and ad["JobStatus"] == codes.REMOVED:
        return _checked(ad, stop_of(ad["HoldReasonCode"], ad["HoldReasonSubCode"], ad["HoldReason"]))
    if ad["LastHoldReasonCode"] is None:
        return None
    hold = stop_of(ad["LastHoldReasonCode"], ad["LastHoldReasonSubCode"], ad["LastHoldReason"])
    # Once the job has run again, its figures say nothing of the hold.
    return hold if ad["JobStatus"] in (codes.COMPLETED, *ON_A_WORKER) else _checked(ad, hold)


def _eviction(ad: Ad) -> Stop:
    return _checked(ad, stop_of(ad["VacateReasonCode"], ad["VacateReasonSubCode"], ad["VacateReason"]))


def _oom_kill(ad: Ad) -> Stop | None:
    return _OOM_KILL if ad["ChirpOomKills"] and is_metered(ad) else None


def _kill_at_its_limit(ad: Ad) -> Stop | None:
    """Where nothing counted the kernel's kills. A shell passes SIGKILL on as 137."""
    if (ad["ExitSignal"] != _SIGKILL) if ad["ExitBySignal"] else (ad["ExitCode"] != 128 + _SIGKILL):
        return None
    peak_mb = max(_sampled_mb(ad), (ad["ChirpPeakRssKb"] or 0) / 1024 if is_metered(ad) else 0)
    limit = ad["MemoryProvisioned"] or ad["RequestMemory"]
    return _KILL_AT_LIMIT if limit and peak_mb >= _AT_ITS_LIMIT * limit else None


def _checked(ad: Ad, stop: Stop) -> Stop:
    """A policy's words are checked against the figures that it saw: it may name memory because a job asks too much."""
    is_on_time = stop.cause is Cause.TIME or (
        stop.cause is Cause.POLICY and "enteredcurrentstatus" in stop.reason.lower()
    )
    if is_on_time and not stop.is_certain and (status := _status_if_waiting(ad, stop)):
        return stop._replace(cause=Cause.POLICY, waited_as=None if _came_at_once(ad, stop) else status)
    if stop.is_certain or stop.cause not in (Cause.MEMORY, Cause.DISK, Cause.POLICY):
        return stop
    if not has_run(ad) or _quotes_a_fixed_limit(stop):
        return stop._replace(cause=Cause.POLICY)
    memory_share = _share(_sampled_mb(ad), ad["RequestMemory"], ad["MemoryProvisioned"])
    disk_share = _share(ad["DiskUsage"], ad["RequestDisk"], ad["DiskProvisioned"])
    if stop.cause is Cause.POLICY:
        named = causes_named_in(stop.reason)
        if (memory_share or 0) > 1 and (Cause.MEMORY in named or not named):
            return stop._replace(cause=Cause.MEMORY)
        if (disk_share or 0) > 1 and Cause.DISK in named:
            return stop._replace(cause=Cause.DISK)
        return stop
    share = memory_share if stop.cause is Cause.MEMORY else disk_share
    went_over = says_it_went_over(stop.reason)
    if went_over is False or (went_over is None and share is not None and share < _FAR_BELOW):
        return stop._replace(cause=Cause.POLICY)
    return stop


def _status_if_waiting(ad: Ad, stop: Stop) -> int | None:
    """A policy on time that fires while a job is idle or held is no limit on its run."""
    is_latest = ad["JobStatus"] == (codes.REMOVED if stop.code is None else codes.HELD)
    counts_runs = "wall" in stop.reason.lower() and has_run(ad)
    if is_latest and not counts_runs and ad["LastJobStatus"] in (codes.IDLE, codes.HELD):
        return int(ad["LastJobStatus"])
    return None if has_run(ad) else codes.IDLE


def _came_at_once(ad: Ad, stop: Stop) -> bool:
    """Then a site's words about hours are about what the job asks for, and not about a wait."""
    times = ad["QDate"], ad["EnteredCurrentStatus"]
    return all(times) and times[1] - times[0] < _SHORTEST_WAIT and quoted_expression(stop.reason) is None


def _quotes_a_fixed_limit(stop: Stop) -> bool:
    """By default a policy's reason quotes it. One such as `MemoryUsage > 40` fires whatever the job asks for."""
    expression = quoted_expression(stop.reason)
    return expression is not None and not any(word in expression.lower() for word in ("request", "provisioned"))


def _sampled_mb(ad: Ad) -> float:
    sample_kb = ad["ResidentSetSize_RAW"] or ad["ResidentSetSize"] or 0
    return float(max(ad["MemoryUsage"] or 0, sample_kb / 1024))


def _share(used: float | None, request: float | None, slot: float | None) -> float | None:
    limits = [limit for limit in (request, slot) if limit]
    return used / min(limits) if used and limits else None


def _memory_stops(ad: Ad, last: Stop | None) -> int:
    """HTCondor counts a cgroup's stops for memory and for disk together, and keeps the cause of the last only."""
    if last is None and ad["NumHoldsByReason"] is None and ad["NumVacatesByReason"] is None:
        return 0
    counted = max(_out_of_resources(ad["NumHoldsByReason"]), _out_of_resources(ad["NumVacatesByReason"]))
    is_counted = last is not None and last.code == codes.OUT_OF_RESOURCES
    if ad["VacateReasonSubCode"] == codes.DISK_SUBCODE or (last and is_counted and last.cause is Cause.DISK):
        counted = 0
    if last is None or last.cause is not Cause.MEMORY or last is _OOM_KILL:
        return counted
    return max(counted, 1) if is_counted else counted + 1


def _out_of_resources(by_reason: object) -> int:
    count = by_reason.get("JobOutOfResources") if isinstance(by_reason, dict) else None
    return int(count) if isinstance(count, (int, float)) and 0 < count < 1e9 else 0
