"""Real workflow managers, each with a step `small` that asks for too little and a step `large` that asks for too much.

Each function runs its workflow in a folder. It takes the lines that the report gave to paste, by step.
"""

import json
import shutil

from harness.autosize import HOG
from harness.pool import PROJECT, Job, run, write_executable

PYTHON = "/opt/managers/bin/python"
USES = {"small": 160, "large": 20}
ASKS = {"small": 128, "large": 2048}
UNDER_WATCH = ("condor-hooks", "autosize", "watch", "--lower", "--")


def write_files(folder, files):
    write_executable(folder / "task", HOG)
    for name, text in files.items():
        (folder / name).write_text(text)
    for path in folder.iterdir():
        shutil.chown(path, "submitter")


def as_user(folder, *command):
    return run(*command, user="submitter", cwd=folder, env={"PATH": "/usr/bin:/opt/managers/bin", "USER": "submitter"})


def _run_dag(pool, folder, *words):
    cluster = as_user(folder, "condor_submit_dag", *words).stdout.split("to cluster ")[1].split(".")[0]
    assert Job(pool, f"{cluster}.0", folder).finished()["ExitCode"] == 0


def _submit_file(step, pasted, last_lines):
    lines = ["executable = task", f"arguments = {USES[step]} 1", f"request_memory = {ASKS[step]}"]
    return "\n".join(
        [*lines, "should_transfer_files = YES", "+AutoSizeLower = true", *pasted.get(step, []), *last_lines, ""]
    )


def dagman(pool, folder, pasted):
    lines = [f"JOB {step}{number} {step}.sub\nRETRY {step}{number} 2" for step in USES for number in range(2)]
    lines += [f"PARENT {step}0 CHILD {step}1" for step in USES]
    files = {f"{step}.sub": _submit_file(step, pasted, ["queue"]) for step in USES}
    write_files(folder, {**files, "w.dag": "\n".join([*lines, ""])})
    _run_dag(pool, folder, "w.dag")


def late_materialization(pool, folder, pasted):
    last_lines = {step: [f"batch_name = {step}", "max_materialize = 1", "queue 3"] for step in USES}
    write_files(folder, {f"{step}.sub": _submit_file(step, pasted, last_lines[step]) for step in USES})
    clusters = [as_user(folder, "condor_submit", f"{step}.sub").stdout.split()[-1].strip(".") for step in USES]
    for cluster in clusters:
        assert Job(pool, f"{cluster}.2", folder).finished()["ExitCode"] == 0


def bps(pool, folder, pasted):
    asked = "".join(f"  {step}:\n    requestMemory: {mb}\n" for step, mb in ASKS.items())
    steps = [line for lines in pasted.values() for line in lines if line != "pipetask:"]
    write_files(folder, {"memory.yaml": "pipetask:\n" + ("\n".join(steps) if pasted else asked)})
    sizes = json.dumps({step: (mb, 2) for step, mb in USES.items()})
    as_user(folder, PYTHON, PROJECT / "tests/programs/bps_dag.py", folder / "task", sizes)
    _run_dag(pool, folder, "-maxjobs", "1", "w.dag")  # so that each step's second job can learn from its first


def snakemake(pool, folder, pasted):
    """As it is usually written: `mem_mb`, which the plugin ignores, so `small` gets HTCondor's default."""
    resources = {"small": "mem_mb=500", "large": f"htcondor_request_mem_mb={ASKS['large']}"}
    rules = ['rule all:\n  input: "small2", "large2"\n']
    for step, mb in USES.items():
        rules.append(
            f'rule {step}:\n  input: lambda w: ["{step}1"] if w.n == "2" else []\n  output: "{step}{{n}}"\n'
            f'  resources: {resources[step]}\n  shell: "{folder}/task {mb} 4 && /bin/touch {{output}}"\n'
        )
    write_files(folder, {"Snakefile": "\n".join(rules)})
    (flag,) = {line for lines in pasted.values() for line in lines} or {""}
    options = "--executor htcondor --jobs 4 --scheduler greedy --seconds-between-status-checks 1"
    as_user(folder, *UNDER_WATCH, "sh", "-c", f"exec {PYTHON} -m snakemake {options} {flag}")


def dask(pool, folder, pasted):
    for step, mb in USES.items():
        script = PROJECT / "tests/programs/dask_cluster.py"
        as_user(folder, *UNDER_WATCH, PYTHON, script, step, ASKS[step], mb, ", ".join(pasted.get(step, [])))


def run_twice(pool, manager):
    """Under autosize, and then with the report's advice pasted in. Returns each run's report, by step."""
    reports, pasted = [], {}
    for _ in range(2):
        last = max(map(int, run("condor_history", "-af", "ClusterId").stdout.split()), default=0)
        manager(pool, pool.new_folder(), pasted)
        pool.drain_queue()
        words = ("condor-hooks", "report", "--constraint", f"ClusterId > {last}", "--format", "json")
        groups = json.loads(run(*words, user="submitter", stdin=-3).stdout)["groups"]
        reports.append({group["group"].split()[0]: group for group in groups})
        pasted = {step: group["paste"] for step, group in reports[-1].items()}
    return reports


def check(pool, manager):
    first, second = run_twice(pool, manager)
    assert first.keys() == USES.keys()
    assert [group["failures"] + group["unfinished"] for group in (*first.values(), *second.values())] == [0] * 4
    assert first["small"]["memory_holds"] >= 1, "nothing was rescued"
    assert first["large"]["request_mb"] < ASKS["large"] == first["large"]["submitted_mb"], "nothing was lowered"
    for step in USES:
        assert second[step]["submitted_mb"] == first[step]["suggested_request_mb"], first[step]["advice"]
    assert second["small"]["memory_holds"] == 0
