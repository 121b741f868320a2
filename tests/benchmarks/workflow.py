"""A DAG on 6 cores and 6 GB: eight 4 s jobs that ask for 3,000 MB and use 60, each followed by a 12 s job of 128 MB."""

import shutil
import time

from benchmarks import finish, show
from harness.autosize import HOG, SMALL_NODE
from harness.pool import Job, Pool, run, write_executable

NODE = f"{SMALL_NODE}MEMORY = 6144\nNUM_CPUS = 6\n"
pool = Pool()
pool.install()


def seconds_for(name, request_mb, is_opted_in):
    folder = pool.new_folder()
    write_executable(folder / "task", HOG)
    for step, arguments, mb in (("wide", "60 4", request_mb), ("after", "20 12", 128)):
        lines = f"executable = task\narguments = {arguments}\nrequest_memory = {mb}\nshould_transfer_files = YES\n"
        (folder / f"{name}{step}.sub").write_text(f"{lines}+AutoSizeLower = {is_opted_in}\nqueue\n")
    nodes = [f"JOB {name}{step}{n} {name}{step}.sub" for n in range(8) for step in ("wide", "after")]
    edges = [f"PARENT {name}wide{n} CHILD {name}after{n}" for n in range(8)]
    (folder / "w.dag").write_text("\n".join([*nodes, *edges, ""]))
    for path in folder.iterdir():
        shutil.chown(path, "submitter")
    while run("condor_status", "-af", "Name", "-constraint", "DynamicSlot").stdout:  # the last run's claims
        time.sleep(1)
    started = time.monotonic()
    cluster = run("condor_submit_dag", "w.dag", user="submitter", cwd=folder).stdout.split("to cluster ")[1]
    assert Job(pool, f"{cluster.split('.')[0]}.0", folder).finished()["ExitCode"] == 0
    return time.monotonic() - started


pool.set_up("job-usage", "autosize", config=NODE)
pool.restart_startd()
plain, by_hand = seconds_for("plain", 3000, False), seconds_for("hand", 128, False)
first, second = seconds_for("sized", 3000, True), seconds_for("sized", 3000, True)
# With no wait, the first nodes may start before autosize has seen them, and their children inherit the large slots.
pool.set_up("job-usage", "autosize", config=f"{NODE}CONDOR_HOOKS_AUTOSIZE_WAIT = 3")
waited = seconds_for("waiting", 3000, True)
show("plain", plain, "s")
show("corrected by hand", by_hand, "s")
show("with autosize", first, "s")
show("  faster than plain", plain / first, "times", least=1.3)
show("  against the one by hand", first / by_hand, "times", most=1.5)
show("a second run", second, "s")
show("  against the one by hand", second / by_hand, "times", most=1.25)
show("a first run with a wait of 3 s", waited, "s")
show("  against the one by hand", waited / by_hand, "times", most=1.25)
finish()
