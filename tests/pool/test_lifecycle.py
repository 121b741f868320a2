"""A sample of the lifecycle matrix. `make soak` runs the whole."""

import pytest

from harness.lifecycle import AFTER_EXIT, compare
from harness.pool import condor_version, in_sandbox


@pytest.mark.parametrize("event", ["vacate", "hold", "drain"])
def test_no_outcome_that_the_control_lacks(pool, event):
    ours, control, extra = compare(pool, event, "wrapper")
    assert not extra, (ours, control)
    assert control["mid-run"] == {("held", 1, False, 1) if event == "hold" else ("completed", 7, True, 2)}


if in_sandbox() and condor_version() >= (25, 4):

    def test_the_matrix_catches_an_exit_hook_that_waits(pool):
        """As version 1.0 set it up."""
        hook = "STARTER_JOB_HOOK_KEYWORD = OLD\nOLD_HOOK_JOB_EXIT = /usr/libexec/condor/job_exit\n"
        config = f"{hook}OLD_HOOK_JOB_EXIT_TIMEOUT = 2"
        *_, extra = compare(pool, "vacate", "stock", AFTER_EXIT, config=config, control_rounds=0)
        assert ("completed", 7, False, 1) in set().union(*extra.values())
