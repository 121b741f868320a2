"""A DAGMan workflow with known memory, its report, and a second run with the suggested requests."""

import json
import shutil
import statistics
from pathlib import Path

import pytest
import yaml

from harness.pool import Job, run, write_executable

SIZES = {"isr": (40, 50, 60), "calibrate": (200, 220, 240), "coadd": (400, 420, 440)}
TASK = "#!/usr/bin/python3 -IS\nimport sys, time\nb'x' * (int(sys.argv[1]) << 20)\ntime.sleep(2)"


def run_workflow(pool, name, requests):
    folder = pool.new_folder()
    write_executable(folder / "task", TASK)
    (folder / "node.sub").write_text(
        f'executable = task\narguments = $(size)\nrequest_memory = $(memory)\nMY.bps_job_label = "$(label)"\n'
        f'MY.bps_run = "{name}"\nshould_transfer_files = YES\nqueue\n'
    )
    nodes = [(f"{label}{size}", label, size) for label, sizes in SIZES.items() for size in sizes]
    lines = [
        f'JOB {node} node.sub\nVARS {node} label="{label}" size="{size}" memory="{requests[label]}"'
        for node, label, size in nodes
    ]
    (folder / "w.dag").write_text("\n".join([*lines, "PARENT isr40 CHILD coadd400", ""]))
    for path in folder.iterdir():
        shutil.chown(path, "submitter")
    cluster = (
        run("condor_submit_dag", "w.dag", user="submitter", cwd=folder).stdout.split("to cluster ")[1].split(".")[0]
    )
    assert Job(pool, f"{cluster}.0", folder).finished()["ExitCode"] == 0
    return cluster


def report(*words, **options):
    return run("condor-hooks", "report", *words, user="submitter", **{"stdin": -3, **options}).stdout


def groups(*words, **options):
    return {group["group"]: group for group in json.loads(report(*words, "--format", "json", **options))["groups"]}


def test_workflow_is_right_sized(pool):
    pool.set_up("job-pid", "memory-usage", route="wrapper")
    cluster = run_workflow(pool, "first", dict.fromkeys(SIZES, 2048))
    first = groups("--bps-run", "first")
    for label, sizes in SIZES.items():
        group = first[label]
        assert (group["jobs"], group["measured"], group["failures"], group["request_mb"]) == (3, 3, 0, 2048)
        assert [group["peak_p50_kb"] / 1024, group["peak_max_kb"] / 1024] == pytest.approx(
            [sizes[1] + 8, sizes[2] + 8], abs=6
        )
        ads = run(
            "condor_history",
            "-af",
            "ResidentSetSize_RAW / real(ChirpPeakRssKb)",
            "-constraint",
            f'bps_job_label == "{label}"',
        )
        error = (statistics.median(map(float, ads.stdout.split())) - 1) * 100
        assert group["htcondor_error_percent"] == pytest.approx(error, abs=1)
        assert 1 <= group["run_seconds"] < 60
    assert groups("--cluster", cluster) == first
    from_log = groups(next(Path("/home/submitter").glob("*/w.dag.nodes.log")))
    assert {name: (group["jobs"], group["request_mb"]) for name, group in from_log.items()} == dict.fromkeys(
        SIZES, (3, 2048)
    )
    for option in ("-long", "-json", "-xml"):
        text = run("condor_history", option, "-constraint", 'bps_run == "first"').stdout
        assert groups(input=text, stdin=None) == first

    slow_pipe = "(sleep 3; condor_history -long -constraint 'bps_run == \"first\"') | condor-hooks report --format csv"
    assert run("sh", "-c", slow_pipe).stdout == report("--bps-run", "first", "--format", "csv", input="", stdin=None)

    tasks = yaml.safe_load(report("--bps-run", "first", "--format", "bps"))["pipetask"]
    requests = {label: task["requestMemory"] for label, task in tasks.items()}
    assert requests == {"isr": 128, "calibrate": 384, "coadd": 512}
    run_workflow(pool, "second", requests)
    for label, group in groups("--bps-run", "second").items():
        assert (group["request_mb"], group["failures"], group["memory_holds"]) == (requests[label], 0, 0)
        assert group["peak_max_kb"] < requests[label] * 1024
    assert "requested" in report(f"{int(cluster) + 1}.0")
    shutil.copy("/var/spool/condor/history", f"/out/history-{pool.version[0]}")


def test_every_form_of_input_gives_the_same_answer(pool):
    """One job succeeds, one is held for memory, one is held for its time, and one still runs."""
    policy = "use POLICY : HOLD_IF_MEMORY_EXCEEDED\nSTARTER_UPDATE_INTERVAL = 2\nPOLLING_INTERVAL = 1\n"
    epochs = "JOB_EPOCH_HISTORY = /var/spool/condor/epoch_history\nPERIODIC_EXPR_INTERVAL = 2"
    pool.set_up("job-pid", route="wrapper", config=policy + epochs)
    folder, script = pool.new_folder(), TASK.replace("b'x'", "x = b'x'").replace("sleep(2)", "sleep(int(sys.argv[2]))")
    common = {
        "folder": folder,
        "batch_name": "mixed",
        "request_memory": 128,
        "requirements": "PartitionableSlot =?= true || Memory == 128",
    }
    good, big, slow, running = (
        pool.submit(script, arguments=arguments, **common, **more)
        for arguments, more in (
            ("50 1", {}),
            ("400 600", {}),
            ("20 600", {"allowed_execute_duration": 3}),
            ("20 600", {}),
        )
    )
    good.finished()
    for job in (big, slow):
        job.wait_in_queue(lambda ad: ad["JobStatus"] == 5, "the hold")
    running.wait_in_queue(lambda ad: ad["ChirpRssKb"], "live figures")
    expected = {"jobs": 4, "failures": 0, "held": 2, "unfinished": 3, "memory_holds": 1}
    for form in ("xml", "json", "long"):
        for tool in ("condor_q", "condor_history"):
            text = run(tool, f"-{form}", "-constraint", 'JobBatchName == "mixed"', user="submitter").stdout
            (folder / f"{tool}.{form}").write_text(text)
    for name, path in (
        ("log", folder / "log"),
        ("xml", folder / "condor_history.xml"),
        ("epochs", "/var/spool/condor/epoch_history"),
    ):
        shutil.copy(path, f"/out/{name}-{pool.version[0]}")
    inputs = [
        ["mixed"],
        ["submitter", "--batch", "mixed"],
        ["mixed", "-name", "pool.test", "-pool", "127.0.0.1"],
        [folder / "log", "--by", "None"],
        *([folder / f"condor_q.{form}", folder / f"condor_history.{form}"] for form in ("xml", "json", "long")),
        ["/var/spool/condor/epoch_history", folder / "condor_q.long", "--batch", "mixed"],
    ]
    for words in inputs:
        (group,) = groups(*words).values()
        assert {name: group[name] for name in expected} == expected, words
        assert 256 <= group["suggested_request_mb"] <= 512, words  # HTCondor may have seen it before its peak
    text = report(big.id)
    assert (
        "is held" in text,
        f"condor_qedit {big.id} RequestMemory " in text,
        f"condor_release {big.id}" in text,
    ) == (True,) * 3
    assert "condor_release" not in report(slow.id)
    pool.drain_queue()
