"""What the report keeps of each job. fields.py says what is made of it."""

from __future__ import annotations

from typing import NamedTuple

from ..causes import explain
from ..jobs.ad import Ad, Attributes
from ..jobs.holds import Cause
from ..jobs.outcome import State
from ..resources import gpus
from ..resources.memory import saved_mb
from ..resources.usage import Quality
from ..sizing.run import Run

ATTRIBUTES = Attributes(numbers=("ExitSignal", "AutoSizeLower"))
STATES = tuple(State)  # a job's `state` is its place in this


class Figures(NamedTuple):
    """Numbers only, as they go into columns. None is what is not known."""

    cluster: int
    process: int
    state: int
    # Unix times, and then the seconds of each phase.
    queued_at: float
    started_at: float
    ended_at: float
    queue: float | None
    input: float | None
    run: float | None
    output: float | None
    reruns: float
    lost_seconds: float | None
    input_size: float | None
    # Memory's `Usage`.
    submitted_mb: float | None
    request_mb: float | None
    need_mb: float | None
    quality: int
    starved_at_mb: float | None
    memory_stops: int
    saved_mb: float | None  # by autosize
    lost_bet_mb: float | None
    may_be_lowered: bool
    peak_kb: float | None
    is_measured: bool
    is_doubted: bool
    may_include_files: bool
    sample_share: float | None
    # Disk's.
    disk_submitted_kb: float | None
    disk_request_kb: float | None
    disk_kb: float | None
    disk_quality: int
    disk_stopped_at_kb: float | None
    was_stopped_for_disk: bool
    # The other resources'.
    cores: float | None  # requested
    core_seconds: float | None
    cpu_seconds: float | None
    is_cpu_flagged: bool
    time_share: float | None  # of its limit, for a job that succeeded
    time_limit: float | None
    gpu_memory_kb: float | None
    left_gpu_idle: bool


class Trouble(NamedTuple):
    """What went wrong with a job. Those with the same trouble are counted together."""

    state: State
    cause: Cause | None  # None for a job that failed by itself
    clause: str  # completes "9 jobs are held …", "… were removed …" or "… failed …"
    fix: str


def figures_of(run: Run, ad: Ad) -> Figures:
    phases, memory, peak, disk, time = run.phases, run.memory, run.peak, run.disk, run.run_time
    core_seconds = cpu_seconds = None
    if run.cpus.used is not None and run.cpus.requested and time.used:
        core_seconds, cpu_seconds = run.cpus.requested * time.used, run.cpus.used * time.used
    return Figures(
        run.id[0],
        run.id[1],
        STATES.index(run.outcome.state),
        phases.submitted or phases.start or 0,
        phases.start or 0,
        phases.end or phases.start or 0,
        phases.queue,
        phases.input,
        phases.running,
        phases.output,
        max((ad["NumJobStarts"] or 1) - 1, 0),
        run.lost_seconds,
        run.input_size,
        memory.submitted,
        memory.requested,
        memory.used,
        memory.quality,
        memory.limit,
        run.outcome.memory_stops,
        saved_mb(ad, memory),
        run.lost_bet,
        bool(ad["AutoSizeLower"] or ad["AutoSizeBet"]),
        peak.kb,
        peak.measured_kb is not None,
        peak.doubted_kb is not None,
        peak.measured_kb is not None and bool(ad["ChirpPeakRssMayIncludeFiles"]),
        peak.sample_kb / peak.measured_kb if peak.measured_kb and peak.sample_kb is not None else None,
        disk.submitted,
        disk.requested,
        disk.used,
        disk.quality,
        disk.limit,
        run.outcome.was_ever_stopped_for(Cause.DISK),
        run.cpus.requested,
        core_seconds,
        cpu_seconds,
        run.cpus.quality is Quality.FLAGGED,
        time.used / time.requested if time.used and time.requested and time.quality is Quality.EXACT else None,
        time.limit or time.requested,
        gpus.memory_kb(ad),
        gpus.was_idle(run.gpus),
    )


def trouble_of(run: Run, ad: Ad) -> Trouble | None:
    outcome = run.outcome
    # A job that was removed while it was held is told by what held it.
    stop = outcome.why if outcome.state is State.HELD else outcome.last_stop
    if stop and outcome.state in (State.HELD, State.REMOVED, State.FAILED):
        return Trouble(outcome.state, *explain(stop))
    if outcome.state is not State.FAILED:
        return None
    if ad["ExitBySignal"]:
        return Trouble(outcome.state, None, f"on signal {ad['ExitSignal'] or 0:.0f}", "")
    return Trouble(outcome.state, None, f"with exit code {ad['ExitCode'] or 0:.0f}", "")
