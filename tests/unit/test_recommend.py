"""What is recommended, from what has been learned."""

import random

import pytest

from condor_hooks.resources.disk import DISK
from condor_hooks.resources.memory import MEMORY
from condor_hooks.sizing.queued import for_queued_job
from condor_hooks.sizing.recommend import Basis, Confidence, next_try, recommend
from harness.ads import MIB, START, finished, given_up, held, idle, judged, pasts_of, sampled

DAY = 86400
RESCUED = {"NumHoldsByReason": {"JobOutOfResources": 1}, "LastHoldReasonCode": 34}
both_ways = pytest.mark.parametrize("is_queued", [False, True])


def advice(ads, submitted, is_queued=False, input_size=None, resource=MEMORY, kind=None):
    past = pasts_of(ads).of(judged(kind or idle()).kind, resource)
    return (for_queued_job if is_queued else recommend)(resource, past, submitted, input_size)


@both_ways
def test_even_peaks_get_a_tenth_more(is_queued):
    assert advice([finished(1000, 4096)] * 5, 4096, is_queued).amount == 1152


@both_ways
def test_a_few_uneven_peaks_get_more_room_than_many(is_queued):
    peaks = [finished(mb, 8192, 30) for mb in (1000, 1500, 2000, 3000)]
    few, many = (advice(peaks * times, 8192, is_queued).amount for times in (1, 125))
    assert many == 3328 < few <= 1.5 * 3000 + 128


@both_ways
def test_rising_peaks_get_more_room_than_falling_ones(is_queued):
    peaks = [finished(1000 + 5 * number, 8192, 30) for number in range(100)]
    assert advice(peaks, 8192, is_queued).amount > advice(peaks[::-1], 8192, is_queued).amount


@both_ways
def test_many_flagged_peaks_justify_a_lower_request(is_queued):
    flagged = [finished(1000, 8192, ChirpPeakRssIsLowerBound=True)] * 50
    assert advice(flagged, 8192, is_queued).amount == 1408


@both_ways
def test_an_absurd_chirped_peak_raises_nothing(is_queued):
    found = advice([finished(300, 2048)] * 9 + [finished(900_000, 2048)], 2048, is_queued)
    assert found.amount == 384


@both_ways
def test_many_long_sampled_runs_justify_a_trial(is_queued):
    found = advice([sampled(1000, 20480)] * 8, 20480, is_queued)
    assert found.basis is Basis.SAMPLES
    assert 1500 < found.amount < 2000


@both_ways
@pytest.mark.parametrize(
    "runs",
    [[sampled(1000, 20480)] * 7, [sampled(1000, 20480, 500)] * 200, [finished(100, 20480, ExitCode=1)] * 200],
    ids=["few", "brief", "failed"],
)
def test_these_runs_justify_no_lower_request(runs, is_queued):
    assert advice(runs, 20480, is_queued).amount == 20480


def test_samples_near_the_request_justify_no_trial():
    assert advice([sampled(1000, 2560)] * 50, 2560).amount == 2560


@pytest.mark.parametrize(("exact", "confidence"), [(8, Confidence.HIGH), (7, Confidence.MEDIUM), (4, Confidence.LOW)])
def test_confidence_follows_the_share_of_exact_peaks(exact, confidence):
    assert advice([finished()] * exact + [finished(ExitCode=1)] * (10 - exact), 1024).confidence is confidence


@both_ways
def test_a_lower_bound_raises_the_floor(is_queued):
    assert advice([finished(300, 4096)] * 9 + [finished(2000, 4096, ExitCode=1)], 4096, is_queued).amount > 2000


@both_ways
def test_a_job_that_asked_for_much_more_does_not_count(is_queued):
    assert advice([finished(300, 512)] * 5 + [finished(3500, 4000)], 512, is_queued).amount == 384


@both_ways
def test_a_job_that_asked_for_twice_as_much_raises_nothing(is_queued):
    assert advice([finished(1500, 2048)] * 5 + [finished(3500, 4096)], 2048, is_queued).amount == 2048


