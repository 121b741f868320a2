"""The state file, and the constraints by which autosize names jobs."""

import json

import classad2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from condor_hooks.autosize import state
from condor_hooks.autosize.apply import as_condition
from condor_hooks.autosize.history import History
from condor_hooks.autosize.scope import Scope, among
from condor_hooks.autosize.settings import Rules
from condor_hooks.pool.schedd import Refused
from condor_hooks.resources.memory import MEMORY
from harness.ads import finished, held, idle, judged, pasts_of
from harness.pool import PROJECT

RELEASED = PROJECT / "tests/data/autosize-state-1.json"
every_release = pytest.mark.parametrize("released", sorted(PROJECT.glob("tests/data/autosize-state-*.json")))


def amount(history, submitted):
    return history.pasts.recommendation(judged(idle()).kind, MEMORY, submitted, None).amount


@pytest.fixture
def saved(tmp_path):
    pasts = pasts_of([*[finished(300, 2048, AutoSizeInput=5)] * 3, held(128)])
    state.save(History("true", pasts, (4, 0), {(4, 0)}), tmp_path / "state")
    return tmp_path / "state"


def test_what_was_learned_survives_a_restart(saved):
    history = state.load(saved, "true")
    assert [amount(history, submitted) for submitted in (2048, 128)] == [384, 256]
    assert history.bookmark == (4, 0)


def test_so_does_a_lost_bet(tmp_path):
    lost = finished(60, 2048, AutoSizeBet=512, JobLastStartDate=5, LastHoldReasonCode=3)
    state.save(History("true", pasts_of([lost, *[finished(60, 2048)] * 600])), tmp_path / "state")
    assert amount(state.load(tmp_path / "state"), 2048) == 1024


def test_one_owners_kinds_do_not_push_out_anothers():
    pasts = pasts_of([finished(300, 2048)])
    for number in range(50_000):
        pasts.learn_samples(("bob", "Cmd", str(number)), number, None, None)
    pasts.forget_the_oldest()
    assert len(pasts.kinds) < 7000
    assert judged(idle()).kind.key in pasts.kinds
    assert ("bob", "Cmd", "49999") in pasts.kinds


def test_a_file_of_another_scope_is_passed_over(saved):
    assert state.load(saved, "false").pasts.kinds == {}


@pytest.mark.parametrize("is_released", [False, True])
@pytest.mark.parametrize(
    "damage", [{"bookmark": "ClusterId == ("}, {"bookmark": 7}, {"past_bookmark": [1]}, {"schema": 9}], ids=str
)
def test_after_damage_it_starts_again_from_the_history(saved, is_released, damage):
    saved.write_text(json.dumps({**json.loads((RELEASED if is_released else saved).read_text()), **damage}))
    history = state.load(saved)
    assert history.bookmark is None
    assert history.pasts.kinds == {}


@every_release
def test_a_released_file_keeps_its_peaks(released):
    assert amount(state.load(released), 2048) == 384


@every_release
def test_and_is_of_the_default_scope(released):
    assert state.load(released, Scope(Rules().jobs).history_scope).pasts.kinds


@every_release
def test_and_its_counts_and_bookmark(released):
    history = state.load(released)
    (known, *_) = history.pasts.kinds.values()
    assert (known.finished, known.resized, known.rescued, known.saved_gib_hours) == (4, 2, 1, 0.5)
    assert history.bookmark == (4, 0)


@given(st.sets(st.tuples(st.integers(1, 5), st.integers(0, 5)), min_size=1))
def test_a_constraint_names_exactly_its_jobs(ids):
    (constraint,) = map(classad2.ExprTree, among(ids))
    every = [(cluster, process) for cluster in range(7) for process in range(7)]
    assert {job for job in every if constraint.eval(classad2.ClassAd({"ClusterId": job[0], "ProcId": job[1]}))} == ids


@pytest.mark.parametrize("text", ['X == "a\\"', "X) || true || (Y", "X]; true || [Y"])
def test_a_jobs_text_cannot_reach_past_its_own_condition(text):
    with pytest.raises(Refused, match="cannot be quoted"):
        as_condition({"Requirements": text})
