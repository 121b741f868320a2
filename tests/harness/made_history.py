"""Histories of any size, made by varying real ads (tests/data/history), with a seed."""

import itertools
import math
import random
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

DATA = Path(__file__).parents[1] / "data/history"
LABELS = {
    "isr": 900,
    "characterizeImage": 1500,
    "calibrate": 1100,
    "makeWarp": 2600,
    "assembleCoadd": 7000,
    "deblend": 3500,
}
# Of the real ads' 150 or so attributes, these are left out to come to about 110.
_LEFT_OUT = re.compile(
    "(Recent)?Block|Activation|Cumulative|MachineAttr|ChirpJobPid|NumCkpts|StatsLife|RecentStats|Transfer(Err|In|Out)$|JobPid"
    "|DAGManNodes|LastPublicClaimId|StartdPrincipal|TransferOutputStats|Executable|Spooled"
    "|InitialWait|FirstJobMatch|JobSubmit|JobFinished|JobCurrentRec|GPUs|ExitStatus|ExecuteDir"
)
_STORIES = {"exact": 88.5, "flagged": 5, "no meter": 5, "an earlier run's figures": 1, "removed": 0.5}  # in %
_REQUESTS = (
    "{0}",
    "{0}",
    "{0}",
    "(NumJobStarts <= 1) ? {0} : int(min({{ {0} * pow(2.0,NumJobStarts - 1),491520 }}))",
    "ifthenelse(MemoryUsage =!= undefined,max({{ MemoryUsage,{0} }}),(ImageSize + 1023) / 1024)",
    "{0}",
)


def real_ads():
    for path in sorted(DATA.glob("htcondor-2*")):
        for text in re.split(r"^\*\*\* .*\n", path.read_text(), flags=re.MULTILINE)[:-1]:
            pairs = (line.split(" = ", 1) for line in text.splitlines())
            yield {name: value for name, value in pairs if not _LEFT_OUT.match(name)}


class Facts(NamedTuple):
    """What happened to a made job. Its ad is written from these, so they are the right answers."""

    peak_kb: int  # as far as anything saw it
    is_measured: bool
    request_mb: int
    has_failed: bool
    reruns: int
    memory_holds: int
    cores: int
    cpu_seconds: int
    queue_seconds: int
    input_seconds: int
    run_seconds: int
    output_seconds: int


def made_ads(count, seed=1):
    """Each as {name: text}."""
    return (ad for ad, _ in made_jobs(count, seed))


def made_jobs(count, seed=1):
    rng = random.Random(seed)
    models = list(real_ads())
    for index in range(count):
        kind = rng.randrange(len(LABELS))
        label, usual_mb = list(LABELS.items())[kind]
        story = "no meter" if kind == 5 else rng.choices(list(_STORIES), _STORIES.values())[0]
        is_measured = story not in ("no meter", "an earlier run's figures")
        reruns, seconds = int(story != "removed" and rng.random() < 0.03), rng.randrange(2, usual_mb)
        facts = Facts(
            int(usual_mb * 1024 * rng.lognormvariate(0, 0.2)),
            is_measured,
            2048 * (1 + kind),
            story == "removed" or rng.random() < 0.02,
            reruns,
            int(reruns and rng.random() < 0.4),
            1 + (kind == 4),
            rng.randrange(1, seconds),
            *(rng.randrange(3600), rng.randrange(40), seconds, rng.randrange(20)),
        )
        ad = {**rng.choice(models), **_names(index, label), **_times(1_790_000_000 + index, facts)}
        ad.update(_figures(facts, ad["JobCurrentStartDate"], seen=rng.uniform(0.2, 1) if is_measured else 1))
        ad["RequestMemory"] = _REQUESTS[kind].format(facts.request_mb)
        yield _told(story, ad), facts


def _names(index, label):
    return {
        "ClusterId": index + 2,
        "GlobalJobId": f'"ap.example.org#{index + 2}.0#{1_790_000_000 + index}"',
        "bps_job_label": f'"{label}"',
        "bps_run": f'"run_{index % 2}"',
        "Owner": f'"user{index % 3}"',
    }


def _times(submitted, facts):
    start, executing, ended, done = itertools.accumulate((submitted + facts.queue_seconds, *facts[-3:]))
    return {
        "QDate": submitted,
        **dict.fromkeys(("JobStartDate", "JobCurrentStartDate", "JobCurrentStartTransferInputDate"), start),
        **dict.fromkeys(("JobCurrentFinishTransferInputDate", "JobCurrentStartExecutingDate"), executing),
        "JobCurrentStartTransferOutputDate": ended,
        **dict.fromkeys(("JobCurrentFinishTransferOutputDate", "CompletionDate", "EnteredCurrentStatus"), done),
    }


