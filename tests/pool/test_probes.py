"""The probes under a real startd."""

import ctypes
import json
import shutil
from pathlib import Path

import pytest

from harness.comparison import trapping_job
from harness.pool import (
    CONFIG_DIR,
    LIB,
    PROJECT,
    UNTIL_MEASURED,
    daemon_pids,
    moved_away,
    processes,
    run,
    wait_for,
    write_executable,
)

SITE = Path("/opt/site-packages")
QUICK = f"""
CONDOR_HOOKS_PROBE_PERIOD = 2
CONDOR_HOOKS_HEALTH_PERIOD = 2
CONDOR_HOOKS_HEALTH_SKIP = clock, load, pressure, swap
STARTER_JOB_ENVIRONMENT = "PYTHONPATH={SITE} GREETING='a b'"
"""


@pytest.fixture(autouse=True)
def _own_packages(pool):
    SITE.mkdir()
    yield
    shutil.rmtree(SITE)
    shutil.rmtree("/etc/condor/health.d", ignore_errors=True)
    pool.drain_queue()


def assert_stays_idle(pool, job):
    job.wait_in_queue(lambda ad: ad["LastRejMatchTime"], "the negotiator's refusal")
    assert (job.queued()["JobStatus"], job.count("Job executing")) == (1, 0)


def test_has_numpy_follows_numpy(pool):
    pool.set_up("has_numpy", config=QUICK)
    job = pool.submit(
        "#!/usr/bin/env python3\nimport numpy; print('version', numpy.__version__)", requirements="has_numpy"
    )
    assert job.finished()["ExitCode"] == 0
    assert pool.slot()["numpy_version"] == job.printed["version"]

    (SITE / "numpy.py").write_text("raise ValueError('numpy.dtype size changed')")
    ad = pool.wait_for_slot(lambda ad: ad["has_numpy"] is False, "has_numpy to turn false")
    assert (ad["numpy_error"], ad["numpy_version"]) == ("ValueError: numpy.dtype size changed", None)
    job = pool.submit("true", requirements="has_numpy")
    assert_stays_idle(pool, job)

    (SITE / "numpy.py").unlink()
    assert job.finished()["ExitCode"] == 0
    assert pool.slot()["numpy_error"] is None


def test_no_stale_true_when_the_probe_itself_cannot_run(pool):
    pool.set_up("has_numpy", "software", "health-gate", config=QUICK + "CONDOR_HOOKS_PYTHON_PACKAGES = yaml")
    pool.wait_for_slot(lambda ad: ad["has_numpy"] and ad["has_yaml"] and ad["NODE_IS_HEALTHY"], "all three probes")
    with moved_away(LIB):
        pool.wait_for_slot(
            lambda ad: (ad["has_numpy"], ad["has_yaml"], ad["NODE_IS_HEALTHY"]) == (False, None, None), "their failure"
        )
        assert pool.submit("exit 3").finished()["ExitCode"] == 3  # our fault does not close the node


def test_package_removed_broken_and_restored(pool):
    module = SITE / "widget.py"
    module.write_text("__version__ = '2.0'")
    lists = (
        "CONDOR_HOOKS_PYTHON_PACKAGES = NumPy,widget  PyYAML, widget, avx,\n"
        "CONDOR_HOOKS_COMMANDS = java, gcc # compilers"
    )
    pool.set_up("has_numpy", "software", config=QUICK + lists)
    wanted = 'has_widget && versionGE(widget_version, "2.0.0") && has_numpy && HAS_PYTHON3 && has_java && has_pyyaml'
    assert pool.submit("true", requirements=wanted).finished()["ExitCode"] == 0
    ad = pool.slot()
    assert (ad["has_gcc"], "has_avx is taken" in ad["CondorHooksSoftwareErrors"]) == (False, True)
    assert f'"{ad["java_version_text"] or ad["java_version"]}"' in run("java", "-version").stderr

    module.unlink()
    pool.wait_for_slot(lambda ad: "No module named" in (ad["widget_error"] or ""), "the removal")
    job = pool.submit("true", requirements=wanted)
    assert_stays_idle(pool, job)
    module.write_text("import os; os.kill(os.getpid(), 11)")
    pool.wait_for_slot(lambda ad: ad["widget_error"] == "crashed with signal 11", "the breakage")
    assert job.count("Job executing") == 0
    module.write_text("__version__ = '2.1'")
    assert job.finished()["ExitCode"] == 0

    shown = json.loads(run("condor-hooks", "probe", "software", "--json").stdout)
    assert (shown["has_widget"], shown["widget_version"]) == (True, "2.1.0")


