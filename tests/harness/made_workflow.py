"""Small histories for the report's readers: single jobs, and a bps workflow with a little of everything."""

import itertools
import json
import random

START = 1_790_000_000
_clusters = itertools.count(100)


def job(peak_mb, request_mb, seconds=3600, start=0, **more):
    """The ad of a job of alice's that succeeded. A value of None leaves the attribute out."""
    ad = {
        "ClusterId": next(_clusters),
        "ProcId": 0,
        "Owner": "alice",
        "JobStatus": 4,
        "ExitCode": 0,
        "Cmd": "/home/alice/run.sh",
        "LastRemoteHost": "slot1_1@w7.example.org",
        "NumJobStarts": 1,
        "QDate": START + start - 60,
        "JobCurrentStartDate": START + start,
        "CompletionDate": START + start + seconds,
        "LastRemoteWallClockTime": seconds,
        "RequestMemory": request_mb,
        "RemoteUserCpu": 0.9 * seconds,
        "ChirpPeakRssKb": peak_mb and round(peak_mb * 1024),
        "ChirpUsageIsFinal": True,
        **more,
    }
    return {name: value for name, value in ad.items() if value is not None}


def held(code, subcode, reason, request_mb=2048, **more):
    hold = {"JobStatus": 5, "HoldReasonCode": code, "HoldReasonSubCode": subcode, "HoldReason": reason}
    return job(None, request_mb, **{**hold, "CompletionDate": None, "ExitCode": None, **more})


def held_for_memory(limit_mb, request_mb=None, **more):
    reason = f"Job has gone over cgroup memory limit of {limit_mb} megabytes."
    return held(34, 102, reason, request_mb or limit_mb, **more)


def rescued(peak_mb, first_mb, second_mb, **more):
    earlier = {"LastHoldReasonCode": 34, "LastHoldReasonSubCode": 102, "NumJobStarts": 2}
    return job(peak_mb, second_mb, AutoSizeOriginalMemory=first_mb, **earlier, **more)


def as_history(ads):
    lines = ("".join(f"{name} = {json.dumps(value, ensure_ascii=False)}\n" for name, value in ad.items()) for ad in ads)
    return "\n".join(lines) + "\n"


def bps_workflow():
    """isr asks for far too much, calibrate drifts, makeWarp follows its input, and coadd runs out of memory."""
    rng = random.Random(1)
    ads = [job(rng.gauss(900, 60), 8192, 1800, 200 * n, bps_job_label="isr") for n in range(120)]
    ads += [job(rng.gauss(1000 + 12 * n, 50), 4096, 900, 1500 * n, bps_job_label="calibrate") for n in range(60)]
    for n in range(80):
        size = rng.uniform(100, 2000)
        peak_mb = rng.gauss(400 + 1.5 * size, 80)
        ads.append(job(peak_mb, 4096, 600, 500 * n, bps_job_label="makeWarp", AutoSizeInput=round(size)))
    ads += [job(rng.gauss(1700, 100), 2048, 2400, 900 * n, bps_job_label="coadd") for n in range(20)]
    ads += [held_for_memory(2048, start=20_000, bps_job_label="coadd") for _ in range(2)]
    ads += [job(300, 4096, 20, 900 * n, ExitCode=1, bps_job_label="calibrate") for n in range(9)]
    return ads
