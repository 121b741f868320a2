"""Histories of any size, made by varying real ads (tests/data/history), with a seed."""

import random
import re
from pathlib import Path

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


def made_ads(count, seed=1):
    """Each as {name: text}."""
    rng = random.Random(seed)
    models = list(real_ads())
    for index in range(count):
        ad = dict(rng.choice(models))
        kind = rng.randrange(len(LABELS))
        label, usual_mb = list(LABELS.items())[kind]
        peak = int(usual_mb * 1024 * rng.lognormvariate(0, 0.2))
        sample = int(peak * rng.uniform(0.2, 1))
        submitted = 1_790_000_000 + index
        start = submitted + rng.randrange(3600)
        executing = start + rng.randrange(40)
        ended = executing + rng.randrange(1, usual_mb)
        done = ended + rng.randrange(20)
        starts = 1 + (rng.random() < 0.03)
        ad.update(
            ClusterId=index + 2,
            GlobalJobId=f'"ap.example.org#{index + 2}.0#{submitted}"',
            bps_job_label=f'"{label}"',
            bps_run=f'"run_{index % 2}"',
            Owner=f'"user{index % 3}"',
            QDate=submitted,
            JobStartDate=start,
            JobCurrentStartDate=start,
            JobCurrentStartTransferInputDate=start,
            JobCurrentFinishTransferInputDate=executing,
            JobCurrentStartExecutingDate=executing,
            JobCurrentStartTransferOutputDate=ended,
            JobCurrentFinishTransferOutputDate=done,
            CompletionDate=done,
            EnteredCurrentStatus=done,
            RequestMemory=_REQUESTS[kind].format(2048 * (1 + kind)),
            MemoryProvisioned=2048 * (1 + kind),
            RequestCpus=1 + (kind == 4),
            NumJobStarts=starts,
            ExitCode=int(rng.random() < 0.02),
            RemoteUserCpu=f"{(ended - executing) * rng.uniform(0.1, 1):.1f}",
            ResidentSetSize_RAW=sample,
            ResidentSetSize=-(-sample // 250_000) * 250_000,
            MemoryUsage="((ResidentSetSize + 1023) / 1024)",
            ChirpPeakRssKb=peak,
            ChirpUsageRunStart=start,
            ChirpPeakRssIsLowerBound=str(rng.random() < 0.05).lower(),
            ChirpPeakRssMayIncludeFiles="false",
            ChirpCpuSeconds=f"{(ended - executing) * rng.uniform(0.1, 1):.3f}",
        )
        if starts > 1 and rng.random() < 0.5:
            ad.update(
                NumHoldsByReason="[ JobOutOfResources = 1 ]",
                LastHoldReasonCode=34,
                LastHoldReasonSubCode=rng.choice((102, 102, 104)),
            )
        chance = rng.random()
        if kind == 5 or chance < 0.05:  # on a worker without the suite
            ad = {name: value for name, value in ad.items() if not name.startswith("Chirp")}
        elif chance < 0.06:
            ad["ChirpUsageRunStart"] = start - 999
        elif chance < 0.065:
            ad.update(
                JobStatus=3,
                CompletionDate=0,
                ChirpPeakRssKb=f"ifThenElse(JobCurrentStartDate == {start},{peak},undefined)",
            )
        yield ad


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
