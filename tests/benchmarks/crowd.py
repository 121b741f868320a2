"""How long a rescue waits while another user floods autosize: 10,000 slots, 15,000 unlike jobs and 50,000 kinds."""

import json
import time
from pathlib import Path

import psutil

from benchmarks import finish, show
from harness.autosize import SMALL_NODE, autosize_daemons, hog
from harness.made_history import workflow_text
from harness.pool import CONFIG_DIR, Pool, daemon_pids, run, wait_for

SLOTS, JOBS, KINDS, RESCUES = 10_000, 15_000, 50_000, 8
QUIET = "SCHEDD_INTERVAL = 300\nSCHEDD_MIN_INTERVAL = 300\nPERIODIC_EXPR_INTERVAL = 60\n"  # as the defaults have it
pool = Pool()
pool.install()
pool.set_up("job-usage", "autosize", config=SMALL_NODE)
pool.restart_startd()
run("useradd", "-m", "neighbour")
hog(pool, 20, 1024, "known").finished()

# Each goes over its slot when it is told to.
script = "#!/usr/bin/python3 -IS\nimport os, time\nwhile not os.path.exists('{}'):\n    time.sleep(0.2)\n"
script += "x = b'x' * (200 << 20)\ntime.sleep(3000)"
victims = [
    pool.submit(script.format(f"/home/submitter/go{number}"), request_memory=128, batch_name=number, MY_AutoSize=True)
    for number in range(RESCUES)
]
for victim in victims:
    victim.wait_for_event("Job executing")
run("condor_off", "-fast", "-negotiator")  # so that no job is sent to a slot that is made up
(CONFIG_DIR / "60-quiet").write_text(QUIET)
pool.reconfigure()

slot = pool.slot().text.strip()
ads = (
    f"{slot.replace('pool.test', f'w{number}.test')}\nTotalSlotDisk = {10**8 + number}\nClassAdLifetime = 9999"
    for number in range(SLOTS)
)
Path("/tmp/slots").write_text("\n\n".join(ads) + "\n")
run("condor_advertise", "-multiple", "UPDATE_STARTD_AD", "/tmp/slots")
wait_for(lambda: len(run("condor_status", "-af", "Name").stdout.split()) > SLOTS, "the slots", pause=1)
before = autosize_daemons()
psutil.Process(before[0]).kill()  # so that no rescue can use what autosize has read of the small pool
wait_for(lambda: autosize_daemons() not in ([], before), "a new autosize")
time.sleep(15)

with Path("/var/spool/condor/history").open("a") as history:
    kinds = [*(f"kind{number}" for number in range(KINDS)), "flood", "flood"]
    text = workflow_text(("neighbour", kind, 0, 600, 100, 4096) for kind in kinds)
    history.write(
        text.replace("ClusterId = ", "ClusterId = 900").replace("\n\n", "\nAutoSize = true\nJobUniverse = 5\n*** \n")
    )
flood = "executable = /bin/true\nrequest_memory = 4096\nrequest_disk = 1$(Process)\n+AutoSizeLower = true\n"
run("condor_submit", "-", user="neighbour", cwd="/home/neighbour", input=f"{flood}batch_name = flood\nqueue {JOBS}\n")
schedd = psutil.Process(min(daemon_pids("schedd")))  # the others are its children
started, cpu = time.monotonic(), sum(schedd.cpu_times()[:4])

waits = []
for number, victim in enumerate(victims):
    Path(f"/home/submitter/go{number}").touch()
    victim.wait_for_event("Job was held")
    held_at = time.monotonic()
    victim.wait_for_event("Job was released")
    waits.append(time.monotonic() - held_at)
print("The waits were", ", ".join(f"{wait:.1f}" for wait in waits), "s.")
show(f"from a hold to the release, as the worst of {RESCUES}", max(waits), "s", most=5)


def is_all_lowered():
    constraint = 'Owner == "neighbour" && AutoSizeBet =?= undefined'
    return not run("condor_q", "-allusers", "-limit", 1, "-constraint", constraint, "-af", "ProcId").stdout


while not is_all_lowered():
    time.sleep(5)
seconds = time.monotonic() - started
show(f"the {JOBS:,} jobs are lowered in", seconds, "s")
show("  the schedd meanwhile", (sum(schedd.cpu_times()[:4]) - cpu) / seconds * 100, "% core", most=33)


def saved_kinds():
    saved = json.loads(Path("/var/spool/condor/condor-hooks-autosize.json").read_text())
    return len(saved["kinds"]) > 1000 and [kind["key"] for kind in saved["kinds"]]


is_kept = ["submitter", "JobBatchName", "known"] in wait_for(saved_kinds, "the state file", pause=2)
show(f"the other user's kinds that outlast {KINDS:,} newer ones, of 1", is_kept, least=1)
status = Path(f"/proc/{autosize_daemons()[0]}/status").read_text()
show("autosize's peak memory", int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6, "MB", most=400)
finish()
