"""The estimate of a cgroup's peak, on samples in MiB of (held, other, kernel's peak, faulted[, cached])."""

import pytest

from condor_hooks.usage.memory.peak import CgroupPeak
from condor_hooks.usage.sources.cgroup import MemorySample

START = (2, 0, 2, 2)
CASES = {
    "seen by a sample": ([START, (300, 0, 300, 300)], None, (300, False, False)),
    "between samples": ([START, (2, 0, 300, 300)], None, (300, False, False)),
    "on top of cache": ([START, (2, 400, 402, 2), (2, 400, 700, 300)], None, (300, False, False)),
    "cache alone": ([START, (2, 200, 202, 2), (2, 400, 402, 2)], None, (2, False, False)),
    "a file came and went unseen": ([START, (2, 0, 402, 3)], None, (2, True, False)),
    "hidden by an earlier mark": ([START, (2, 400, 402, 2), (2, 0, 402, 2), (2, 0, 402, 300)], None, (2, True, False)),
    "hidden, but the process knows": (
        [START, (2, 400, 402, 2), (2, 0, 402, 2), (2, 0, 402, 300)],
        300,
        (300, False, False),
    ),
    "a mapped file is no spike": ([START, (2, 400, 402, 27)], 402, (2, True, False)),
    "among many faults": ([START, (2, 0, 300, 2000)], None, (300, False, True)),
    "among many faults, cache that was counted": ([START, (2, 0, 300, 2000, 298)], None, (2, True, False)),
    "on top of cache that was counted": ([START, (2, 100, 400, 300, 100)], None, (300, False, False)),
    "among many faults, confirmed": ([START, (2, 0, 300, 2000)], 300, (300, False, False)),
    "a reused cgroup's mark": ([(2, 0, 900, 2), (100, 0, 900, 100)], None, (100, False, False)),
    "no memory.peak, steady": ([(2, 0, None, 2), (300, 0, None, 300)], None, (300, False, False)),
    "no memory.peak, a spike": ([(2, 0, None, 2), (2, 0, None, 300)], None, (2, True, False)),
    "no memory.peak, the process knows": ([(2, 0, None, 2), (2, 0, None, 300)], 300, (300, False, False)),
}


def sample(held, other, peak, faulted, cached=0):
    return MemorySample(held * 1024, 0, other * 1024, peak and peak * 1024, faulted * 1024, cached * 1024)


@pytest.mark.parametrize("case", CASES)
def test_peak_and_flags(case):
    samples, process_mark, expected = CASES[case]
    peak = CgroupPeak(sample(*samples[0]), before_job=True)
    for figures in samples[1:]:
        peak.add(sample(*figures))
    if process_mark:
        peak.add_process_high_water(process_mark * 1024)
    assert (peak.kb // 1024, peak.is_lower_bound, peak.may_include_files) == expected


def test_a_mark_from_before_the_first_sample_is_never_the_figure():
    peak = CgroupPeak(sample(2, 0, 900, 2), before_job=False)
    assert (peak.kb, peak.is_lower_bound) == (2048, True)


@pytest.mark.parametrize(("marks", "expected"), [(52, (50, True, False)), (150, (150, True, True))])
def test_cache_that_passes_for_a_spike_is_dropped_if_no_process_was_that_large(marks, expected):
    peak = CgroupPeak(sample(50, 300, 350, 50), before_job=True)
    peak.add(sample(50, 0, 450, 900))
    peak.limit_last_claim(marks * 1024)
    assert (peak.kb // 1024, peak.is_lower_bound, peak.may_include_files) == expected
