"""Jobs of tests/programs/burn.py whose CPU, disk, culprit and timeline are known."""

import json

import pytest

from condor_hooks.record.timeline import Timeline

SHAPES = ("unwaited_cpu", "brief_files", "steps")
_SHOWN = ("ChirpCpuSeconds", "RemoteUserCpu", "RemoteSysCpu", "ChirpPeakDiskKb", "DiskUsage_RAW", "ChirpPeakCommand")


def check(shape, job, ad, where):
    with open(f"/out/known-{where}.jsonl", "a") as table:
        print(json.dumps({"shape": shape, **{name: ad[name] for name in _SHOWN}}), file=table)
    assert (ad["ExitCode"], ad["NumJobStarts"], job.read("err"), ad["ChirpPeakGpuMemoryKb"]) == (0, 1, "", None)
    timeline = Timeline.decode(ad["ChirpTimeline"])
    assert max(timeline.memory_kb) == pytest.approx(ad["ChirpPeakRssKb"], rel=0.002)
    assert sum(timeline.cpu_seconds) == pytest.approx(ad["ChirpCpuSeconds"], rel=0.03, abs=0.2)
    if shape == "unwaited_cpu":
        assert ad["ChirpCpuSeconds"] == pytest.approx(6, abs=0.4), ad
        assert ad["ChirpCpuSeconds"] > ad["RemoteUserCpu"] + ad["RemoteSysCpu"] - 0.5, ad.text
    elif shape == "brief_files":
        assert ad["ChirpPeakDiskKb"] == pytest.approx(150 * 1024, abs=1024), ad
    else:
        assert ad["ChirpPeakCommand"] == "\ufffd??(x)??two?", ad
        at_peak = timeline.memory_kb.index(max(timeline.memory_kb))
        assert (
            timeline.memory_kb[0] < 70 * 1024,
            at_peak * timeline.step >= 3,
            timeline.memory_kb[-2] < 120 * 1024,
        ) == (True,) * 3, ad
