"""The report, the live plan and the replay agree, whatever the history."""

import contextlib
import csv
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from condor_hooks.autosize.decision import Situation
from condor_hooks.autosize.plan import plan
from condor_hooks.autosize.pool import Pool
from condor_hooks.autosize.settings import Rules
from condor_hooks.cli import main
from condor_hooks.pool.policies import Policies
from condor_hooks.pool.slots import Slots
from condor_hooks.resources.memory import MEMORY
from condor_hooks.sizing.queued import for_queued_job, lowest_step
from condor_hooks.sizing.recommend import recommend
from harness.ads import NOW, START, finished, given_up, idle, judged, pasts_of, queue_of, sampled, text_of

POOL = Pool(Policies(), Slots.made_of({"requirements": "true", "partitionableslot": "true", "memory": "9999999"}))
REQUEST = 8192
ENDINGS = {
    "exact": lambda mb, start: finished(mb, REQUEST, start=start),
    "flagged": lambda mb, start: finished(mb, REQUEST, start=start, ChirpPeakRssIsLowerBound=True),
    "sampled": lambda mb, start: sampled(mb, REQUEST, 600, start=start),
    "brief": lambda mb, start: sampled(mb, REQUEST, 5, start=start),
    "failed": lambda mb, start: finished(mb, REQUEST, start=start, ExitCode=1),
    "removed": lambda mb, start: finished(mb, REQUEST, start=start, JobStatus=3, ExitCode=None, CompletionDate=None),
    "out of memory": lambda mb, start: given_up(REQUEST, start),
    "a child was killed": lambda mb, start: finished(mb, REQUEST, start=start, ChirpOomKills=1),
    "absurd": lambda mb, start: finished(900_000, REQUEST, start=start),
    "another owner's": lambda mb, start: finished(mb, REQUEST, start=start, Owner="bob"),
    "far larger": lambda mb, start: finished(8 * mb, 8 * REQUEST, start=start),
}
histories = st.lists(
    st.tuples(st.sampled_from(["exact"] * 8 + list(ENDINGS)), st.integers(50, 3000)), min_size=1, max_size=30
)


def ads_of(history):
    """All start before any ends, so that in the replay each has its submitter's request, as it really had."""
    ads = [ENDINGS[ending](mb, START) for ending, mb in history]
    return sorted(ads, key=lambda ad: ad["LastRemoteWallClockTime"])


@pytest.fixture(scope="module")
def command(tmp_path_factory):
    path = tmp_path_factory.mktemp("one") / "history"

    def run(*words, ads):
        path.write_bytes(text_of(ads))
        with contextlib.redirect_stdout(io.StringIO()) as output:
            assert main([*words, str(path)]) == 0
        return output.getvalue()

    return run


def reported(command, ads):
    groups = json.loads(command("report", "--format", "json", ads=[*ads, idle(REQUEST)]))["groups"]
    (group,) = (each for each in groups if each["owner"] == "alice" and each["unfinished"])
    return group.get("suggested_request_mb", REQUEST)


def planned(ads):
    situation = Situation(pasts_of(ads), POOL, Rules(lowers_all=True), NOW)
    (decision,) = plan(queue_of([idle(REQUEST)], POOL), situation).decisions.values()
    return decision.bet or int(decision.values.get("RequestMemory", REQUEST))


def replayed(command, ads):
    text = command("autosize", "replay", "--format", "csv", ads=[*ads, finished(1, REQUEST, start=NOW)])
    return int(list(csv.DictReader(text.splitlines()))[-1]["requests_mb"])


def recommended(ads, policy):
    found = policy(MEMORY, pasts_of(ads).of(judged(idle()).kind, MEMORY), REQUEST)
    return found.amount if found else REQUEST


@given(histories)
@settings(max_examples=80)
def test_all_three_give_the_one_functions_answer(command, history):
    ads = ads_of(history)
    assert reported(command, ads) == recommended(ads, recommend)
    step = lowest_step(MEMORY, pasts_of(ads).samples_like(judged(idle()).kind, MEMORY, REQUEST), REQUEST)
    assert planned(ads) == replayed(command, ads) == max(recommended(ads, for_queued_job), step)


@given(histories)
@settings(max_examples=80)
def test_where_all_goes_well_autosize_differs_from_the_report_only_by_its_step(command, history):
    ads = ads_of([*(job for job in history if job[0] == "exact"), *[("exact", 1000)] * 3])
    assert planned(ads) == max(reported(command, ads), REQUEST // 4)


def test_the_report_of_a_long_history_is_that_of_learning_every_job(command):
    ads = [finished(100 + number * 37 % 900, REQUEST, start=START + number) for number in range(1500)]
    ads[3] = finished(3000, REQUEST, start=START + 3)
    assert reported(command, ads) == recommended(ads, recommend) > 3000
