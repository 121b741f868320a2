"""Real workflow managers under a site's autosize. Those that need packages of their own are in tests/soak."""

import pytest

from harness import managers
from harness.autosize import PATIENT, SMALL_NODE


@pytest.mark.parametrize("manager", [managers.dagman, managers.late_materialization])
def test_one_step_is_rescued_one_is_lowered_and_the_advice_works_as_pasted(pool, manager):
    pool.set_up(
        "job-usage", "autosize", config=f"{SMALL_NODE}{PATIENT}CLAIM_WORKLIFE = 0\nCONDOR_HOOKS_AUTOSIZE_JOBS = true"
    )
    managers.check(pool, manager)
