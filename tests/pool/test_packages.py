"""Each way of installing runs the main job, away from the checkout, and is removed cleanly."""

import os
import shutil
from pathlib import Path

import pytest

from harness.comparison import trapping_job
from harness.pool import CONFIG_DIR, LIB, PROJECT, routes, run, wait_for, write_executable

SOURCE = Path("/opt/source")
SPIKE = "#!/usr/bin/python3\nimport numpy, os, time\nprint('pid', os.getpid())\nb'x' * (300 << 20)\ntime.sleep(2)"
PIP = ("--quiet", "--no-index", "--no-deps", "--no-build-isolation")


@pytest.fixture(autouse=True)
def _bare_machine(pool):
    pool.set_up()
    run("condor-hooks", "uninstall")
    shutil.copytree(PROJECT, SOURCE)
    yield
    pool.drain_queue()
    pool.forget_setup()
    run("rm", "-rf", SOURCE, "/opt/venv")
    pool.install()


def run_main_job(pool):
    shutil.rmtree(SOURCE)
    run("condor-hooks", "enable", "has_numpy", "job-usage", "job-pid", cwd="/")
    pool.reconfigure()
    job = pool.submit(SPIKE, requirements="has_numpy")
    ad = job.finished()
    assert (ad["ChirpJobPid"], ad["ExitCode"]) == (int(job.printed["pid"]), 0)
    assert 300 * 1024 < ad["ChirpPeakRssKb"] < 350 * 1024


def assert_removed(pool):
    assert not [path for path in CONFIG_DIR.iterdir() if "condor-hooks" in path.name]
    assert not any(
        path.exists() for path in (LIB, Path("/usr/bin/condor-hooks"), Path("/usr/libexec/condor/job_wrapper"))
    )
    assert "CONDOR_HOOKS_ENABLED" not in run("condor_config_val", "-dump").stdout


def survives(pool, change):
    """A job that is running during the change ends as it would have, and a new one runs."""
    job = trapping_job(pool)
    change()
    later = pool.submit("exit 5")
    (job.folder / "go").touch()
    ad = job.finished()
    assert (ad["ExitCode"], ad["NumJobStarts"], later.finished()["ExitCode"]) == (0, 1, 5)
    return ad


def test_make_install_upgrade_and_uninstall(pool):
    run("make", "install", cwd=SOURCE)
    assert not list(CONFIG_DIR.glob("zz-*"))
    run_main_job(pool)
    assert survives(pool, pool.install)["ChirpUsageIsFinal"] is True
    assert "condor-hooks enable" in run("man", "condor-hooks", env={"MANWIDTH": "200", "PATH": "/usr/bin"}).stdout
    shutil.copy(PROJECT / "condor_config.d/health.conf", CONFIG_DIR)  # by hand
    survives(pool, lambda: run("make", "uninstall", cwd=PROJECT))
    assert_removed(pool)


def test_deb_upgrade_and_removal(pool):
    run("make", "deb", cwd=SOURCE)
    run("sed", "-i", 's/^__version__ = "/&9/', SOURCE / "lib/condor_hooks/__init__.py")
    run("make", "deb", cwd=SOURCE)
    old, new = (shutil.copy(path, "/opt") for path in sorted(SOURCE.glob("dist/*.deb")))
    run("dpkg", "-i", old)
    (CONFIG_DIR / "50-site").write_text("CONDOR_HOOKS_PROBE_PERIOD = 77\n")
    run_main_job(pool)
    assert survives(pool, lambda: run("dpkg", "-i", new))["ChirpUsageIsFinal"] is True
    assert run("condor-hooks", "--version").stdout.startswith("condor-hooks 9")
    assert run("condor_config_val", "STARTD_CRON_CONDOR_HOOKS_NUMPY_PERIOD").stdout == "77\n"
    assert "package manager" in run("condor-hooks", "uninstall", check=False).stderr
    survives(pool, lambda: run("dpkg", "--purge", "condor-hooks"))
    assert_removed(pool)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_pip(pool, source):
    run("python3", "-m", "venv", "--system-site-packages", "/opt/venv")
    if source == "wheel":
        run("/opt/venv/bin/pip", "wheel", *PIP, "--wheel-dir", SOURCE / "dist", SOURCE)
        (target,) = SOURCE.glob("dist/*.whl")
    else:
        run(
            "sh",
            "-c",
            "git init -q && git add . && git -c user.name=test -c user.email=test@pool.test commit -qm test",
            cwd=SOURCE,
        )
        target = f"git+file://{SOURCE}"
    run("/opt/venv/bin/pip", "install", *PIP, target)
    assert "has_numpy = true" in run("/opt/venv/bin/condor_has_numpy").stdout
    assert run("/opt/venv/bin/condor_job_wrapper", "/bin/sh", "-c", "exit 4", check=False).returncode == 4

    os.chmod("/opt/venv", 0o700)
    refused = run("/opt/venv/bin/condor-hooks", "install", check=False)
    assert ("jobs' users cannot run /opt/venv/bin/python" in refused.stderr, LIB.exists()) == (True, False)
    os.chmod("/opt/venv", 0o755)
    run("/opt/venv/bin/condor-hooks", "install", cwd="/")
    run_main_job(pool)
    run("condor-hooks", "uninstall")
    assert_removed(pool)


