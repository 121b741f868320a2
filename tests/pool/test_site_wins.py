"""What the site has set stays in force, whether it was there first or came later."""

import shutil
from pathlib import Path

import psutil
import pytest

from harness.pool import CONFIG_DIR, moved_away, run, wait_for, write_executable

QUICK = (
    "CONDOR_HOOKS_PROBE_PERIOD = 2\nCONDOR_HOOKS_HEALTH_PERIOD = 2\nCONDOR_HOOKS_HEALTH_SKIP = clock load pressure\n"
)
NO = "NODE_IS_HEALTHY = false\nhas_numpy = false\nhas_yaml = false\n"
WAYS = {
    "static": f"{NO}STARTD_ATTRS = $(STARTD_ATTRS) NODE_IS_HEALTHY has_numpy has_yaml\n",
    "cron": "STARTD_CRON_JOBLIST = $(STARTD_CRON_JOBLIST) SITE\nSTARTD_CRON_SITE_EXECUTABLE = /opt/site-cron\n"
    "STARTD_CRON_SITE_PERIOD = 3\n",
}


@pytest.mark.parametrize("when", ["first", "later"])
@pytest.mark.parametrize("way", WAYS)
def test_the_sites_no_stays_no(pool, way, when):
    write_executable("/opt/site-cron", f"#!/bin/sh\nprintf '{NO}'")
    pool.set_up(config=f"{QUICK}CONDOR_HOOKS_PYTHON_PACKAGES = yaml json")

    def site():
        (CONFIG_DIR / "60-site").write_text(WAYS[way])
        pool.reconfigure()
        pool.wait_for_slot(lambda ad: ad["NODE_IS_HEALTHY"] is False, "the site's verdict")

    if when == "first":
        site()
    said = run("condor-hooks", "enable", "has_numpy", "software", "health-gate").stdout
    pool.reconfigure()
    first = pool.wait_for_slot(
        lambda ad: ad["has_json"] and ad["CondorHooksNumpyLastRun"] and ad["CondorHooksIsHealthy"], "our probes"
    )
    if when == "later":
        site()
    probes = ("Numpy", "Software", "Health")
    since = max(first["CondorHooksHealthLastRun"], pool.slot()["CondorHooksHealthLastRun"])
    ad = pool.wait_for_slot(
        lambda ad: all(ad[f"CondorHooks{name}LastRun"] > since for name in probes), "their next runs"
    )
    assert [ad[name] for name in ("NODE_IS_HEALTHY", "has_numpy", "has_yaml", "has_json", "Start")] == [
        False,
        False,
        False,
        True,
        False,
    ]
    assert ("NODE_IS_HEALTHY" in said) == (when == "first")
    assert "NODE_IS_HEALTHY" in run("condor-hooks", "doctor", check=False).stdout


def test_a_history_folder_that_the_site_sets_later_is_served(pool):
    pool.set_up("job-finished")
    folder = Path("/opt/accounting")
    folder.mkdir()
    shutil.chown(folder, "condor")
    (CONFIG_DIR / "99-accounting").write_text(f"PER_JOB_HISTORY_DIR = {folder}\n")
    pool.reconfigure()
    wait_for((folder / f"history.{pool.submit('true').id}").exists, "the site's file")
    assert "99-accounting" in run("condor-hooks", "doctor", check=False).stdout


def test_a_starter_wrapper_that_the_site_sets_later_runs(pool):
    pool.set_up("job-usage")
    wrapper = write_executable("/opt/starter-wrapper", '#!/bin/sh\necho site ran\nexec "$@"')
    (CONFIG_DIR / "99-wrapper").write_text(f"STARTER.USER_JOB_WRAPPER = {wrapper}\n")
    pool.reconfigure()
    job = pool.submit("true")
    assert (job.finished()["ExitCode"], job.printed["site"]) == (0, "ran")


def assert_refused(reason):
    before = sorted(CONFIG_DIR.iterdir())
    done = run("condor-hooks", "enable", "health-gate", check=False)
    assert (done.returncode, reason in done.stderr, sorted(CONFIG_DIR.iterdir())) == (2, True, before), done.stderr


def test_enable_refuses_a_gate_that_could_not_work(pool):
    pool.forget_setup()
    with moved_away(Path(psutil.__file__).parent):
        assert_refused("needs psutil")
    (CONFIG_DIR / "zzz-site").write_text("STARTD_CRON_JOBLIST = THEIRS\n")
    assert_refused("zzz-site")


def test_the_gate_stays_open_when_that_happens_later(pool):
    pool.set_up("health-gate", config=QUICK)
    with moved_away(Path(psutil.__file__).parent):
        ad = pool.wait_for_slot(lambda ad: "psutil" in (ad["CondorHooksHealthErrors"] or ""), "the complaint")
        assert (ad["NODE_IS_HEALTHY"], ad["Start"]) == (True, True)
    (CONFIG_DIR / "zzz-site").write_text("STARTD_CRON_JOBLIST =\n")
    pool.reconfigure()
    pool.wait_for_slot(lambda ad: ad["NODE_IS_HEALTHY"] is None, "the probe to go")
    assert pool.submit("exit 3").finished()["ExitCode"] == 3
    assert "undoes health" in run("condor-hooks", "doctor", check=False).stdout
