"""`check` on a DAG of 100,000 nodes, and `why` on a failed one of 325,710 that is laid out as bps does it.

DAGMan would take days over those. So it runs one node that succeeds and one that fails, and what it writes of each
is written again for every node.
"""

import json
import os
import re
import subprocess
import time
import uuid

from benchmarks import finish, show
from harness.pool import Job, Pool, run, write_executable

NODES, FAILED, BLOCKED, CHECKED = 325_710, 2000, 20_000, 100_000
LABELS = ("isr", "characterizeImage", "calibrate", "makeWarp")
SUBMIT = "executable = task\narguments = $(code)\nrequest_memory = 128\nerror = $(JOB).err\n"
SUBMIT += "should_transfer_files = YES\ntransfer_input_files = $(data)\nqueue\n"

pool = Pool()
pool.install()
folder = pool.new_folder()
write_executable(folder / "task", "#!/bin/sh\necho 'no such dataset' >&2\nexit $1\n")
(folder / "data").touch()
for label in LABELS:
    (folder / f"{label}.sub").write_text(f'+bps_job_label = "{label}"\n{SUBMIT}')


def measured(*words):
    """What it printed, its seconds on the clock and its peak MB."""
    started = time.monotonic()
    with open("/tmp/printed", "w+") as output:
        process = subprocess.Popen(["condor-hooks", *words, "--json"], stdout=output, user="submitter", cwd=folder)
        peak_mb = os.wait4(process.pid, 0)[2].ru_maxrss * 1024 / 1e6
        seconds = time.monotonic() - started
        output.seek(0)
        return json.load(output), seconds, peak_mb


def name_of(number):
    return f"{uuid.UUID(int=number)}_{LABELS[number % 4]}_{number}_42"


def write_dag(count, last_data="data"):
    """Each of the last nodes is the child of one that fails."""
    with open(folder / "w.dag", "w") as dag:
        for number in range(count):
            name, data = name_of(number), last_data if number == count - 1 else "data"
            dag.write(f'JOB {name} "{LABELS[number % 4]}.sub"\nVARS {name} code="0" data="{data}"\nRETRY {name} 3\n')
        for number in range(count - BLOCKED - 1, count - 1):
            dag.write(f"PARENT {name_of(number % FAILED)} CHILD {name_of(number)}\n")


write_dag(CHECKED, "lost")
answer, seconds, peak_mb = measured("check", "w.dag")
assert (answer["jobs"], [each["nodes"] for each in answer["findings"]]) == (CHECKED, [[name_of(CHECKED - 1)]]), answer
show(f"check, {CHECKED:,} nodes of which one lacks its input", seconds, "s", most=20)
show("  its peak memory", peak_mb, "MB")

nodes = (f'JOB {name} isr.sub\nVARS {name} code="{code}" data="data"\n' for name, code in (("GOOD", 0), ("BAD", 1)))
(folder / "w.dag").write_text("".join(nodes))
printed = run("condor_submit_dag", "w.dag", user="submitter", cwd=folder).stdout
Job(pool, re.search(r"to cluster (\d+)", printed)[1] + ".0", folder).finished()
account, log = (folder / "w.dag.dagman.out").read_text(), (folder / "w.dag.nodes.log").read_text()
first, last = account.index("\n", account.index("Registering condor_event_timer")), account.rindex("DAG status: 2")
heading, middle, ending = account[: first + 1], account[first + 1 : last], account[last:]
clusters = {name: int(re.search(rf"Node {name} \((\d+)\.", middle)[1]) for name in ("GOOD", "BAD")}
lines = {name: "".join(re.findall(rf"(?m)^.*\b{name}\b.*\n", middle)) for name in clusters}
events = {name: "".join(re.findall(rf"(?ms)^\d+ \(0*{id_}\..*?^\.\.\.\n", log)) for name, id_ in clusters.items()}
write_dag(NODES)
with open(folder / "w.dag.dagman.out", "w") as out, open(folder / "w.dag.nodes.log", "w") as nodes_log:
    out.write(heading)
    for number in (*range(NODES - BLOCKED - 1), NODES - 1):
        real = "BAD" if number < FAILED else "GOOD"
        for file, text in ((out, lines[real]), (nodes_log, events[real])):
            file.write(re.sub(rf"\(0*{clusters[real]}\.", f"({number + 100}.", text.replace(real, name_of(number))))
        if real == "BAD":
            (folder / f"{name_of(number)}.err").write_text("no such dataset\n")
    table = f"{NODES - FAILED - BLOCKED} 0 0 0 0 0 {FAILED} {BLOCKED}"
    out.write(re.sub(r"(?m)( +\d+){8}$", f" {table}", ending.replace("Of 2 nodes", f"Of {NODES} nodes")))
os.remove("/var/spool/condor/history")

answer, seconds, peak_mb = measured("why", "w.dag")
(workflow,) = answer["workflows"]
assert (workflow["state"], sum(cause["count"] for cause in answer["causes"])) == ("failed", FAILED), workflow
assert sum(cause["blocks"] for cause in answer["causes"]) == BLOCKED
show(f"why, {NODES:,} nodes of which {FAILED:,} failed", seconds, "s", most=15)
show("  its peak memory", peak_mb, "MB", most=500)
show("  the size of the files", sum(path.stat().st_size for path in folder.glob("w.dag*")) / 1e6, "MB")
finish()
