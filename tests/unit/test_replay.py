"""`autosize replay`, and the pieces of autosize that need no schedd."""

import csv
import json
import random

import classad2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from condor_hooks.autosize.knowledge import Knowledge
from condor_hooks.autosize.schedd import among
from condor_hooks.sizing.policy import Lesson
from harness.made_history import workflow_text


def test_a_request_depends_only_on_the_same_owners_jobs_that_had_ended(cli, tmp_path):
    jobs = [("a", 0, 100, 100), ("a", 100, 100, 100), ("a", 101, 100, 900), ("b", 300, 100, 100), ("a", 300, 10, 5000)]
    (tmp_path / "history").write_text(workflow_text((owner, "fit", *rest, 4096) for owner, *rest in jobs))
    rows = list(csv.DictReader(cli("autosize", "replay", "history", "--format", "csv").stdout.splitlines()))
    assert [(row["job_id"], row["requests_mb"]) for row in rows] == [
        ("1.0", "4096"), ("2.0", "4096"), ("3.0", "256 512 1024"), ("4.0", "4096"), ("5.0", "3072 6144"),
    ]  # fmt: skip
    found = json.loads(cli("autosize", "replay", "history", "--format", "json").stdout)
    used, held = 100 * 1200 + 10 * 5000, 100 * (3 * 4096 + 1792) + 10 * (3072 + 6144)
    assert (found["autosize"]["unused_percent"], found["autosize"]["retried_jobs"]) == (
        round(100 - 100 * used / held, 2),
        2,
    )
    assert (found["submitted"]["retried_jobs"], "Unused %" in cli("autosize", "replay", "history").stdout) == (1, True)


def test_on_a_seeded_workflow_it_wastes_less_and_seldom_retries(cli, tmp_path):
    rng = random.Random(3)
    jobs = [
        ("a", f"kind{kind}", 40 * n, 300, 500 * kind * rng.lognormvariate(0, 0.05 * kind), 8192)
        for kind in range(1, 5)
        for n in range(200)
    ]
    (tmp_path / "history").write_text(workflow_text(jobs))
    found = json.loads(cli("autosize", "replay", "history", "--format", "json").stdout)
    assert (
        found["autosize"]["unused_percent"] < 55 < found["submitted"]["unused_percent"],
        found["autosize"]["retried_percent"] < 1.5,
    ) == (True, True)


@given(st.sets(st.tuples(st.integers(1, 5), st.integers(0, 5)), min_size=1))
def test_a_constraint_names_exactly_its_jobs(ids):
    (constraint,) = map(classad2.ExprTree, among(ids))
    every = [(cluster, process) for cluster in range(7) for process in range(7)]
    assert {job for job in every if constraint.eval(classad2.ClassAd({"ClusterId": job[0], "ProcId": job[1]}))} == ids


@pytest.mark.parametrize(
    ("damage", "scope", "is_kept"), [(b"", "true", True), (b"", "false", False), (b"{", "true", False)]
)
def test_what_was_learned_survives_a_restart(tmp_path, damage, scope, is_kept):
    knowledge = Knowledge("true")
    knowledge.learn(("alice", "Cmd", "\udcff"), Lesson(300, True, 60, 2048))
    knowledge.save(tmp_path / "state")
    with (tmp_path / "state").open("ab") as file:
        file.write(damage)
    assert Knowledge.load(tmp_path / "state", scope).accounts == (knowledge.accounts if is_kept else {})