def test_wrapper_under_bash_as_on_enterprise_linux(pool):
    from harness.comparison import QUICK, run_scenarios

    scenarios = {
        name: QUICK[name] for name in ("environment", "signals and limits", "descriptors", "arguments", "signal")
    }
    stock = run_scenarios(pool, scenarios)
    run("make", "install", cwd=SOURCE, env={**os.environ, "CONDOR_HOOKS_DASH": "/nonexistent"})
    assert "/bin/bash" in Path("/usr/libexec/condor/job_wrapper").read_text().splitlines()[0]
    pool.set_up(route="wrapper")
    for name, result in run_scenarios(pool, scenarios).items():
        assert result.result() == stock[name].result(), name
    assert pool.submit("sleep 1").finished()["ChirpPeakRssKb"] > 0


def test_personal_htcondor_of_an_ordinary_user(pool):
    run("useradd", "-m", "pilot")
    home = Path("/home/pilot")
    settings = (PROJECT / "tests/sandbox/pool.conf").read_text()
    folders = {name: home / name.lower() for name in ("LOG", "SPOOL", "EXECUTE", "LOCK", "RUN", "LOCAL_CONFIG_DIR")}
    paths = "".join(f"{name} = {folder}\n" for name, folder in folders.items())
    own = (
        f"RELEASE_DIR = /usr\nLIBEXEC = /usr/libexec/condor\nLOCAL_DIR = {home}\nUSE_PROCESS_GROUPS = false\n"
        "COLLECTOR_HOST = 127.0.0.1:9700\nSHARED_PORT_PORT = 9700\n"
    )
    write_executable(home / "condor_config", settings + paths + own + f"CONDOR_HOOKS_TRIGGER_DIR = {home}/triggers\n")
    write_executable(home / "job", SPIKE)
    (home / "job.sub").write_text(
        "executable = job\nrequirements = has_numpy\nrequest_memory = 512\noutput = out\n"
        "should_transfer_files = YES\nqueue\n"
    )

    def as_pilot(*command, **options):
        environment = {
            "CONDOR_CONFIG": f"{home}/condor_config",
            "PATH": f"{home}/hooks/bin:/usr/bin:/usr/sbin",
            "PYTHONPATH": f"{SOURCE}/lib",
        }
        return run(*command, user="pilot", cwd=home, env=environment, **options).stdout

    as_pilot("mkdir", *folders.values())
    as_pilot("python3", "-m", "condor_hooks", "install", "--prefix", "hooks")
    shutil.rmtree(SOURCE)
    as_pilot("condor-hooks", "enable", "has_numpy", "job-usage", "job-pid", "job-finished")
    as_pilot("condor_master")
    try:
        wait_for(
            lambda: "true" in as_pilot("condor_status", "-af", "has_numpy", check=False),
            "the pilot's startd",
            pause=0.5,
        )
        wait_for(lambda: as_pilot("condor_submit", "-terse", "job.sub", check=False), "the pilot's schedd", pause=0.5)
        pid, peak = wait_for(
            lambda: as_pilot("condor_history", "-af", "ChirpJobPid", "ChirpPeakRssKb", check=False).split(),
            "the job",
            pause=0.5,
        )
        assert (f"pid {pid}\n", 300 * 1024 < int(peak) < 350 * 1024) == ((home / "out").read_text(), True)
        assert as_pilot("condor_status", "-af", "CondorHooksRoute").split()[0] == routes()[-1]
        assert "ERROR" not in as_pilot("condor-hooks", "doctor", check=False)
        wait_for((home / "log/finished-jobs.jsonl").exists, "the trigger")
    finally:
        as_pilot("condor_off", "-fast", "-master")
