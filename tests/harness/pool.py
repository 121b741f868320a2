"""Drives the real HTCondor of a sandbox (tests/sandbox). Everything waits for a condition."""

import itertools
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import ClassVar

PROJECT = Path(__file__).resolve().parents[2]
BURN = PROJECT / "tests/programs/burn.py"
CONFIG_DIR = Path("/etc/condor/config.d")
LIB = Path("/usr/lib/condor-hooks")
IS_EMULATED = Path("/vm-init").exists() and Path("/mnt/settings").exists()
IS_V2 = Path("/sys/fs/cgroup/cgroup.controllers").exists()
CGROUP_VERSION = "v2" if IS_V2 else "v1"
MEMORY_CGROUPS = Path("/sys/fs/cgroup" if IS_V2 else "/sys/fs/cgroup/memory")
PATIENCE = 400 if IS_EMULATED else int(os.environ.get("PATIENCE", "240"))
# For a job's script. The starter answers only when it has finished setting the job up.
WAIT_FOR_STARTER = "/usr/libexec/condor/condor_chirp set_job_attr_delayed ChirpHasStarted true"
# For a small job's script, as on a busy machine the meter's first reading can take longer than any short sleep.
# The meter is the job's parent or its sibling, and posts its readings on descriptor 77.
UNTIL_MEASURED = "until grep -qs ^peak_rss_kb $(printf '/proc/%s/fd/77 ' $PPID $(pgrep -P $PPID)); do sleep 0.1; done"
JOB_ID = 'strcat(ClusterId, ".", ProcId)'
# What job-usage gives 24.8.1 to 25.3 on request.
BOTH_HOOKS = """
BASE_CGROUP =
STARTER.USER_JOB_WRAPPER =
CONDOR_HOOKS_ROUTE_IN_USE = hooks
STARTER_DEFAULT_JOB_HOOK_KEYWORD = CONDOR_HOOKS
CONDOR_HOOKS_HOOK_UPDATE_JOB_INFO = /usr/libexec/condor/update_job_info
if $(CONDOR_HOOKS_EXIT_HOOK:true)
  CONDOR_HOOKS_HOOK_JOB_EXIT = /usr/libexec/condor/job_exit_nowait
  CONDOR_HOOKS_HOOK_JOB_EXIT_TIMEOUT = 5
endif
"""


def in_sandbox():
    return socket.gethostname() == "pool.test"


def run(*command, user=None, check=True, **options):
    if user:
        options.update(user=user, group=user, extra_groups=[])
        options["env"] = {"PATH": "/usr/bin", "HOME": f"/home/{user}", **options.get("env", {})}
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, text=True, errors="surrogateescape", timeout=PATIENCE, **options)
    assert not check or done.returncode == 0, f"{words} ended with {done.returncode}:\n{done.stdout}{done.stderr}"
    return done


def wait_for(condition, what, pause=0.1):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}{state_of_the_pool()}"
        time.sleep(pause * (5 if IS_EMULATED else 1))
    return result


def state_of_the_pool():
    """For a failure's message, which may be all that is left of a run on another machine."""
    if not in_sandbox():
        return ""
    job = ("JobStatus", "NumShadowStarts", "NumJobStarts", "RequestMemory", "HoldReason")
    answers = (
        run("condor_q", "-allusers", "-limit", 10, "-af:jh", *job, check=False),
        run("condor_status", "-limit", 10, "-af:h", "Name", "State", "Activity", "Memory", "JobId", check=False),
        run("tail", "-n", 5, "/var/log/condor/ShadowLog", check=False),
    )
    return "\n" + "".join(answer.stdout for answer in answers)


def together(tasks, most=None):
    """Run {name: function} at once. Reading a result raises what its function raised."""
    with ThreadPoolExecutor(most or len(tasks)) as threads:
        return {name: threads.submit(task) for name, task in tasks.items()}


