"""Snakemake and dask under a user's `watch`, and bps under a site's autosize. tests/sandbox/make-managers has them."""

import pytest

from harness import managers
from harness.autosize import PATIENT, SMALL_NODE

# A worker that reuses a slot from another step would hide that its own request is too small.
CONFIG = f"{SMALL_NODE}{PATIENT}CLAIM_WORKLIFE = 0\nMachineMaxVacateTime = 1\n"
# The bindings from PyPI cannot prove a user to a 23.9 schedd through the file system.
CONFIG += "SEC_DEFAULT_AUTHENTICATION_METHODS = FS CLAIMTOBE\n"


@pytest.mark.parametrize("manager", [managers.snakemake, managers.dask])
def test_under_watch(pool, manager):
    pool.set_up("job-usage", config=CONFIG)
    managers.check(pool, manager)


def test_bps(pool):
    pool.set_up("job-usage", "autosize", config=f"{CONFIG}CONDOR_HOOKS_AUTOSIZE_JOBS = true")
    managers.check(pool, managers.bps)