def test_hung_package_holds_up_nothing_and_200_arrive(pool):
    names = [f"package_with_a_long_name_{index}" for index in range(200)]
    for name in names:
        (SITE / f"{name}.py").write_text("__version__ = '1.2.3'")
    (SITE / "stuck.py").write_text(
        "import os, time\nwhile not os.path.exists('/opt/site-packages/go'): time.sleep(0.1)\nraise OSError('gave up')"
    )
    pool.set_up(
        "software",
        config=f"{QUICK}CONDOR_HOOKS_PROBE_TIMEOUT = 200\nCONDOR_HOOKS_PYTHON_PACKAGES = stuck {' '.join(names)}",
    )
    ad = pool.wait_for_slot(lambda ad: ad[f"has_{names[-1]}"], "the other packages")
    assert [name for name in names if ad[f"{name}_version"] != "1.2.3"] == []
    assert ad["has_stuck"] is None
    (SITE / "go").touch()
    assert pool.wait_for_slot(lambda ad: ad["has_stuck"] is False, "the slow one")["stuck_error"] == "OSError: gave up"


def test_gate_closes_and_reopens(pool):
    pool.set_up("health-gate", config=QUICK + "START = TARGET.Forbidden =!= true\nCONDOR_HOOKS_PROBE_TIMEOUT = 3")
    running = trapping_job(pool)
    assert (pool.slot()["NODE_STATUS"], pool.slot()["CondorHooksHealthErrors"]) == ("All_OK", None)
    assert Path("/var/lock/condor/condor-hooks/health/write %var%lib%condor%execute.lock").exists()
    assert_stays_idle(pool, pool.submit("true", MY_Forbidden=True))

    write_executable("/etc/condor/health.d/gpu", "#!/bin/sh\necho 'CRITICAL: 2 of 4 GPUs | perf=1'; exit 2")
    write_executable("/etc/condor/health.d/stuck", "#!/bin/sh\nsetsid sleep 987 & sleep 987")
    expected = "site gpu: CRITICAL: 2 of 4 GPUs; site stuck: no answer in 3 s"
    pool.wait_for_slot(lambda ad: ad["NODE_STATUS"] == expected, "both failures")
    waiting = pool.submit("true")
    assert_stays_idle(pool, waiting)
    assert sum("sleep 987" in line for line in processes().values()) <= 2

    shutil.rmtree("/etc/condor/health.d")
    assert waiting.finished()["ExitCode"] == 0
    (running.folder / "go").touch()
    assert (running.finished()["ExitCode"], running.count("Job executing")) == (0, 1)
    wait_for(lambda: not any("sleep 987" in line for line in processes().values()), "the hung check's processes to end")


def test_a_clock_or_a_pressure_that_cannot_be_known_closes_no_node_and_is_named(pool):
    """The sandbox has no chrony, so only its kernel can know the time."""
    is_synchronised = 0 <= ctypes.CDLL(None).adjtimex(ctypes.create_string_buffer(512)) < 5
    run("mount", "-t", "tmpfs", "none", "/proc/pressure", check=Path("/proc/pressure").exists())
    try:
        pool.set_up("health-gate", config=QUICK + "CONDOR_HOOKS_HEALTH_SKIP = load, swap")
        ad = pool.wait_for_slot(lambda ad: ad["CondorHooksHealthErrors"] or ad["NODE_IS_HEALTHY"] is False, "a report")
        assert (ad["NODE_STATUS"], ad["CondorHooksHealthErrors"][:24]) == ("All_OK", "pressure was not checked")
        assert ("clock: not known" in (ad["NODE_WARNINGS"] or "")) != is_synchronised
        assert "pressure was not checked" in run("condor-hooks", "doctor", check=False).stdout
        assert pool.submit("true").finished()["ExitCode"] == 0
    finally:
        run("umount", "/proc/pressure", check=False)


