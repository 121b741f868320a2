"""`autosize replay`."""

import csv
import json

import pytest

from condor_hooks.classads import Expression
from condor_hooks.cli import main
from harness import families
from harness.ads import START, finished, text_of
from harness.made_history import workflow_text


@pytest.fixture
def replay(tmp_path, capsys):
    def run(text, form="csv"):
        (tmp_path / "history").write_bytes(text.encode() if isinstance(text, str) else text)
        assert main(["autosize", "replay", str(tmp_path / "history"), "--format", form]) == 0
        out = capsys.readouterr().out
        if form == "csv":
            return [row["requests_mb"] for row in csv.DictReader(out.splitlines())]
        return json.loads(out) if form == "json" else out

    return run


def jobs(*rows):
    """Each (start, seconds, peak), asking for 4,096."""
    return workflow_text(("a", "fit", *row, 4096) for row in rows)


def test_a_request_depends_only_on_jobs_that_had_ended(replay):
    assert replay(jobs((0, 100, 100), (100, 100, 100), (101, 100, 100))) == ["4096", "4096", "2048"]


def test_nor_on_another_owners(replay):
    assert replay(workflow_text([("a", "fit", 0, 9, 100, 4096), ("b", "fit", 99, 9, 100, 4096)])) == ["4096", "4096"]


def test_a_lowered_job_that_is_too_large_is_tried_again(replay):
    assert replay(jobs((0, 100, 100), (101, 100, 2500)))[1] == "2048 4096"


def test_a_peak_is_not_known_before_the_retry_has_ended(replay):
    """The second job is killed at 201 and ends at 301."""
    early = [(0, 100, 100)] * 20
    found = replay(jobs(*early, (101, 100, 1500), (150, 1, 99), (250, 1, 99), (302, 1, 99)))
    assert found[20:] == ["1024 4096", "1024", "1152", "2304"]


def test_a_failed_try_costs_the_whole_run(replay):
    found = replay(jobs((0, 100, 100), (101, 100, 2500)), "json")["autosize"]
    assert found["unused_percent"] == round(100 - 100 * 2600 / (4096 + 2048 + 4096), 2)
    assert found["retried_percent"] == 50


@pytest.mark.parametrize(
    "changes",
    [
        {"AutoSize": False},
        {"JobUniverse": 11},
        {"PeriodicRemove": Expression("JobStatus == 5")},
        {"AutoSizeLower": False},
    ],
    ids=str,
)
def test_a_job_that_the_live_plan_would_leave_keeps_its_request(replay, changes):
    assert replay(text_of([finished(100, 4096), finished(100, 4096, start=START + 999, **changes)]))[1] == "4096"


def test_the_table_has_both_scores(replay):
    assert {"submitted", "autosize"} <= set(replay(jobs((0, 100, 100)), "table").split())


@pytest.mark.parametrize("family", families.FAMILIES)
def test_on_each_family_it_wastes_less_than_the_submitter(replay, family):
    found = replay(workflow_text(sorted(family(7), key=lambda job: job[2])[:400]), "json")
    assert found["autosize"]["unused_percent"] < found["submitted"]["unused_percent"]
