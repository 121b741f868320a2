"""Site and job policies, times a job's fates, each against the same pool without autosize."""

import pytest

from harness.site_policies import FATES, POLICIES, WIDE_NODE, config_of, trial

WORKER = "use POLICY : PREEMPT_IF_MEMORY_EXCEEDED\nWANT_HOLD = false\n"
RANKS = {"exit 0": 3, "exit 3": 2, "held": 1, "removed": 0}


@pytest.fixture(scope="module")
def endings(pool):
    found = {}
    for snippets in (["job-usage"], ["job-usage", "autosize"]):
        pool.set_up(*snippets, config=WIDE_NODE + config_of(POLICIES))
        pool.restart_startd()
        found["autosize" in snippets] = trial(pool, POLICIES, FATES, snippets[-1], "autosize" in snippets)
        pool.drain_queue()
    return found


@pytest.mark.parametrize("fate", FATES)
@pytest.mark.parametrize("policy", POLICIES)
def test_no_job_is_worse_off(endings, policy, fate):
    (_, control), (job, ours) = (endings[is_sized][policy, fate] for is_sized in (False, True))
    assert RANKS[ours] >= RANKS[control], job.read("log")


@pytest.mark.parametrize("policy", POLICIES)
def test_the_control_succeeds_where_its_request_is_enough(endings, policy):
    assert endings[False][policy, "needs more than its siblings"][1] == "exit 0"


@pytest.mark.parametrize("policy", [name for name, (_, _, may_lower) in POLICIES.items() if may_lower])
def test_a_job_that_asked_too_little_is_rescued(endings, policy):
    assert endings[True][policy, "needs more than it asked"][1] == "exit 0"


@pytest.fixture(scope="module")
def endings_where_workers_evict(pool):
    policies = ["none", "removes_evicted_over_request", "job_holds_evicted"]
    pool.set_up("job-usage", "autosize", config=WIDE_NODE + WORKER + config_of(policies))
    found = trial(pool, policies, ["needs more than its siblings"], "evicted", True)
    return {policy: result for (policy, _), result in found.items()}


def test_a_lowered_job_that_a_worker_evicts_for_memory_finishes(endings_where_workers_evict):
    job, ending = endings_where_workers_evict["none"]
    assert ending == "exit 0"
    assert job.count("Job was evicted") >= 1


@pytest.mark.parametrize("policy", ["removes_evicted_over_request", "job_holds_evicted"])
def test_no_job_is_lowered_into_an_eviction_that_a_policy_punishes(endings_where_workers_evict, policy):
    job, ending = endings_where_workers_evict[policy]
    assert ending == "exit 0", job.read("log")
