"""What is recommended, from what has been learned."""

import random

import pytest

from condor_hooks.resources.disk import DISK
from condor_hooks.resources.memory import MEMORY
from condor_hooks.sizing.recommend import Basis, Confidence, next_try, recommend
from harness.ads import MIB, START, finished, given_up, held, idle, judged, pasts_of, sampled

DAY = 86400
RESCUED = {"NumHoldsByReason": {"JobOutOfResources": 1}, "LastHoldReasonCode": 34}
both_ways = pytest.mark.parametrize("will_be_rescued", [False, True])


def advice(ads, submitted, will_be_rescued=False, input_size=None, resource=MEMORY, kind=None):
    past = pasts_of(ads).of(judged(kind or idle()).kind, resource)
    return recommend(resource, past, submitted, input_size, will_be_rescued=will_be_rescued)


@both_ways
def test_even_peaks_get_a_tenth_more(will_be_rescued):
    assert advice([finished(1000, 4096)] * 5, 4096, will_be_rescued).amount == 1152


@both_ways
def test_a_few_uneven_peaks_get_more_room_than_many(will_be_rescued):
    peaks = [finished(mb, 8192, 30) for mb in (1000, 1500, 2000, 3000)]
    few, many = (advice(peaks * times, 8192, will_be_rescued).amount for times in (1, 125))
    assert many == 3328 < few <= 1.5 * 3000 + 128


@both_ways
def test_rising_peaks_get_more_room_than_falling_ones(will_be_rescued):
    peaks = [finished(1000 + 5 * number, 8192, 30) for number in range(100)]
    assert advice(peaks, 8192, will_be_rescued).amount > advice(peaks[::-1], 8192, will_be_rescued).amount


@both_ways
def test_many_flagged_peaks_justify_a_lower_request(will_be_rescued):
    flagged = [finished(1000, 8192, ChirpPeakRssIsLowerBound=True)] * 50
    assert advice(flagged, 8192, will_be_rescued).amount == 1408


@both_ways
def test_an_absurd_chirped_peak_raises_nothing(will_be_rescued):
    found = advice([finished(300, 2048)] * 9 + [finished(900_000, 2048)], 2048, will_be_rescued)
    assert found.amount == 384


@both_ways
def test_many_long_sampled_runs_justify_a_trial(will_be_rescued):
    found = advice([sampled(1000, 20480)] * 8, 20480, will_be_rescued)
    assert found.basis is Basis.SAMPLES
    assert 1500 < found.amount < 2000


@both_ways
@pytest.mark.parametrize(
    "runs",
    [[sampled(1000, 20480)] * 7, [sampled(1000, 20480, 500)] * 200, [finished(100, 20480, ExitCode=1)] * 200],
    ids=["few", "brief", "failed"],
)
def test_these_runs_justify_no_lower_request(runs, will_be_rescued):
    assert advice(runs, 20480, will_be_rescued).amount == 20480


def test_samples_near_the_request_justify_no_trial():
    assert advice([sampled(1000, 2560)] * 50, 2560).amount == 2560


@pytest.mark.parametrize(("exact", "confidence"), [(8, Confidence.HIGH), (7, Confidence.MEDIUM), (4, Confidence.LOW)])
def test_confidence_follows_the_share_of_exact_peaks(exact, confidence):
    assert advice([finished()] * exact + [finished(ExitCode=1)] * (10 - exact), 1024).confidence is confidence


@both_ways
def test_a_lower_bound_raises_the_floor(will_be_rescued):
    assert advice([finished(300, 4096)] * 9 + [finished(2000, 4096, ExitCode=1)], 4096, will_be_rescued).amount > 2000


@both_ways
def test_a_job_that_asked_for_much_more_does_not_count(will_be_rescued):
    assert advice([finished(300, 512)] * 5 + [finished(3500, 4000)], 512, will_be_rescued).amount == 384


@both_ways
def test_a_job_that_asked_for_twice_as_much_raises_nothing(will_be_rescued):
    assert advice([finished(1500, 2048)] * 5 + [finished(3500, 4096)], 2048, will_be_rescued).amount == 2048


@both_ways
def test_a_job_that_asks_for_more_than_any_finished_one_is_not_lowered(will_be_rescued):
    assert advice([finished(300, 2048)] * 5, 3000, will_be_rescued).amount == 3000


def test_nothing_is_said_of_a_request_unlike_any():
    assert advice([finished(300, 512)] * 5, 8192) is None


@both_ways
def test_a_stop_doubles_the_request(will_be_rescued):
    assert advice([finished(900)] * 5 + [held(1024, START + DAY)], 1024, will_be_rescued).amount == 2048


@both_ways
def test_a_stop_counts_only_until_a_later_job_finishes_above_it(will_be_rescued):
    later = [finished(2458, 16384, start=START + DAY)] * 5
    assert advice([given_up(1024)] * 3 + later, 16384, will_be_rescued).amount == 2816


def test_a_stop_ages_out():
    assert advice([given_up(1024)] + [finished(300, start=START + DAY)] * 500, 1024).amount == 384


@both_ways
def test_siblings_of_a_rescued_job_get_what_it_needed(will_be_rescued):
    rescued = [finished(400, 512, AutoSizeOriginalMemory=128, **RESCUED)] * 3
    assert advice(rescued, 128, will_be_rescued).amount == 512


@both_ways
def test_without_a_meter_they_get_what_it_fitted_in(will_be_rescued):
    assert advice([sampled(5, 512, 5, AutoSizeOriginalMemory=128, **RESCUED)], 128, will_be_rescued).amount == 512


def test_a_submit_file_is_raised_as_a_precaution():
    assert advice([finished(1000, 1024)] * 5, 1024).amount == 1152


@pytest.mark.parametrize("run", [finished(1000, 1024), finished(3000, 1024), sampled(900, 1024)])
def test_autosize_never_raises_jobs_that_all_succeed(run):
    assert advice([run] * 50, 1024, will_be_rescued=True).amount == 1024


def test_a_submit_file_must_fit_the_largest_job_ever():
    assert advice([finished(5000, 8192)] + [finished(300, 8192)] * 600, 8192).amount > 5000


def test_autosize_leaves_a_rare_large_job_to_a_retry():
    assert advice([finished(5000, 8192)] + [finished(300, 8192)] * 99, 8192, will_be_rescued=True).amount == 384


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
