"""Peaks without cgroups, by `condor-hooks run`, GNU time and prmon."""

import json
import tempfile
from pathlib import Path

from benchmarks import PRMON
from harness.pool import BURN, run

SHAPES = ("instant", "brief_spike", "spike_before_exit", "steady", "child_spike", "shared_forks", "three_processes")

run("make", "install")
folder = Path(tempfile.mkdtemp())
print(f"{'MiB':<20}{'truth':>8}{'run':>8}{'GNU time':>10}{'prmon':>8}")
for shape in SHAPES:
    ours = run("condor-hooks", "run", "--json", "--", BURN, shape)
    gnu_time = int(run("/usr/bin/time", "-f", "%M", BURN, shape).stderr) / 1024
    pss = float("nan")
    if PRMON.exists():
        run(PRMON, "--interval", "1", "--", BURN, shape, cwd=folder)
        pss = json.loads((folder / "prmon.json").read_text()).get("Max", {}).get("pss", 0) / 1024
    truth, peak = int(ours.stdout.split()[1]) / 1024, json.loads(ours.stderr)["peak_rss_kb"] / 1024
    print(f"{shape:<20}{truth:8.0f}{peak:8.0f}{gnu_time:10.0f}{pss:8.0f}")

if PRMON.exists():
    run(PRMON, "--interval", "1", "--", BURN, "unwaited_cpu", cwd=folder)
    theirs = json.loads((folder / "prmon.json").read_text())["Max"]
    ours = json.loads(run("condor-hooks", "run", "--json", "--", BURN, "unwaited_cpu").stderr)
    print(f"a daemon that burns 6 s: run {ours['cpu_seconds']} s, prmon {theirs['utime'] + theirs['stime']} s")