def processes(user=None):
    """{pid: command line} of the living processes."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            if (line := (folder / "cmdline").read_bytes()) and user in (None, folder.owner()):
                found[int(folder.name)] = line.replace(b"\0", b" ").decode(errors="replace")
        except (OSError, KeyError):
            continue
    return found


def daemon_pids(daemon):
    return {pid for pid, line in processes().items() if line.startswith(f"condor_{daemon}")}


def condor_version():
    return tuple(map(int, re.search(r"(\d+)\.(\d+)\.(\d+)", run("condor_version").stdout).groups()))


def all_routes():
    """The routes that are safe here. Before 24.8.1 that is true of hooks only on 23, without cgroups, and by hand."""
    has_hooks = in_sandbox() and (condor_version() >= (24, 8, 1) or (condor_version() < (24,) and not IS_EMULATED))
    return ["wrapper", "hooks"] if has_hooks else ["wrapper"]


def routes():
    """Those of them that are sure of a job's final figures. From 25.4 the hook route has no exit hook."""
    return all_routes() if in_sandbox() and condor_version() < (25, 4) else ["wrapper"]


class Ad:
    """An ad as HTCondor's own library reads it. What is undefined is None."""

    def __init__(self, text):
        import classad2

        self.text = text
        readable = text.encode("utf-8", "surrogateescape").decode("utf-8", "replace")
        self._ad = classad2.parseOne(readable, classad2.Parser.Old)

    def __getitem__(self, name):
        import classad2

        value = self._ad.eval(name) if name in self._ad else None
        return None if isinstance(value, classad2.Value) else value

    def __repr__(self):
        return "; ".join(line for line in self.text.splitlines() if re.match("Chirp|Exit|Hold|JobPid|NumJobS", line))


class Job:
    def __init__(self, pool, job_id, folder):
        self.pool, self.id, self.folder = pool, job_id, folder

    def read(self, name):
        path = self.folder / name
        return path.read_text(errors="surrogateescape") if path.exists() else ""

    @property
    def printed(self):
        """The job's "name value" lines."""
        return dict(line.split(" ", 1) for line in self.read("out").splitlines() if " " in line)

    def count(self, event):
        return self.read("log").count(event)

    def wait_for_event(self, event, times=1):
        wait_for(lambda: self.count(event) >= times, f"{event!r} from job {self.id} in {self.folder}")

    def wait_for_output(self, text, times=1):
        wait_for(lambda: self.read("out").count(text) >= times, f"{text!r} from job {self.id} in {self.folder}")

    def queued(self):
        return Ad(run("condor_q", "-allusers", "-long", self.id).stdout)

    def wait_in_queue(self, condition, what):
        return wait_for(lambda: condition(ad := self.queued()) and ad, f"{what} of job {self.id}", pause=0.3)

    def do(self, tool, *options):
        run(tool, *options, self.id)

    def finished(self):
        """Its ad in the history file, once it is there."""
        cluster, process = self.id.split(".")

        def look():
            history = Path("/var/spool/condor/history")
            text = history.read_text(errors="surrogateescape") if history.exists() else ""
            before, banner, _ = text.partition(f" ClusterId = {cluster} ProcId = {process} ")
            return banner and re.split(r"^\*\*\* .*\n?", before, flags=re.MULTILINE)[-2]

        return Ad(wait_for(look, f"job {self.id} in {self.folder} to finish", pause=0.2))

    def files(self):
        return sorted(path.name for path in self.folder.iterdir())

    def records(self):
        lines = [line.partition("]: ")[2] for line in self.pool.syslog if f'"job_id":"{self.id}"' in line]
        return [json.loads(line) for line in lines]

    def wait_for_warning(self, text):
        wait_for(
            lambda: any(text in line and f"job {self.id}:" in line for line in self.pool.syslog), f"{text!r} in syslog"
        )


