"""What is known of one job, as labelled sentences for the terminal and the page."""

from __future__ import annotations

from ...diagnosis.groups.group import Group
from ...htcondor import codes
from ...jobs.ad import Ad
from ...jobs.outcome import has_final_figures
from ...system.units import format_duration
from ...text import clock_time, count_of, format_mb

PHASES = {"queue": "queue", "input": "input", "run": "running", "output": "output"}
_STATES = {1: "idle", 2: "running", 3: "removed", 5: "held", 6: "transferring output", 7: "suspended"}
_NEAR_PEAK = 0.9


def id_of(ad: Ad) -> str:
    return f"{ad['ClusterId'] or 0:.0f}.{ad['ProcId'] or 0:.0f}"


def facts_of(job: Group) -> dict[str, str]:
    """`job` is a group of one job, whose ad was kept."""
    ad = job.ad
    assert ad
    name = f"{id_of(ad)} of {ad['Owner'] or 'an unknown owner'}"
    step = job.kind.step if job.kind and job.kind.attribute not in ("Cmd", "ClusterId") else None
    times = [f"{text} {format_duration(s)}" for key, text in PHASES.items() if (s := job[f"{key}_seconds"]) is not None]
    facts = {
        "Job": f"{name}: {ad['Cmd']}" if ad["Cmd"] else name,
        "Step": step,
        "State": _state(job, ad),
        "Started": ad["JobCurrentStartDate"] and clock_time(ad["JobCurrentStartDate"], "%Y-%m-%d %H:%M:%S %Z"),
        "Memory": _memory(job),
        "Peak in": ad["ChirpPeakCommand"] if job["measured"] else None,
        "Peak at": _time_of_peak(job),
        "Autosize": ad["AutoSizeReason"],
        "CPU": "not known" if job["cpu_efficiency_percent"] is None else job.cpu_use,
        "Disk": job["disk_max_kb"] and format_mb(job["disk_max_kb"]),
        "GPU": job["gpu_memory_max_kb"] and format_mb(job["gpu_memory_max_kb"]),
        "Time": ", ".join(times) or "not known",
        "As of": _end_of_figures(job, ad),
    }
    return {label: text for label, text in facts.items() if text}


def _state(job: Group, ad: Ad) -> str:
    if job["unfinished"] or ad["JobStatus"] == codes.REMOVED:
        state = _STATES.get(ad["JobStatus"], "not finished")
    elif ad["ExitBySignal"]:
        state = f"completed with signal {ad['ExitSignal'] or 0:.0f}"
    else:
        state = f"completed with exit code {ad['ExitCode'] or 0:.0f}"
    if host := ad["RemoteHost"] or ad["LastRemoteHost"]:
        state += f", last on {host}" if ad["JobStatus"] in (codes.IDLE, codes.HELD) else f" on {host}"
    counts = ((job["reruns"], "rerun"), (job["memory_holds"], "memory hold"))
    return ", ".join([state, *(count_of(count, what) for count, what in counts if count)])


def _memory(job: Group) -> str:
    peak, request = job["peak_max_kb"], job["request_mb"]
    if not peak:
        return f"more than {job['starved_at_mb']} MB, at which it was stopped" if job["starved"] else "not known"
    text = format_mb(peak) if job["exact"] else f"at least {format_mb(peak)}"
    if request:
        text += f" of {request} MB requested ({peak / 1024 / request:.0%})"
    text += ", measured" if job["measured"] else ", sampled by HTCondor"
    if job["may_include_files"]:
        text += ", may include mapped files"
    if job["htcondor_error_percent"] is not None:
        text += f"; HTCondor's sample was off by {job['htcondor_error_percent']:+.0f}%"
    return text


def _end_of_figures(job: Group, ad: Ad) -> str | None:
    """The meter sends a timeline when the job's memory changes, so that of a hung job ends while it was still busy."""
    if not job.timeline or has_final_figures(ad):
        return None
    return f"{format_duration(job.timeline.seconds)} into the run. The timeline shows nothing of what came later"


def _time_of_peak(job: Group) -> str | None:
    """A running job's timeline may be older than its peak, and then does not show it."""
    line = job.timeline
    if not line or not job["peak_max_kb"] or max(line.memory_kb) < _NEAR_PEAK * job["peak_max_kb"]:
        return None
    start = line.memory_kb.index(max(line.memory_kb)) * line.step
    middle = round((start + min(start + line.step, line.seconds)) / 2)
    return f"about {format_duration(middle)} into the run"
