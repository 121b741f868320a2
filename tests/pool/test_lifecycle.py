"""A sample of the lifecycle matrix. `make soak` runs the whole."""

import pytest

from harness.lifecycle import AFTER_EXIT, compare
from harness.pool import condor_version, in_sandbox, write_executable


@pytest.mark.parametrize("event", ["vacate", "hold", "drain"])
def test_no_outcome_that_the_control_lacks(pool, event):
    ours, control, extra = compare(pool, event, "wrapper")
    assert not extra, (ours, control)
    assert control["mid-run"] == {("held", 1, False, 1) if event == "hold" else ("completed", 7, True, 2)}


if in_sandbox() and condor_version() >= (25, 4):

    def test_the_matrix_catches_an_exit_hook_that_waits(pool):
        hook = write_executable("/opt/waiting-hook", "#!/bin/sh\nexec sleep 600")
        config = f"STARTER_JOB_HOOK_KEYWORD = SITE\nSITE_HOOK_JOB_EXIT = {hook}\nSITE_HOOK_JOB_EXIT_TIMEOUT = 2"
        *_, extra = compare(pool, "vacate", "stock", AFTER_EXIT, config=config, control_rounds=0)
        assert ("completed", 7, False, 1) in set().union(*extra.values())