class Pool:
    syslog: ClassVar = []

    def __init__(self):
        assert in_sandbox(), "HTCondor runs only in a sandbox: use `make test`"
        self._numbers = itertools.count(1)
        self._setup = None
        self._listen_to_syslog()
        run(PROJECT / "tests/sandbox/pool-up")
        self.version = condor_version()

    def _listen_to_syslog(self):
        listener = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        listener.bind("/dev/log")
        os.chmod("/dev/log", 0o666)

        def listen():
            while True:
                line = listener.recv(1 << 16).decode(errors="replace")
                if "condor-hooks" in line:
                    self.syslog.append(line)

        threading.Thread(target=listen, daemon=True).start()

    def install(self):
        run("make", "-s", "install", cwd=PROJECT)

    def set_up(self, *snippets, config="", route=None):
        """Leave the pool with just these snippets and settings. The route "stock" means no job-usage."""
        if route in ("wrapper", "hooks"):
            snippets += ("job-usage",)
        if route == "hooks":  # with the exit hook wherever job-usage offers it, unless the test says otherwise
            config = f"CONDOR_HOOKS_EXIT_HOOK = true\n{config}\nCONDOR_HOOKS_ROUTE = hooks"
        if self._setup != (snippets, config):
            has_probes = "CONDOR_HOOKS_" in run("condor_config_val", "STARTD_CRON_JOBLIST", check=False).stdout
            self.forget_setup()
            if has_probes and snippets:  # a probe that stays takes its new settings only at its next run
                self.reconfigure()
            (CONFIG_DIR / "50-test").write_text(config + "\n")
            if snippets:
                run("condor-hooks", "enable", *snippets)
            if route == "hooks" and self.version < (24, 8, 1):
                assert not IS_EMULATED, "with cgroups, this HTCondor's exit hook would kill the machine"
                (CONFIG_DIR / "zzz-hooks").write_text(BOTH_HOOKS)
            self.reconfigure()
            self._setup = snippets, config

    def forget_setup(self):
        self._setup = None
        for path in CONFIG_DIR.iterdir():
            if not path.name.startswith("00"):
                path.unlink()

    def reconfigure(self):
        self._setup = None
        number = str(next(self._numbers))
        (CONFIG_DIR / "01-generation").write_text(f"Generation = {number}\nSTARTD_ATTRS = $(STARTD_ATTRS) Generation\n")
        run("condor_reconfig")
        wait_for(lambda: self.slot()["Generation"] == int(number), "the startd's reconfig", pause=0.2)
        wait_for(
            lambda: run("condor_config_val", "-schedd", "Generation", check=False).stdout.strip() == number,
            "the schedd's",
        )

    def _restart(self, daemon, is_ready):
        before = daemon_pids(daemon)
        run("condor_restart", "-fast", f"-{daemon}")
        wait_for(lambda: (now := daemon_pids(daemon)) and not now & before and is_ready(), f"a new {daemon}")

    def restart_schedd(self):
        self._restart("schedd", lambda: run("condor_q", check=False).returncode == 0)

    def restart_startd(self):
        """For a change to its slots."""
        old = self.slot()["DaemonStartTime"]
        wait_for(lambda: time.time() > old + 1, "a new second")
        self._restart("startd", lambda: self.slot()["DaemonStartTime"] not in (None, old))

    def slot(self):
        return Ad(
            run(
                "condor_status",
                "-long",
                "-limit",
                1,
                "-constraint",
                'Machine == "pool.test" && DynamicSlot =!= true',
                check=False,
            ).stdout
        )

    def wait_for_slot(self, condition, what):
        return wait_for(lambda: condition(ad := self.slot()) and ad, what, pause=0.3)

    def new_folder(self):
        folder = Path(f"/home/submitter/{next(self._numbers)}")
        folder.mkdir()
        shutil.chown(folder, "submitter", "submitter")
        return folder

    def submit(self, script=None, files=None, folder=None, count=1, **commands):
        """`script` is the job's shell text. A command such as MY_Name stands for MY.Name."""
        folder = folder or self.new_folder()
        files = dict(files or {})
        defaults = {"output": "out", "error": "err", "log": "log", "request_memory": 1024, "request_disk": 1024}
        defaults.update(should_transfer_files="YES", transfer_executable=None if script else False)
        if script is not None:
            files["job.sh"] = script if script.startswith("#!") else f"#!/bin/bash\n{script}\n"
            defaults["executable"] = "job.sh"
        lines = [
            f"{name.replace('MY_', 'MY.')} = {value}"
            for name, value in {**defaults, **commands}.items()
            if value is not None
        ]
        files["job.sub"] = "\n".join([*lines, f"queue {count}", ""])
        for name, text in files.items():
            write_executable(folder / name, text, owner="submitter")
        done = run("condor_submit", "-terse", "job.sub", user="submitter", cwd=folder)
        return Job(self, done.stdout.split()[0], folder)

    def burn(self, shape, **commands):
        if shape == "checkpoint":
            commands.update(checkpoint_exit_code=85, transfer_checkpoint_files="saved")
        return self.submit(executable=BURN, arguments=shape, **commands)

    def drain_queue(self):
        run("condor_rm", "-constraint", "true", check=False)

        def is_empty():
            left = run("condor_q", "-allusers", "-af", JOB_ID).stdout.split()
            self._remove_stalled(left)
            return not left

        wait_for(is_empty, "an empty queue", pause=0.3)
        self.wait_until_nothing_lingers()
        self._end_idle_claims()

    def _remove_stalled(self, job_ids):
        """A slot that has begun to evict a job ignores its removal, and the shadow then sleeps for the whole lease."""
        log = Path("/var/log/condor/ShadowLog")
        text = log.read_text(errors="replace") if job_ids and log.exists() else ""
        for job_id, pid in re.findall(r"\((\d+\.\d+)\) \((\d+)\): Failed to kill starter, sleeping", text):
            if job_id in job_ids and int(pid) in daemon_pids("shadow"):
                os.kill(int(pid), signal.SIGKILL)

    def idle_claims(self):
        """The startd itself is asked, as the collector hears of a new slot only later."""
        constraint = 'State == "Claimed" && Activity == "Idle"'
        done = run("condor_status", "-direct", "pool.test", "-constraint", constraint, "-af", "Name", check=False)
        return done.stdout.split()

    def _end_idle_claims(self):
        """A condor_rm that crosses the startd's answer to a claim makes the schedd forget the claim.

        The slot then stays Claimed and Idle for CLAIM_WORKLIFE, and later tests would be a core short.
        """

        def are_gone():
            if claims := self.idle_claims():
                run("condor_vacate", check=False)
            return not claims

        wait_for(are_gone, "the idle claims to end", pause=0.3)

    def wait_until_nothing_lingers(self):
        wait_for(lambda: not processes("submitter"), "the jobs' and hooks' processes to end")


