"""The state file, and the constraints by which autosize names jobs."""

import json

import classad2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from condor_hooks.autosize import state
from condor_hooks.autosize.apply import as_condition
from condor_hooks.autosize.history import History
from condor_hooks.autosize.schedd import Refused, Schedd, among
from condor_hooks.autosize.settings import Rules
from condor_hooks.resources.memory import MEMORY
from condor_hooks.sizing.recommend import recommend
from harness.ads import finished, held, idle, judged, pasts_of
from harness.pool import PROJECT

RELEASED = PROJECT / "tests/data/autosize-state-1.json"


def amount(history, submitted):
    return recommend(MEMORY, history.pasts.of(judged(idle()).kind, MEMORY), submitted, will_be_rescued=True).amount


@pytest.fixture
def saved(tmp_path):
    pasts = pasts_of([*[finished(300, 2048, AutoSizeInput=5)] * 3, held(128)])
    state.save(History("true", pasts, (4, 0), {(4, 0)}), tmp_path / "state")
    return tmp_path / "state"


def test_what_was_learned_survives_a_restart(saved):
    history = state.load(saved, "true")
    assert [amount(history, submitted) for submitted in (2048, 128)] == [384, 256]
    assert history.bookmark == (4, 0)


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


def test_a_released_file_keeps_its_peaks():
    assert amount(state.load(RELEASED), 2048) == 384


def test_and_is_of_the_default_scope():
    assert state.load(RELEASED, Schedd(Rules().jobs).history_scope).pasts.kinds


def test_and_its_counts_and_bookmark():
    history = state.load(RELEASED)
    (known,) = history.pasts.kinds.values()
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
