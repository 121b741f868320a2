"""A node of four cores that can be broken in several ways, its users, and a second node that stays sound."""

import os
import shutil
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

from .pool import Ad, run, wait_for, write_executable

USERS = ("submitter", "second", "third")
BROKEN = Path("/opt/is-broken")
WRAPPER = f'#!/bin/sh\n[ -e {BROKEN} ] && exit 1\nexec "$@"\n'
CONFIG = "NUM_CPUS = 4\nUSER_JOB_WRAPPER = /opt/site-wrapper\nCONDOR_HOOKS_HEALTH_SKIP = clock load pressure\n"
SOUND_NODE = Path("/opt/sound-node")
# For a job's script or a plugin: true on the node under test.
IS_HERE = f"[ $(pwd -P | cut -d/ -f3) != {SOUND_NODE.name} ]"
# It fetches site:// on the sound node only.
PLUGIN = f"""#!/bin/sh
PATH=/usr/bin
if [ "$1" = -classad ]; then
  printf '%s\\n' 'PluginVersion = "1"' 'PluginType = "FileTransfer"' 'SupportedMethods = "site"' \\
    'MultipleFileSupport = true'
  exit
fi
{IS_HERE} && exit 1
echo '[ TransferSuccess = true; TransferUrl = "site://a/b"; TransferFileName = "b"; TransferTotalBytes = 0 ]' >"$4"
"""


@contextmanager
def four_cores(pool):
    write_executable("/opt/site-wrapper", WRAPPER)
    write_executable("/opt/site-plugin", PLUGIN)
    for user in USERS[1:]:
        run("useradd", "-m", user, check=False)
    pool.set_up(config=CONFIG)
    pool.restart_startd()
    yield
    pool.set_up()
    pool.restart_startd()


def mend(pool):
    BROKEN.unlink(missing_ok=True)
    pool.drain_queue()
    pool.set_up(config=CONFIG)
    run("rm", "-rf", "/var/spool/condor/condor-hooks-black-hole")


def start(pool, settings="", route="wrapper"):
    pool.set_up("health-gate", "black-hole", config=CONFIG + settings, route=route)
    pool.wait_for_slot(lambda ad: ad["CondorHooksBlackHole"] == "open" and ad["NODE_IS_HEALTHY"], "both probes")


def submit(user, batch, count, script="true", more=""):
    text = f"executable = /bin/sh\narguments = \"-c '{script}'\"\nbatch_name = {batch}\n{more}\nqueue {count}\n"
    run("condor_submit", "-", user=user, cwd=f"/home/{user}", input=text)


def exit_codes(batch):
    return run("condor_history", "-constraint", f'JobBatchName == "{batch}"', "-af", "ExitCode").stdout.split()


def running_jobs():
    return run("condor_q", "-allusers", "-constraint", "JobStatus == 2", "-af", "ProcId").stdout.split()


def closed(pool):
    return pool.wait_for_slot(lambda ad: ad["CondorHooksBlackHole"] == "closed", "the gate to close")


def endings(slot):
    """`good` or `bad` for each of the node's last jobs."""
    return [entry.rpartition(":")[2] for entry in (slot["CondorHooksRecentJobs"] or "").split()]


def sound_slot():
    constraint = 'Machine == "sound.test" && DynamicSlot =!= true'
    return Ad(run("condor_status", "-long", "-limit", 1, "-constraint", constraint, check=False).stdout)


@contextmanager
def sound_node(pool, cores=2):
    """A second startd, with the same config files but folders of its own."""
    settings = {"NETWORK_HOSTNAME": "sound.test", "NUM_CPUS": str(cores), "USE_SHARED_PORT": "false"}
    settings["SEC_USE_FAMILY_SESSION"] = "false"  # it is no child of the collector's master
    for macro in ("LOG", "LOCK", "SPOOL", "EXECUTE", "RUN"):
        settings[macro] = str(SOUND_NODE / macro.lower())
        run("install", "-d", "-o", "condor", "-g", "condor", settings[macro])
    environment = {**os.environ, **{f"_CONDOR_{macro}": value for macro, value in settings.items()}}
    with subprocess.Popen(["condor_startd", "-f"], env=environment) as startd:
        try:
            wait_for(lambda: (ad := sound_slot())["CondorHooksBlackHole"] and ad["NODE_IS_HEALTHY"], "the second node")
            yield
            pool.drain_queue()
        finally:
            startd.send_signal(signal.SIGQUIT)
    shutil.rmtree(SOUND_NODE)
