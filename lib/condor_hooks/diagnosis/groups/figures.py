"""What the report keeps of each job. fields.py says what is made of it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ...jobs.ad import Ad, Attributes
from ...jobs.holds import Cause
from ...jobs.outcome import State, is_metered
from ...record.timeline import Timeline
from ...resources import gpus
from ...resources.memory import saved_mb
from ...resources.usage import Quality
from ...sizing.run import Run
from ..causes import explain_outcome, folded
from ..failed.ending import ending_in_words
from ..site_causes import SiteCause, cause_of

ATTRIBUTES = Attributes(numbers=("AutoSizeLower",), texts=("ChirpTimeline",))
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
    busiest_cores: float | None  # at any time of the run, for a job with several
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
    name: str  # of its cause, as `why` has it
    likeness: str  # troubles that agree in this are told as one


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
        _busiest_cores(ad["ChirpTimeline"]) if (run.cpus.requested or 0) > 1 and is_metered(ad) else None,
        time.used / time.requested if time.used and time.requested and time.quality is Quality.EXACT else None,
        time.limit or time.requested,
        gpus.memory_kb(ad),
        gpus.was_idle(run.gpus),
    )


def trouble_of(run: Run, ad: Ad, causes: tuple[SiteCause, ...] = ()) -> Trouble | None:
    outcome = run.outcome
    if causes and outcome.state in (State.HELD, State.REMOVED, State.FAILED) and (of_site := cause_of(ad, causes)):
        return Trouble(outcome.state, Cause.POLICY, of_site.clause, of_site.fix, "site", of_site.name)
    if outcome.state in (State.HELD, State.REMOVED):
        found = explain_outcome(outcome)
        cause = outcome.told.cause if outcome.told else Cause.OTHER
        return Trouble(outcome.state, cause, found.clause, found.fix, found.name, found.likeness)
    if outcome.state is not State.FAILED:
        return None
    clause = ending_in_words(outcome, ad)
    if outcome.told:
        found = explain_outcome(outcome)
        return Trouble(outcome.state, outcome.told.cause, clause, found.fix, found.name, clause)
    return Trouble(outcome.state, None, clause, "", "exit", clause)


def told_as_one(troubles: Sequence[Trouble]) -> Trouble:
    """They agree in their likeness."""
    return troubles[0]._replace(clause=folded([trouble.clause for trouble in troubles])[0])


def _busiest_cores(text: str | None) -> float | None:
    timeline = Timeline.decode(text) if text else None
    return max(timeline.cores()) if timeline else None