def test_gate_closes_when_the_report_is_too_old(pool):
    pool.set_up("health-gate", config=QUICK + "CONDOR_HOOKS_HEALTH_PERIOD = 3600\nCONDOR_HOOKS_HEALTH_MAX_AGE = 3")
    pool.wait_for_slot(lambda ad: ad["NODE_IS_HEALTHY"] and ad["Start"] is False, "a healthy but old report")
    assert_stays_idle(pool, pool.submit("true"))


def test_every_snippet_works_when_copied_by_hand(pool):
    pool.forget_setup()
    (CONFIG_DIR / "50-site").write_text(QUICK)
    pool.reconfigure()
    run("rm", "-rf", "/var/spool/condor/condor-hooks-finished", "/etc/condor/job-finished.d")
    for snippet in (PROJECT / "condor_config.d").glob("*.conf"):
        shutil.copy(snippet, CONFIG_DIR)
    write_executable("/etc/condor/job-finished.d/log", (PROJECT / "hooks/append-to-file").read_text())
    pool.restart_schedd()
    pool.reconfigure()
    job = pool.submit(UNTIL_MEASURED, requirements="has_numpy && has_python3 && NODE_IS_HEALTHY")
    assert job.finished()["ChirpPeakRssKb"] > 0
    log = Path("/var/log/condor/finished-jobs.jsonl")
    wait_for(lambda: log.exists() and f'"job_id":"{job.id}"' in log.read_text(), "the trigger")
    assert run("condor-hooks", "list").stdout.count(" off ") == 0
    assert "copied by hand" in run("condor-hooks", "disable", "has_numpy", check=False).stderr
    shutil.rmtree("/etc/condor/job-finished.d")


def test_mounts_that_have_gone_bad(pool):
    for name in ("source", "bound", "turned", "always"):
        Path("/opt/mounts", name).mkdir(parents=True)
    run("mount", "-t", "tmpfs", "tmpfs", "/opt/mounts/turned")
    Path("/opt/mounts/turned/source").mkdir()
    run("mount", "--bind", "/opt/mounts/turned/source", "/opt/mounts/bound")
    pool.set_up(
        "health", config=f"{QUICK}CONDOR_HOOKS_HEALTH_MOUNTS = /opt/mounts/bound /opt/mounts/turned /opt/mounts/always"
    )
    # This also shows that the All_OK below is not left from another test, and that `turned` was seen writable.
    pool.wait_for_slot(lambda ad: ad["NODE_STATUS"] == "mount /opt/mounts/always: not mounted", "a first report")
    run("mount", "-t", "tmpfs", "-o", "ro", "tmpfs", "/opt/mounts/always")
    pool.wait_for_slot(lambda ad: ad["NODE_STATUS"] == "All_OK", "a mount that was never writable to pass")
    Path("/opt/mounts/turned/source").rmdir()
    run("mount", "-o", "remount,ro,bind", "/opt/mounts/turned")
    expected = "mount /opt/mounts/bound: the source of this bind mount is gone; mount /opt/mounts/turned: read-only"
    pool.wait_for_slot(lambda ad: ad["NODE_STATUS"] == expected, "both failures")


def test_a_reconfig_while_a_probe_runs_does_the_startd_no_harm(pool):
    """A probe that is started again while it runs leaves the startd a dead pipe, to spin on and later to crash on."""
    (SITE / "slow.py").write_text(
        f"import os, time\nopen('{SITE}/reached', 'w')\nwhile not os.path.exists('{SITE}/go'): time.sleep(0.1)"
    )
    SITE.chmod(0o777)
    pool.set_up(config=f'STARTER_JOB_ENVIRONMENT = "PYTHONPATH={SITE}"\nCONDOR_HOOKS_PYTHON_PACKAGES = slow')
    startd = daemon_pids("startd")

    def probes_running():
        return [line for line in processes().values() if line.startswith("/bin/sh /usr/libexec/condor/probe_software")]

    run("condor-hooks", "enable", "software")
    pool.reconfigure()
    wait_for((SITE / "reached").exists, "the probe to start")
    pool.reconfigure()
    assert len(probes_running()) == 1
    (SITE / "go").touch()
    pool.wait_for_slot(lambda ad: ad["has_slow"], "the probe's report")
    pool.set_up()
    assert daemon_pids("startd") == startd
