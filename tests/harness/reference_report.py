"""The report's figures by the definitions in docs/report.md, one ad at a time, with classad2 and no cleverness."""

import math
from collections import defaultdict

import classad2


def ads_in(lines):
    text = []
    for line in lines:
        if line.startswith("***"):
            yield classad2.parseOne("".join(text), classad2.Parser.Old)
            text = []
        else:
            text.append(line)


def job_figures(ad, by):
    def get(*names):
        values = (ad.eval(name) for name in names if name in ad)
        return next((value for value in values if not isinstance(value, classad2.Value)), None)

    def span(start, end):
        return end - start if start and end is not None and end >= start else None

    is_this_run = get("ChirpUsageRunStart") in (None, get("JobCurrentStartDate"))
    measured = get("ChirpPeakRssKb") if is_this_run else None
    is_final = is_this_run and get("ChirpUsageIsFinal") is not False
    is_trusted = bool(measured) and is_final and not get("ChirpPeakRssIsLowerBound")
    sample = get("ResidentSetSize_RAW", "ResidentSetSize")
    if sample is None and not is_trusted and get("MemoryUsage") is not None:
        sample = get("MemoryUsage") * 1024
    cpu = max(get("RemoteUserCpu") + get("RemoteSysCpu"), (is_final and get("ChirpCpuSeconds")) or 0)
    holds = max(dict(get("NumHoldsByReason") or {}).get("JobOutOfResources", 0), get("LastHoldReasonCode") == 34)
    has_failed = get("JobStatus") != 4 or bool(get("ExitBySignal")) or bool(get("ExitCode"))
    request, slot = get("RequestMemory", "MemoryProvisioned"), get("MemoryProvisioned")
    if slot and not str(ad.lookup("RequestMemory")).isdigit():
        request = min(request, slot)
    peak = measured if is_trusted else max(measured or 0, sample or 0) or None
    is_starved = holds and get("LastHoldReasonSubCode") not in (103, 104) and get("JobStatus") != 4
    was_removed_while_running = get("JobStatus") == 3 and get("LastJobStatus") == 2
    has_run_again = was_removed_while_running or (is_trusted and get("NumJobStarts") > max(get("NumHolds") or 0, holds))
    if is_starved and not has_run_again and (peak or 0) < 0.87 * request * 1024:
        peak = measured = sample = None
    is_at_limit = peak and slot and abs(peak / 1024 / slot - 1) < 0.03 and get("ChirpPeakSwapKb") is None
    return get(by), {
        "peak": peak,
        "measured": bool(measured),
        "sampled": not measured and bool(sample),
        "lower_bounds": bool(measured) and bool(has_failed or is_at_limit or not is_trusted),
        "share": sample / measured if measured and sample is not None else None,
        "request": request,
        "failures": has_failed,
        "reruns": max((get("NumJobStarts") or 0) - 1, 0),
        "memory_holds": holds * (get("LastHoldReasonSubCode") not in (103, 104)),
        "cpu": cpu,
        "cores": get("RequestCpus") or 1,
        "queue": span(get("QDate"), get("JobStartDate", "JobCurrentStartDate")),
        "input": span(get("JobCurrentStartTransferInputDate"), get("JobCurrentFinishTransferInputDate")),
        "run": span(
            get("JobCurrentStartExecutingDate", "JobCurrentStartDate"),
            get("JobCurrentStartTransferOutputDate", "CompletionDate"),
        ),
        "output": span(get("JobCurrentStartTransferOutputDate"), get("JobCurrentFinishTransferOutputDate")),
    }


def summarise(jobs):
    def known(name):
        return sorted(job[name] for job in jobs if job[name] is not None)

    def percentile(name, rank):
        values = known(name)
        return values[math.ceil(len(values) * rank / 100) - 1] if values else None

    timed = [job for job in jobs if job["run"]]
    share = percentile("share", 50)
    return {
        "jobs": len(jobs),
        **{
            name: sum(known(name))
            for name in ("failures", "reruns", "memory_holds", "measured", "sampled", "lower_bounds")
        },
        **{f"peak_{name}_kb": percentile("peak", rank) for name, rank in (("p50", 50), ("p95", 95), ("max", 100))},
        "request_mb": percentile("request", 50),
        "request_max_mb": percentile("request", 100),
        "htcondor_error_percent": None if share is None else round((share - 1) * 100, 1),
        "wasted_memory_gib_hours": round(
            sum(max(job["request"] - job["peak"] / 1024, 0) / 1024 * job["run"] / 3600 for job in timed if job["peak"]),
            3,
        ),
        "wasted_core_hours": round(sum(max(job["cores"] * job["run"] - job["cpu"], 0) / 3600 for job in timed), 3),
        "cpu_efficiency_percent": round(
            100 * sum(job["cpu"] for job in timed) / sum(job["cores"] * job["run"] for job in timed), 1
        ),
        **{
            f"{name}_seconds": round(sum(known(name)) / len(known(name)), 1) if known(name) else None
            for name in ("queue", "input", "run", "output")
        },
    }


def reference(lines, keep=lambda ad: True, by="bps_job_label"):
    groups = defaultdict(list)
    for label, figures in (job_figures(ad, by) for ad in ads_in(lines) if keep(ad) and ad.get("JobUniverse") != 7):
        groups[label].append(figures)
    return {label: summarise(jobs) for label, jobs in groups.items()}


def comparable(report, expected):
    """The report's JSON, cut down to the reference's fields."""
    fields = next(iter(expected.values()))
    return {group["group"]: {name: group.get(name) for name in fields} for group in report["groups"]}