def write_executable(path, text, owner=None):
    """The file appears whole, as a daemon may be reading or running the one that it replaces."""
    draft = Path(path).with_name(f".{Path(path).name}.{threading.get_ident()}")
    draft.parent.mkdir(parents=True, exist_ok=True)
    # A child writes it, so that no other thread's fork holds the file open and makes it "busy".
    run("install", "-m", "755", "/dev/stdin", draft, input=text)
    if owner:
        shutil.chown(draft, owner, owner)
    draft.replace(path)
    return path


@contextmanager
def moved_away(path):
    aside = Path(f"{path}.aside")
    shutil.move(path, aside)
    try:
        yield
    finally:
        if Path(path).is_dir():
            shutil.rmtree(path)
        aside.replace(path)


@contextmanager
def patched(module, text):
    """Append code to an installed module."""
    path = LIB / "condor_hooks" / module
    original = path.read_text()
    path.write_text(f"{original}\n{text}\n")
    try:
        yield
    finally:
        path.write_text(original)
        run("python3", "-m", "compileall", "-q", path)


def container_image():
    """A bare image, and the settings that lend it this system's programs."""
    image = Path("/opt/image")
    if not image.exists():
        for folder in ("usr", "etc", "tmp", "var/tmp", "proc", "sys", "dev", "srv", "home"):
            (image / folder).mkdir(parents=True)
        for name in ("bin", "lib", "lib64"):
            (image / name).symlink_to(f"usr/{name}")
        for name in ("passwd", "group"):
            shutil.copy(f"/etc/{name}", image / "etc")
        write_executable(image / ".singularity.d/test", "#!/bin/sh\nsleep 0.5")  # long enough to be taken for the job
    return str(image), 'SINGULARITY = /usr/bin/apptainer\nSINGULARITY_BIND_EXPR = "/usr"'
