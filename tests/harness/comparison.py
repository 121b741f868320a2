"""Jobs whose every visible effect is noted, to be compared with and without the suite."""

import re
from functools import partial

from .pool import together, wait_for

_OUTCOME = ("JobStatus", "ExitBySignal", "ExitSignal", "NumJobStarts", "HoldReasonCode", "JobCoreDumped")
AWKWARD_ENVIRONMENT = "\"a.b=1 'SPACED=x  y' LC_ALL=xx_XX.none PYTHONHOME=/broken PYTHONPATH=/x IFS=q hooks_lib=mine\""
TRAP = """
import os, signal, sys, time
def note(number, frame):
    print("got", number, flush=True)
    if number != signal.SIGCONT:
        sys.exit(3)
for number in (signal.SIGTERM, signal.SIGUSR1, signal.SIGCONT):
    signal.signal(number, note)
print("ready", flush=True)
while not os.path.exists(sys.argv[1]):
    time.sleep(0.1)
"""
HELLO_JAVA = """
public class Hello {
    public static void main(String[] a) { System.out.println("hi " + a[0]); System.exit(4); }
}"""


def _steady(text):
    """Without what differs between any two runs."""
    text = re.sub(r"(dir_|slot1_|/home/submitter/|_PID=|/proc/)\d+", r"\1N", text)
    return re.sub(r"_CONDOR_ANCESTOR_\d+=[\d:]+", "_CONDOR_ANCESTOR", text)


def effects(job, ad=None, lines=None):
    ad = ad or job.finished()
    output = _steady(job.read("out"))
    return {
        **{name: ad[name] for name in _OUTCOME},
        "ExitCode": None if ad["ExitBySignal"] else ad["ExitCode"],
        "out": lines(output) if lines else output,
        "err": _steady(job.read("err")),
        "files": [name.replace(job.id, "ID") for name in job.files()],
        # 006 is a change of size, and 033 an immediate update, which is what job-pid is for.
        "events": re.findall(r"^(?!006|033|040)(\d{3}) \(", job.read("log"), re.MULTILINE),
        "transfer events": job.read("log").count("\n040 ("),  # apart, as the end of one races with the job's start
    }


def _plain(pool, script=None, lines=None, **commands):
    return effects(pool.submit(script, **commands), lines=lines)


def trapping_job(pool, **commands):
    folder = pool.new_folder()
    job = pool.submit(
        f"#!/usr/bin/python3 -IS\n{TRAP}", folder=folder, arguments=folder / "go", stream_output=True, **commands
    )
    job.wait_for_output("ready")
    return job


def _stopped_by(pool, tool, *options, **commands):
    job = trapping_job(pool, **commands)
    job.do(tool, *options)
    if tool == "condor_hold":
        job.wait_for_event("Job was held")
        result = effects(job, job.queued())
        job.do("condor_rm")
        return result
    said = job.read("out")
    if tool == "condor_vacate_job":
        job.wait_for_event("Job was evicted")
        said = job.read("out")
        job.wait_for_event("Job executing", times=2)
        (job.folder / "go").touch()
    result = effects(job)
    return {**result, "out": "got" in said} if tool == "condor_vacate_job" else result


def _suspended(pool):
    job = trapping_job(pool)
    job.do("condor_suspend")
    job.wait_for_event("Job was suspended")
    job.do("condor_continue")
    job.wait_for_event("Job was unsuspended")
    (job.folder / "go").touch()
    return effects(job)


def _signal_lines(text):
    return [line for line in text.splitlines() if re.match("Sig(Blk|Ign|Cgt)|Umask|Cpus_allowed|NoNewPrivs|Max ", line)]


def held_effects(job):
    job.wait_for_event("Job was held")
    ad = wait_for(lambda: (ad := job.queued())["JobStatus"] == 5 and ad, "the hold")
    job.do("condor_rm")
    return {name: ad[name] for name in ("JobStatus", "HoldReasonCode", "NumJobStarts")}


