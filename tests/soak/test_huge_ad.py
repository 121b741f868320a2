"""A bare schedd takes up to a minute of a core to accept this ad, so the test needs the machine to itself."""

from harness.autosize import ALWAYS_OVER, SMALL_NODE
from harness.odd_ads import rescue_beside_odd_ads


def test_an_ad_of_more_than_65_000_names_costs_no_other_job(pool):
    config = f"{SMALL_NODE}{ALWAYS_OVER}CLAIM_WORKLIFE = 0\nCONDOR_HOOKS_AUTOSIZE_JOBS = true"
    pool.set_up("job-usage", "autosize", config=config)
    pool.restart_startd()
    rescue_beside_odd_ads(pool, thousands_of_names=66)
