"""One job in a few lines."""

from __future__ import annotations

from typing import TextIO

from ...record.drawing import sparklines
from ...system.units import format_duration, format_size
from ..build import Report
from ..groups import Group
from .columns import visible

_STATES = {1: "idle", 2: "running", 3: "removed", 5: "held", 6: "transferring output", 7: "suspended"}


def write_explanations(report: Report, output: TextIO) -> None:
    """Each group is one job, that was named."""
    is_unicode = (output.encoding or "utf").lower().startswith("utf")
    texts = (
        "".join(f"{label:<9} {visible(text)}\n" for label, text in _explain(job, is_unicode)) for job in report.groups
    )
    output.write("\n".join(texts))


def _explain(job: Group, is_unicode: bool) -> list[tuple[str, str]]:
    ad = job.ad
    assert ad
    ended = f"signal {ad['ExitSignal'] or 0:.0f}" if ad["ExitBySignal"] else f"exit code {ad['ExitCode'] or 0:.0f}"
    has_completed = not job["unfinished"] and ad["JobStatus"] != 3
    state = f"completed with {ended}" if has_completed else _STATES.get(ad["JobStatus"], "not finished")
    if host := ad["RemoteHost"] or ad["LastRemoteHost"]:
        state += f"{', last' * (ad['JobStatus'] in (1, 5))} on {host}"
    counts = ((job["reruns"], "rerun"), (job["memory_holds"], "memory hold"))
    extras = [f"{count} {what}{'s' * (count > 1)}" for count, what in counts if count]
    name = f"{ad['ClusterId']:.0f}.{ad['ProcId'] or 0:.0f} of {ad['Owner'] or 'an unknown owner'}"
    phases = {"queue": "queue", "input": "input", "run": "running", "output": "output"}
    times = [f"{text} {format_duration(s)}" for key, text in phases.items() if (s := job[f"{key}_seconds"]) is not None]
    efficiency = job["cpu_efficiency_percent"]
    rows = [
        ("Job", f"{name}: {ad['Cmd']}" if ad["Cmd"] else name),
        ("State", ", ".join([state, *extras])),
        ("Memory", _explain_memory(job)),
        ("Peak in", ad["ChirpPeakCommand"] if job["measured"] else None),
        *zip(
            ("Timeline", " "),
            sparklines(job.timeline, (job["request_mb"] or 0) * 1024, job.cores, is_unicode) if job.timeline else (),
        ),
        ("Autosize", ad["AutoSizeReason"]),
        ("CPU", "not known" if efficiency is None else f"{efficiency:.0f}% of the requested cores"),
        ("Disk", job["disk_max_kb"] and format_size(job["disk_max_kb"])),
        ("GPU", job["gpu_memory_max_kb"] and format_size(job["gpu_memory_max_kb"])),
        ("Time", ", ".join(times) or "not known"),
        ("Advice", " ".join(job["advice"])),
        *(("" if index else "Paste", line) for index, line in enumerate(job["paste"])),
    ]
    return [(label, text) for label, text in rows if text]


def _explain_memory(job: Group) -> str:
    peak, request = job["peak_max_kb"], job["request_mb"]
    if not peak:
        return f"more than {job['starved_at_mb']} MB, at which it was stopped" if job["starved"] else "not known"
    text = "at least " * (not job["exact"]) + format_size(peak)
    if request:
        text += f" of {format_size(request * 1024)} requested ({peak / 1024 / request:.0%})"
    text += ", measured" if job["measured"] else ", sampled by HTCondor"
    text += ", may include mapped files" * job["may_include_files"]
    if job["htcondor_error_percent"] is not None:
        text += f"; HTCondor's sample was off by {job['htcondor_error_percent']:+.0f}%"
    return str(text)
