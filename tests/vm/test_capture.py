"""Captures a real job's cgroup into /out. The files in tests/data/cgroups are copies of these."""

import json
from pathlib import Path

from harness.pool import CGROUP_VERSION, run

HOLD = (
    "#!/usr/bin/python3 -IS\nimport os, time\nx = b'x' * (300 << 20)\nprint('pid', "
    "os.getpid(), flush=True)\ntime.sleep(999)"
)
WANTED = ("cgroup.procs", "memory.", "cpu.stat", "io.stat", "cpu.pressure", "io.pressure", "cpuacct.usage")


def test_capture(pool):
    pool.set_up()
    job = pool.submit(HOLD, stream_output=True)
    job.wait_for_output("pid")
    pid = int(job.printed["pid"])
    starter = int(run("ps", "-o", "ppid=", pid).stdout)
    folders = [path for path in Path("/sys/fs/cgroup").rglob("*") if path.is_dir() and "htcondor" in path.parts]
    paths = [Path(f"/proc/{process}/{name}") for process in (pid, starter) for name in ("cgroup", "stat", "status")]
    paths += [path for folder in folders for path in folder.iterdir() if path.name.startswith(WANTED)]
    files = {"/proc/self/mountinfo": run("grep", "cgroup", "/proc/self/mountinfo").stdout}
    for path in paths:
        try:
            files[str(path)] = path.read_text()
        except OSError:  # some are only for writing
            continue
    owners = {str(folder): folder.stat().st_uid for folder in folders}
    capture = {"version": CGROUP_VERSION, "job": pid, "starter": starter, "owners": owners, "files": files}
    Path(f"/out/{pool.version[0]}-{CGROUP_VERSION}.json").write_text(json.dumps(capture, indent=0) + "\n")
    pool.drain_queue()
    assert any(path.endswith("cgroup.procs") and str(pid) in text.split() for path, text in files.items())