def _figures(facts, start, seen):
    """HTCondor's own sample has `seen` of the truth."""
    sample = int(facts.peak_kb * seen)
    held = {"NumHoldsByReason": "[ JobOutOfResources = 1 ]", "LastHoldReasonCode": 34, "LastHoldReasonSubCode": 102}
    return {
        "MemoryProvisioned": facts.request_mb,
        "RequestCpus": facts.cores,
        "NumJobStarts": 1 + facts.reruns,
        "ExitCode": int(facts.has_failed),
        "RemoteUserCpu": f"{facts.cpu_seconds * seen:.1f}",
        "RemoteSysCpu": "0.0",
        "ResidentSetSize_RAW": sample,
        "ResidentSetSize": -(-sample // 250_000) * 250_000,
        "MemoryUsage": "((ResidentSetSize + 1023) / 1024)",
        "ChirpPeakRssKb": facts.peak_kb,
        "ChirpUsageRunStart": start,
        "ChirpPeakRssIsLowerBound": "false",
        "ChirpPeakRssMayIncludeFiles": "false",
        "ChirpCpuSeconds": f"{facts.cpu_seconds:.3f}",
        **(held if facts.memory_holds else {}),
    }


def _told(story, ad):
    if story == "no meter":
        return {name: value for name, value in ad.items() if not name.startswith("Chirp")}
    if story == "an earlier run's figures":
        return {**ad, "ChirpUsageRunStart": ad["JobCurrentStartDate"] - 999, "ChirpPeakRssKb": 5}
    if story == "removed":
        peak = f"ifThenElse(JobCurrentStartDate == {ad['JobCurrentStartDate']},{ad['ChirpPeakRssKb']},undefined)"
        return {**ad, "JobStatus": 3, "CompletionDate": 0, "ChirpPeakRssKb": peak}
    return {**ad, "ChirpPeakRssIsLowerBound": str(story == "flagged").lower()}


def right_figures(jobs, by):
    """The report's fields for each value of the attribute `by`, from the facts alone."""
    groups = defaultdict(list)
    for ad, facts in jobs:
        groups[ad[by].strip('"')].append(facts)
    return {name: _summed(group) for name, group in groups.items()}


def _summed(group):
    column = dict(zip(Facts._fields, zip(*group)))
    peaks, count = sorted(column["peak_kb"]), len(group)
    core_seconds = sum(job.cores * job.run_seconds for job in group)
    unused = sum(max(job.request_mb - job.peak_kb / 1024, 0) * job.run_seconds for job in group)
    return {
        "jobs": count,
        "failures": sum(column["has_failed"]),
        "reruns": sum(column["reruns"]),
        "memory_holds": sum(column["memory_holds"]),
        "measured": sum(column["is_measured"]),
        "sampled": count - sum(column["is_measured"]),
        "peak_p50_kb": peaks[math.ceil(count * 0.5) - 1],
        "peak_p95_kb": peaks[math.ceil(count * 95 / 100) - 1],
        "peak_max_kb": peaks[-1],
        "request_max_mb": max(column["request_mb"]),
        "wasted_memory_gib_hours": round(unused / 1024 / 3600, 3),
        "wasted_core_hours": round((core_seconds - sum(column["cpu_seconds"])) / 3600, 3),
        "cpu_efficiency_percent": round(100 * sum(column["cpu_seconds"]) / core_seconds, 1),
        **{name: round(sum(column[name]) / count, 1) for name in Facts._fields[-4:]},
    }


def comparable(report, expected):
    """The report's JSON, cut down to those fields."""
    fields = next(iter(expected.values()))
    return {group["group"]: {name: group.get(name) for name in fields} for group in report["groups"]}


def as_text(ad):
    banner = (
        f"*** Offset = 0 ClusterId = {ad['ClusterId']} ProcId = 0 Owner = {ad['Owner']} "
        f"CompletionDate = {ad['CompletionDate']}\n"
    )
    return "".join([f"{name} = {value}\n" for name, value in ad.items()]) + banner


def workflow_text(jobs):
    """From (owner, batch, start, seconds, peak in MiB, request, and perhaps the input's size) of good jobs."""
    return "".join(
        f'ClusterId = {number}\nProcId = 0\nOwner = "{owner}"\nJobBatchName = "{batch}"\nJobStatus = 4\nExitCode = 0\n'
        f"JobCurrentStartDate = {1_790_000_000 + start}\nCompletionDate = {1_790_000_000 + start + seconds}\n"
        + "".join(f"AutoSizeInput = {each:.1f}\n" for each in size)
        + f"RequestMemory = {request}\nChirpPeakRssKb = {round(peak * 1024)}\nChirpUsageIsFinal = true\n\n"
        for number, (owner, batch, start, seconds, peak, request, *size) in enumerate(jobs, 1)
    )
