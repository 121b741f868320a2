"""The job-finished cron job, fed by hand."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from condor_hooks.classads import parse_ad
from condor_hooks.jobs.sources.records import attributes_of_record
from condor_hooks.system.syslog import Syslog
from condor_hooks.trigger import trigger
from condor_hooks.trigger.records import job_record
from condor_hooks.trigger.spool import Spool
from harness.made_history import as_text, made_ads
from harness.pool import PROJECT, processes, wait_for, write_executable

START = (
    f"import sys; sys.path.insert(0, '{PROJECT}/lib'); from condor_hooks.trigger.trigger import main; "
    f"main({os.getpid()}, sys.argv[1:])"
)
AD = 'ClusterId = {0}\nProcId = 0\nGlobalJobId = "ap#{0}.0#1"\nJobStatus = 4\nExitCode = 0\n'


@pytest.fixture
def spool(tmp_path):
    spool = Spool(tmp_path / "spool")
    spool.incoming.mkdir(parents=True)
    return spool


def test_every_record_arrives_through_repeated_kills(spool, tmp_path):
    write_executable(tmp_path / "triggers/log", (PROJECT / "hooks/append-to-file").read_text())
    write_executable(tmp_path / "triggers/broken", "#!/bin/sh\nexit 1")
    for cluster in range(3000):
        (spool.incoming / f"history.{cluster}.0").write_text(AD.format(cluster))
    (spool.incoming / "history.junk").write_bytes(b"\xff\0")
    log = tmp_path / "log"
    settings = [
        "FINISHED_DIR:",
        spool.folder,
        "TRIGGER_DIR:",
        tmp_path / "triggers",
        "FINISHED_LOG:",
        log,
        "SYSLOG_SOCKET:",
        tmp_path / "none",
    ]

    def ids():
        return (
            {json.loads(line)["id"] for line in log.read_text().splitlines() if line.endswith("}")}
            if log.exists()
            else set()
        )

    for enough in (
        lambda: len(spool.arrivals()) < 2900,
        lambda: len(spool.arrivals()) < 1500,
        lambda: len(ids()) == 3000,
    ):
        with subprocess.Popen([sys.executable, "-c", START, *map(str, settings)]) as process:
            wait_for(enough, "progress", pause=0.002)
            process.kill()
    assert ids() == {f"ap#{cluster}.0#1" for cluster in range(3000)}
    assert [path.name for path in spool.rejected.iterdir()] == ["history.junk"]
    assert next(backlog.records for backlog in spool.backlogs() if backlog.trigger == "broken") >= 3000


@pytest.mark.parametrize(("most_mb", "is_moved"), [("1", True), ("2", False), ("0", False)])
def test_a_full_log_is_moved_aside_whole(spool, tmp_path, most_mb, is_moved):
    write_executable(tmp_path / "triggers/append-to-file", (PROJECT / "hooks/append-to-file").read_text())
    log, old, earlier = tmp_path / "log", tmp_path / "log.old", "{}\n" * 400_000
    log.write_text(earlier)
    old.write_text("the oldest")
    (spool.incoming / "history.1.0").write_text(AD.format(1))
    settings = ["FINISHED_DIR:", spool.folder, "TRIGGER_DIR:", tmp_path / "triggers", "SYSLOG_SOCKET:", tmp_path / "no"]
    settings += ["FINISHED_LOG:", log, "FINISHED_LOG_MAX_MB:", most_mb]
    with subprocess.Popen([sys.executable, "-c", START, *map(str, settings)]) as process:
        wait_for(lambda: not spool.arrivals() and not spool.batches("append-to-file"), "the delivery")
        process.terminate()
    assert log.read_text().count("\n") == (1 if is_moved else 400_001)
    assert old.read_text() == (earlier if is_moved else "the oldest")


def test_a_trigger_that_floods_and_leaves_children_harms_nothing(spool, tmp_path):
    script = f"#!/bin/sh\necho >>{tmp_path}/runs\nsleep 983.5 & setsid sleep 983.5 &\nhead -c 50M /dev/zero >&2; exit 1"
    write_executable(tmp_path / "triggers/loud", script)
    (spool.incoming / "history.1.0").write_text(AD.format(1))
    settings = ["FINISHED_DIR:", spool.folder, "TRIGGER_DIR:", tmp_path / "triggers", "SYSLOG_SOCKET:", tmp_path / "no"]
    with subprocess.Popen([sys.executable, "-c", START, *map(str, settings)]) as process:
        wait_for(lambda: (tmp_path / "runs").exists() and len((tmp_path / "runs").read_text()) >= 2, "a second run")
        wait_for(lambda: not any("sleep 983.5" in line for line in processes().values()), "its children to end")
        process.terminate()
    assert sum(path.stat().st_size for path in spool.folder.rglob("*") if path.is_file()) < 1000


def test_warnings_are_limited_and_then_resume(monkeypatch):
    log, sent, now = Syslog(), [], [0]
    monkeypatch.setattr(log, "_send", lambda priority, message: sent.append(message))
    monkeypatch.setattr("condor_hooks.system.syslog.time.monotonic", lambda: now[0])
    for number in [0, *range(30)]:
        log.warn(str(number))
    now[0] = 600
    log.warn("later")
    assert sent == [*map(str, range(20)), "later"]


def test_a_time_that_htcondor_does_not_know_is_left_out():
    record = job_record(parse_ad((AD.format(1) + "JobCurrentFinishTransferOutputDate = -1\nQDate = 5").encode()))
    assert ("output_end" in record, record["submitted"]) == (False, 5)


def test_only_old_records_make_way_on_a_full_disk(spool, monkeypatch, tmp_path):
    for _ in range(2):
        spool.add_batch([b"{}\n"], ["stuck"])
    old, new = spool.batches("stuck")
    os.utime(old, (0, 0))
    log = Syslog(socket_path=str(tmp_path / "none"))
    trigger.spare_the_disk(spool, log)
    assert spool.batches("stuck") == [old, new]
    monkeypatch.setattr(trigger, "RESERVED_BYTES", 1 << 62)
    trigger.spare_the_disk(spool, log)
    assert spool.batches("stuck") == [new]


def test_record_has_only_this_runs_figures_and_valid_json():
    ad = (
        AD.format(1)
        + 'JobCurrentStartDate = 7\nChirpPeakRssKb = 9\nOwner = "a\udcff"\n'
        + 'RequestCpus = real("NaN")\nChirpUsageRunStart = '
    )
    this_run, earlier_run = (job_record(parse_ad(os.fsencode(ad + start))) for start in "76")
    assert (this_run["peak_rss_kb"], "peak_rss_kb" in earlier_run) == (9, False)
    assert (this_run["owner"], "request_cpus" in this_run) == ("a\ufffd", False)


def test_a_record_gives_back_the_ads_attributes():
    ad = parse_ad(as_text(next(ad for ad in made_ads(9) if "ChirpPeakRssKb" in ad)).encode())
    attributes = attributes_of_record(job_record(ad))
    for name in ("JobCurrentStartDate", "ChirpUsageRunStart", "ChirpPeakRssKb", "GlobalJobId", "bps_job_label"):
        assert attributes[name] == ad.get(name) is not None


def test_records_of_schema_1_still_open(cli):
    """tests/data/records-1.jsonl is what the first release wrote. It stays as it is."""
    report = json.loads(cli("report", Path(__file__).parents[1] / "data/records-1.jsonl", "--format", "json").stdout)
    measured = sum(group["measured"] for group in report["groups"])
    assert (report["jobs"], report["problems"]["count"], measured) == (3, 0, 3)
