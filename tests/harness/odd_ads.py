"""One user's many jobs and odd ads must not cost another a rescue, nor themselves their report."""

import json

from harness.autosize import GATED, hog
from harness.pool import run


def rescue_beside_odd_ads(pool, thousands_of_names):
    run("useradd", "-m", "neighbour", check=False)
    waits = "executable = /bin/true\n+AutoSizeLower = true\nrequirements = TARGET.IsNowhere"
    rows = [[f"n{row}_{each}" for each in range(1000)] for row in range(thousands_of_names)]
    many = "".join(f"+{name} = 1\n" for row in rows for name in row)
    all_used = " + ".join(f"size({{{','.join(row)}}})" for row in rows)
    chain = "".join(f"+Link{number} = Link{number + 1}\n" for number in range(200))
    for text in (
        f"{waits}\nrequest_disk = 1$(Process)\nqueue 300",
        f"{waits}\n{many}periodic_remove = {all_used} == 3\nqueue",
        f"{waits}\n{chain}periodic_remove = Link0\nqueue",
    ):
        run("condor_submit", "-", user="neighbour", cwd="/home/neighbour", input=f"{text}\n")
    sibling = hog(pool, 20, 128, "beside them", **GATED)
    # It must really use more than it asks for, or its peak would take the sibling's raise back.
    assert hog(pool, 180, 128, "beside them", MY_Needs=200).finished()["ExitCode"] == 0
    sibling.wait_in_queue(lambda ad: ad["RequestMemory"] > 180, "its raise")
    pool.drain_queue()
    groups = json.loads(run("condor-hooks", "report", "neighbour", "--format", "json", stdin=-3).stdout)["groups"]
    assert sum(group["jobs"] for group in groups) == 302