@both_ways
def test_a_job_that_asks_for_more_than_any_finished_one_is_not_lowered(is_queued):
    assert advice([finished(300, 2048)] * 5, 3000, is_queued).amount == 3000


def test_nothing_is_said_of_a_request_unlike_any():
    assert advice([finished(300, 512)] * 5, 8192) is None


def test_a_stop_doubles_a_submit_files_request():
    assert advice([finished(900)] * 5 + [held(1024, START + DAY)], 1024).amount == 2048


LEAKED = {"AutoSizeOriginalMemory": 128, "NumHolds": 5, "NumJobStarts": 5}


@pytest.mark.parametrize(
    ("ads", "right"),
    [
        ([held(4096, **LEAKED)], 256),
        ([finished(3900, 4096, **LEAKED, **RESCUED)], 256),
        ([held(4096, **LEAKED), finished(60, 128)], 128),
        ([held(4096, **LEAKED), sampled(1, 128, 5)], 128),
        ([held(4096, **LEAKED), finished(60, 256, AutoSizeOriginalMemory=128)], 128),
        ([held(4096, **LEAKED)] * 3 + [finished(60, 128)] * 4, 128),
        ([held(4096, **LEAKED), held(128), held(128)], 256),
        ([held(4096, **LEAKED)] * 3, 1024),
    ],
    ids=["held", "finished", "one fits", "no meter", "a raised one fits", "three leak", "the rest need little", "all"],
)
def test_one_job_is_one_jobs_evidence_for_a_raise(ads, right):
    assert advice(ads, 128, is_queued=True).amount == right


def ran_again(bet, peak_mb=100, **changes):
    """It was held at the end of its lowered run."""
    hold = {"LastHoldReasonCode": 3, "NumHolds": 1, "NumJobStarts": 2, "JobLastStartDate": START - 99}
    return finished(peak_mb, 2048, AutoSizeBet=bet, AutoSizeOriginalMemory=2048, **{**hold, **changes})


@both_ways
@pytest.mark.parametrize("later", [20, 600])
def test_a_kind_that_failed_only_when_lowered_is_not_lowered_so_far_again(is_queued, later):
    found = advice([ran_again(512), *[finished(100, 2048)] * later], 2048, is_queued)
    assert (found.amount, found.basis) == (1024, Basis.LOST_BET)


@pytest.mark.parametrize(
    ("job", "right"),
    [
        (ran_again(512, ExitCode=1), 128),
        (ran_again(512, LastHoldReasonCode=None), 128),
        (ran_again(512, LastHoldReasonCode=1), 128),
        (ran_again(512, LastHoldReasonCode=None, NumJobStarts=1), 128),
        (ran_again(512, LastHoldReasonCode=None, ChirpPeakRssIsLowerBound=True), 1024),
        (ran_again(256, 280), 384),
    ],
    ids=["it failed anyway", "preempted", "held by hand", "refused", "evicted and unmeasured", "its peak says why"],
)
def test_which_second_runs_count_against_the_bet(job, right):
    assert advice([job, *[finished(100, 2048)] * 200], 2048, is_queued=True).amount == right


@pytest.mark.parametrize(("failures", "right"), [(5, 128), (6, 2048)])
def test_a_kind_that_often_fails_is_not_lowered(failures, right):
    ads = [finished(100, 2048)] * 100 + [finished(100, 2048, ExitCode=1)] * failures
    assert advice(ads, 2048, is_queued=True).amount == right


@both_ways
def test_a_stop_counts_only_until_a_later_job_finishes_above_it(is_queued):
    later = [finished(2458, 16384, start=START + DAY)] * 30
    assert advice([given_up(1024)] * 3 + later, 16384, is_queued).amount == 2816


def test_a_stop_ages_out():
    assert advice([given_up(1024)] + [finished(300, start=START + DAY)] * 500, 1024).amount == 384


@both_ways
def test_siblings_of_a_rescued_job_get_what_it_needed(is_queued):
    rescued = [finished(400, 512, AutoSizeOriginalMemory=128, **RESCUED)] * 3
    assert advice(rescued, 128, is_queued).amount == 512