QUICK = {
    "exit code and files": partial(
        _plain, script="echo out; echo err >&2; echo x >result; ls -A -I '.update.ad*'; exit 7"
    ),
    "no file transfer": partial(_plain, script="echo out; sleep 1; exit 7", should_transfer_files="NO"),
    "large output": partial(_plain, script="head -c 200M /dev/zero >big; exit 0"),
    "signal": partial(_plain, script="kill -USR2 $$"),
    "SIGKILL": partial(_plain, script="kill -KILL $$"),
    "core dump": partial(_plain, script="ulimit -c unlimited; kill -SEGV $$"),
    "stdin": partial(_plain, executable="/bin/cat", input="in", files={"in": "line 1\n\xe9\n"}),
    "arguments": partial(_plain, executable="/usr/bin/printf", arguments='"[%s] \'a  b\' \'\' -- -c $x * ""q"" \xe9"'),
    "environment": partial(
        _plain, executable="/usr/bin/env", environment=AWKWARD_ENVIRONMENT, lines=lambda text: sorted(text.splitlines())
    ),
    **{
        f"environment with {variables}": partial(
            _plain,
            executable="/usr/bin/env",
            environment=f'"{variables}"',
            lines=lambda text: sorted(text.splitlines()),
        )
        for variables in (
            "OPTIND=abc LD_PRELOAD=/no/such.so LD_LIBRARY_PATH=/nowhere",
            "LD_PRELOAD= LC_ALL= POSIXLY_CORRECT=1 SHLVL=5000 BASH_XTRACEFD=x BASH_COMPAT=x FUNCNEST=1 TMOUT=1",
            "SHELLOPTS=xtrace:noexec BASH_ENV=/etc/passwd ENV=/etc/passwd BASH_FUNC_exec%%='() { exit 9; }' PATH=/x",
        )
    },
    "descriptors": partial(_plain, executable="/bin/ls", arguments="/proc/self/fd"),
    "signals and limits": partial(
        _plain, executable="/bin/cat", arguments="/proc/self/status /proc/self/limits", lines=_signal_lines
    ),
    "process group": partial(_plain, script="trap 'echo once' USR1; kill -USR1 -- -$$; sleep 1; echo done"),
    "killall": partial(_plain, script="sleep 1; pkill -9 -s $PPID -x python3; pkill -s $PPID -f 'X [u]tf8'; sleep 1"),
    "a child left behind": partial(_plain, script="sleep 600 & echo started"),
    "100 delayed names": lambda pool: {
        "last": pool.submit(
            "sleep 1; for i in $(seq 100); do /usr/libexec/condor/condor_chirp set_job_attr_delayed ChirpN$i $i; done"
        ).finished()["ChirpN100"]
    },
}
SLOW = {
    "checkpoint": partial(
        _plain,
        script="[ -e saved ] && echo resumed && exit 5; touch saved; exit 85",
        checkpoint_exit_code=85,
        transfer_checkpoint_files="saved",
    ),
    "local universe": partial(_plain, script="echo local; exit 6", universe="local", should_transfer_files=None),
    "scheduler universe": partial(_plain, script="echo here; exit 6", universe="scheduler", should_transfer_files=None),
    "java universe": partial(
        _plain,
        universe="java",
        executable="/opt/Hello.class",
        arguments="Hello there",
        transfer_input_files="/opt/Hello.class",
    ),
    "rm": lambda pool: _stopped_by(pool, "condor_rm"),
    "rm with kill_sig": lambda pool: _stopped_by(pool, "condor_rm", kill_sig="SIGUSR1"),
    "hold": lambda pool: _stopped_by(pool, "condor_hold"),
    "vacate": lambda pool: _stopped_by(pool, "condor_vacate_job"),
    "fast vacate": lambda pool: _stopped_by(pool, "condor_vacate_job", "-fast"),
    "suspend and continue": _suspended,
}


def run_scenarios(pool, scenarios):
    return together({name: partial(scenario, pool) for name, scenario in scenarios.items()}, most=12)
