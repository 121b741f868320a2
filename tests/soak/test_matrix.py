"""The whole lifecycle matrix. Each row goes to /out/matrix-*.jsonl."""

import json

import pytest

from harness.lifecycle import EVENTS, compare
from harness.pool import CGROUP_VERSION, IS_EMULATED, all_routes


@pytest.mark.parametrize("route", all_routes())
@pytest.mark.parametrize("event", [event for event in EVENTS if IS_EMULATED or event != "oom"])
def test_no_outcome_that_the_control_lacks(pool, event, route):
    ours, control, extra = compare(pool, event, route, config="CONDOR_HOOKS_EXIT_HOOK = false")
    with open(f"/out/matrix-{pool.version[0]}-{CGROUP_VERSION if IS_EMULATED else 'none'}.jsonl", "a") as table:
        print(json.dumps({"event": event, "route": route, "ours": ours, "control": control}, default=list), file=table)
    assert not extra, (extra, ours, control)


@pytest.mark.parametrize("event", ["vacate", "hold", "rm"])
def test_nor_while_the_wrapper_starts(pool, event):
    ours, control, extra = compare(pool, event, "wrapper", ("input transfer", "just spawned", "mid-run"), rounds=4)
    assert not extra, (extra, ours, control)