@both_ways
def test_without_a_meter_they_get_what_it_fitted_in(is_queued):
    assert advice([sampled(5, 512, 5, AutoSizeOriginalMemory=128, **RESCUED)] * 2, 128, is_queued).amount == 512


def test_a_submit_file_is_raised_as_a_precaution():
    assert advice([finished(1000, 1024)] * 5, 1024).amount == 1152


@pytest.mark.parametrize("run", [finished(1000, 1024), finished(3000, 1024), sampled(900, 1024)])
def test_autosize_never_raises_jobs_that_all_succeed(run):
    assert advice([run] * 50, 1024, is_queued=True).amount == 1024


def test_a_submit_file_must_fit_the_largest_job_ever():
    assert advice([finished(5000, 8192)] + [finished(300, 8192)] * 600, 8192).amount > 5000


def test_autosize_cuts_a_costly_kind_closer():
    brief, long = (advice([finished(8000, 16384, seconds)] * 9, 16384, True).amount for seconds in (60, DAY))
    assert 8000 < long < brief


def sized(rng, peak_of):
    sizes = [rng.uniform(100, 4000) for _ in range(30)]
    return [finished(peak_of(size) * rng.uniform(0.98, 1.02), 16384, AutoSizeInput=size) for size in sizes]


@pytest.mark.parametrize("peak_of", [lambda size: 500 + 2 * size, lambda size: 90 * size**0.5], ids=["line", "root"])
@pytest.mark.parametrize("size", [200, 3000])
def test_peaks_that_follow_the_input_give_a_request_by_size(peak_of, size):
    found = advice(sized(random.Random(1), peak_of), 16384, True, size)
    assert found.basis is Basis.INPUT_SIZE
    assert peak_of(size) < found.amount < 1.2 * peak_of(size) + 128


def test_an_input_larger_than_any_so_far_gets_more_in_proportion():
    assert advice(sized(random.Random(1), lambda size: 500 + size), 16384, True, 8000).amount > 8500


def test_a_size_that_the_peaks_do_not_follow_is_ignored():
    rng = random.Random(2)
    runs = sized(rng, lambda _: rng.uniform(1000, 3000))
    assert advice(runs, 16384, True, 100) == advice(runs, 16384, True)


@pytest.mark.parametrize(
    ("changes", "size"),
    [
        ({"AutoSizeInput": 7, "TransferInputSizeMB": 500}, 7),
        ({"TransferInputSizeMB": 500}, 500),
        ({"TransferInputSizeMB": 1}, None),
        ({"TransferInputSizeMB": 500, "TransferInput": "a,osdf:///b"}, None),
        ({"TransferInputSizeMB": 500, "JobMaterializeDigestFile": "/spool/1"}, None),
    ],
)
def test_which_input_size_counts(changes, size):
    assert judged(idle(**changes)).input_size == size


@pytest.mark.parametrize(("pause", "is_trusted"), [(601, True), (DAY, False)])
def test_a_trial_is_forgotten_when_a_lowered_job_runs_out_after_a_pause(pause, is_trusted):
    trial = [finished(100, 4096, JobBatchName=step) for step in "ab" for _ in range(3)]
    real = held(128, START + pause, AutoSizeOriginalMemory=4096, JobBatchName="a")
    found = advice([*trial, real], 4096, True, kind=idle(JobBatchName="b"))
    assert (found is not None) is is_trusted


def test_a_stop_for_disk_doubles_the_disk():
    stopped = held(HoldReasonSubCode=104, RequestDisk=100 * MIB, DiskProvisioned=104 * MIB)
    assert advice([stopped], 100 * MIB, True, resource=DISK).amount == 208 * MIB


@pytest.mark.parametrize(("limit", "used", "right"), [(128, 0, 256), (128, 400, 512), (1000, 0, 2048)])
def test_next_try(limit, used, right):
    assert next_try(MEMORY, limit, used) == right
