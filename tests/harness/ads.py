"""Small made-up ads, read and judged by the real pipeline. A value of None leaves an attribute out."""

from condor_hooks.autosize import queue
from condor_hooks.autosize.job import job_of, part_to_keep
from condor_hooks.jobs.ad import PRINTED
from condor_hooks.jobs.scan.ads import ads_in
from condor_hooks.jobs.scan.lines import PADDING
from condor_hooks.jobs.scan.rows import Rows
from condor_hooks.jobs.sources.old_syntax import as_ad
from condor_hooks.pool.ads import ad_text
from condor_hooks.sizing.pasts import Pasts
from condor_hooks.sizing.run import run_of

MIB = 1024
START = 1_790_000_000
NOW = START + 10_000_000


def idle(request=1024, **changes):
    ad = {"Owner": "alice", "Cmd": "/a/fit", "JobUniverse": 5, "JobStatus": 1, "QDate": START, "NumJobStarts": 0}
    return {**ad, "EnteredCurrentStatus": START, "RequestMemory": request, "RequestDisk": 1024, **changes}


def finished(peak_mb=300, request=1024, seconds=600, start=START, **changes):
    """With the meter's exact peak."""
    ad = idle(request, JobStatus=4, ExitCode=0, ExitBySignal=False, NumJobStarts=1, QDate=start)
    ad.update(JobCurrentStartDate=start, CompletionDate=start + seconds, LastRemoteWallClockTime=seconds)
    ad.update(ChirpUsageRunStart=start, ChirpUsageIsFinal=True, ChirpPeakRssKb=round(peak_mb * MIB), ChirpPeakSwapKb=0)
    return {**ad, **changes}


def sampled(peak_mb=300, request=1024, seconds=3600, **changes):
    """On a pool with no meter."""
    ad = finished(peak_mb, request, seconds, ResidentSetSize_RAW=round(peak_mb * MIB), **changes)
    return {name: value for name, value in ad.items() if not name.startswith("Chirp")}


def held(request=1024, start=START, **changes):
    """By its cgroup, for memory."""
    ad = idle(request, JobStatus=5, NumJobStarts=1, NumHolds=1, HoldReasonCode=34, HoldReasonSubCode=102, QDate=start)
    ad.update(JobCurrentStartDate=start, LastRemoteWallClockTime=60, EnteredCurrentStatus=start + 60)
    ad.update(HoldReason="over its cgroup's limit", MemoryProvisioned=request if isinstance(request, int) else 128)
    return {**ad, **changes}


def given_up(request=1024, start=START, **changes):
    """Held for memory, and then removed."""
    ad = held(request, start, JobStatus=3, LastJobStatus=5, HoldReasonCode=None, HoldReasonSubCode=None)
    return {**ad, "LastHoldReasonCode": 34, "LastHoldReasonSubCode": 102, **changes}


def text_of(ads, first=1):
    numbered = ({"ClusterId": number, "ProcId": 0, **ad} for number, ad in enumerate(ads, first))
    return b"".join(as_ad({name: value for name, value in ad.items() if value is not None}) for ad in numbered)


def read_ads(ads, first=1):
    rows = Rows(PADDING + text_of(ads, first) + PADDING, False)
    found = list(ads_in(rows, queue.ATTRIBUTES))
    assert rows.problems == []
    return found


def judged(ad):
    return run_of(read_ads([ad])[0])


def pasts_of(ads):
    pasts = Pasts()
    for ad in read_ads(ads):
        pasts.learn(run_of(ad))
    return pasts


def queue_of(ads, pool, first=10_000):
    """As the service keeps it."""
    jobs = ((run_of(ad), part_to_keep(ad_text(ad[PRINTED]), pool.attributes())) for ad in read_ads(ads, first))
    return {run.id: job_of(run, part) for run, part in jobs}
