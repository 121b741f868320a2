"""What is known of a running job, and since when.

The queue hears from a job only every 15 minutes, and from our meter when its memory changes. The job's slot is
often fresher, and asking the collector for it costs the schedd nothing.
"""

from __future__ import annotations

from typing import NamedTuple

from ...classads import Ad, format_value, parse_ad
from ...htcondor import codes
from ...htcondor.site import printed_slots
from ...jobs.outcome import State
from ...pool.schedd import Schedd
from ...record.timeline import Timeline
from ...system.errors import UserError
from ..job import Job

_OF_A_SLOT = ("GlobalJobId", "CPUsUsage", "ResidentSetSize", "LastHeardFrom")
_STARTER_UPDATE_SECONDS = 300  # by default, so a slot's memory figure may be this much older than its ad


class Seen(NamedTuple):
    value: float
    at: float  # it is from this time, or later


class Figures(NamedTuple):
    job: Job
    start: float  # of its program, if that is known, and else of its run
    timeline: Timeline | None
    peak_mb: Seen | None
    disk_kb: Seen | None
    cpu_seconds: Seen | None  # in all
    cores: Seen | None  # by its slot. That is since the last look, or with cgroup v2 since the start


class Concern(NamedTuple):
    job: Job
    cause: str
    clause: str  # completes "9 jobs are running …"
    detail: str  # follows the job's id, and has the figures and their age
    fix: str


def figures_of(jobs: list[Job], schedd: Schedd) -> list[Figures]:
    running = [job for job in jobs if job.state is State.RUNNING and job.is_in_queue and job.run.phases.start]
    running = [job for job in running if job.ad["JobUniverse"] != codes.SCHEDULER]
    slots = _slots_of(running, schedd) if running else {}
    return [figures_from(job, slots.get(job.run.global_id)) for job in running]


def figures_from(job: Job, slot: Ad | None) -> Figures:
    ad, run_start = job.ad, job.run.phases.start or 0
    start = max(ad["JobCurrentStartExecutingDate"] or 0, run_start)
    is_metered = ad["ChirpUsageRunStart"] == run_start
    timeline = Timeline.decode(ad["ChirpTimeline"]) if is_metered and ad["ChirpTimeline"] else None
    # Until the starter has reported, HTCondor's figures in the ad are an earlier run's.
    updated = ad["StatsLastUpdateTimeStarter"] if (ad["StatsLastUpdateTimeStarter"] or 0) > run_start else None
    heard = slot.integer("LastHeardFrom") if slot else None
    slot_kb = slot.integer("ResidentSetSize") if slot and heard and heard > start else None

    peaks = []
    if is_metered and job.run.peak.measured_kb:  # HTCondor's own figure may hold page cache, so it then has no say
        peaks.append(Seen(job.run.peak.measured_kb / 1024, start + (timeline.seconds if timeline else 0)))
    else:
        if updated and job.run.peak.sample_kb:
            peaks.append(Seen(job.run.peak.sample_kb / 1024, updated))
        if heard and slot_kb:
            peaks.append(Seen(slot_kb / 1024, max(heard - _STARTER_UPDATE_SECONDS, start)))
    usage = slot.get("CPUsUsage") if slot and slot_kb and not ad["WantDocker"] else None
    return Figures(
        job,
        start,
        timeline,
        Seen(max(peak.value for peak in peaks), max(peak.at for peak in peaks)) if peaks else None,
        Seen(job.run.disk.used, updated) if updated and job.run.disk.used else None,
        Seen((ad["RemoteUserCpu"] or 0) + (ad["RemoteSysCpu"] or 0), updated) if updated else None,
        Seen(usage, heard) if heard and isinstance(usage, (int, float)) else None,
    )


def _slots_of(jobs: list[Job], schedd: Schedd) -> dict[str | None, Ad]:
    prefix = f"{(jobs[0].run.global_id or '').partition('#')[0]}#"
    constraint = f"substr(GlobalJobId, 0, {len(prefix)}) =?= {format_value(prefix).decode(errors='replace')}"
    try:
        printed = printed_slots(schedd.pool_flags, constraint, _OF_A_SLOT)
        return {ad.string("GlobalJobId") or "": ad for ad in map(parse_ad, printed)}
    except UserError:  # the queue's own figures remain, with their age
        return {}
