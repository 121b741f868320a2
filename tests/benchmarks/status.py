"""`status` on 10,000 slots in a real collector, each of a machine of its own."""

import json
import time

from benchmarks import finish, medians, show
from harness.pool import Pool, run, wait_for

SLOTS = 10_000
pool = Pool()
pool.install()
packages = """
CONDOR_HOOKS_PYTHON_PACKAGES = numpy yaml rich psutil pytest packaging wheel
CONDOR_HOOKS_COMMANDS = make git java
"""
pool.set_up("software", "health", "job-usage", config=packages)
slot = pool.wait_for_slot(
    lambda ad: ad["has_java"] and ad["has_numpy"] and ad["NODE_STATUS"], "the probes"
).text.strip()
for first in range(1, SLOTS, 1000):
    ads = (
        slot.replace("pool.test", f"w{number}.test") + "\nClassAdLifetime = 9999\n"
        for number in range(first, min(first + 1000, SLOTS))
    )
    run("condor_advertise", "-multiple", "UPDATE_STARTD_AD", "-", input="\n".join(ads))
wait_for(lambda: json.loads(run("condor-hooks", "status", "--format", "json").stdout)["nodes"] == SLOTS, "every slot")


def seconds_of(*command):
    started = time.monotonic()
    run("sh", "-c", '"$@" >/dev/null', "sh", *command)
    return time.monotonic() - started


seconds = medians(
    3, query=lambda: seconds_of("condor_status", "-long"), ours=lambda: seconds_of("condor-hooks", "status")
)
show(f"condor_status -long of {SLOTS:,} slots", seconds["query"], "s")
show("condor-hooks status, beyond that", seconds["ours"] - seconds["query"], "s", most=2)
finish()
