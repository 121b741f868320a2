"""Each way of installing runs the main job, away from the checkout, and is removed cleanly."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

from harness.comparison import trapping_job
from harness.lifecycle import PLUGIN
from harness.pool import CONFIG_DIR, LIB, PROJECT, UNTIL_MEASURED, run, wait_for, write_executable

SOURCE = Path("/opt/source")
SPIKE = "#!/usr/bin/python3\nimport numpy, os, time\nprint('pid', os.getpid())\nb'x' * (300 << 20)\ntime.sleep(2)"
PACKAGES = ("condor-hooks", "condor-hooks-tools", "condor-hooks-worker")
APT_INSTALL = ("apt-get", "install", "--yes", "--no-install-recommends")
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
    assert not any(map(os.path.exists, (LIB, "/usr/bin/condor-hooks", "/usr/libexec/condor/has_numpy")))
    assert "CONDOR_HOOKS_ENABLED" not in run("condor_config_val", "-dump").stdout


def survives(pool, change):
    """Jobs that are running, in input transfer or about to checkpoint end as they would have, and a new one runs."""
    job, waiting, folder = trapping_job(pool), pool.new_folder(), pool.new_folder()
    plugin = {"files": {"plugin": PLUGIN}, "transfer_plugins": "gate=plugin"}
    fetching = pool.submit("exit 6", folder=waiting, transfer_input_files=f"gate://{waiting}/input", **plugin)
    script = (
        f"[ -e saved ] && exit 4; touch saved {folder}/ready; until [ -e {job.folder}/go ]; do sleep 0.1; done; exit 85"
    )
    restarting = pool.submit(script, folder=folder, checkpoint_exit_code=85, transfer_checkpoint_files="saved")
    wait_for(lambda: (waiting / "input.reached").exists() and (folder / "ready").exists(), "both jobs")
    change()
    later = pool.submit("exit 5")
    (job.folder / "go").touch()
    (waiting / "input.open").touch()
    ends = [
        (each.finished()["ExitCode"], each.finished()["NumShadowStarts"]) for each in (job, later, fetching, restarting)
    ]
    assert ends == [(0, 1), (5, 1), (6, 1), (4, 1)]
    return job.finished()


def test_make_install_upgrade_and_uninstall(pool):
    run("make", "install", cwd=SOURCE)
    assert not list(CONFIG_DIR.glob("zz-*"))
    run_main_job(pool)
    assert survives(pool, pool.install)["ChirpUsageIsFinal"] is True
    assert "condor-hooks enable" in run("man", "condor-hooks", env={"MANWIDTH": "200", "PATH": "/usr/bin"}).stdout
    shutil.copy(PROJECT / "condor_config.d/health.conf", CONFIG_DIR)  # by hand
    own = "# We use CONDOR_HOOKS_ENABLED in our monitoring.\nSITE_RULE = kept\n"
    (CONFIG_DIR / "50-site").write_text(own)
    survives(pool, lambda: run("make", "uninstall", cwd=PROJECT))
    assert (CONFIG_DIR / "50-site").read_text() == own
    assert_removed(pool)


def test_uninstall_keeps_the_hook_that_a_file_of_the_sites_names(pool):
    run("make", "install", cwd=SOURCE)
    edited = (PROJECT / "condor_config.d/job-usage.conf").read_text() + "SITE_RULE = kept\n"
    (CONFIG_DIR / "60-ours-and-theirs").write_text(edited)
    assert "60-ours-and-theirs" in run("condor-hooks", "uninstall").stdout
    assert ((CONFIG_DIR / "60-ours-and-theirs").read_text(), pool.submit("exit 5").finished()["ExitCode"]) == (
        edited,
        5,
    )


@pytest.mark.parametrize("form", ["make", "deb"])
def test_upgrade_from_a_release_that_was_one_package(pool, form):
    old = Path("/opt/last-release")
    old.mkdir(exist_ok=True)
    run("tar", "-xf", "/release-11ed989.tar", "-C", old)

    def install(source):
        run("make", "install" if form == "make" else "deb", cwd=source)
        if form == "deb":
            run("dpkg", "--unpack", *sorted(source.glob("dist/*.deb")))
            assert source == old or Path("/usr/libexec/condor/job_wrapper").exists()
            run("dpkg", "--configure", "--pending")

    install(old)
    run("condor-hooks", "enable", "has_numpy", "job-usage", "job-pid")
    pool.reconfigure()
    queued = pool.submit("echo pid $$; exec sleep 600", hold=True, stream_output=True)  # under the old job-pid
    assert survives(pool, lambda: install(SOURCE))["ChirpUsageIsFinal"] is True
    pool.wait_for_slot(lambda ad: "ChirpStartFailure" in ad.text, "the new policy")
    queued.do("condor_release")
    queued.wait_for_output("pid")
    ad = queued.wait_in_queue(lambda ad: ad["ChirpRssKb"], "live figures")
    assert (ad["ChirpJobPid"], ad["JobPid"]) == (int(queued.printed["pid"]), None)  # as CHANGELOG.md says
    assert [line for line in pool.syslog if f"job {queued.id}:" in line] == []
    queued.do("condor_rm")
    job = pool.submit("sleep 1", requirements="has_numpy")
    assert (job.finished()["ChirpUsageIsFinal"], job.records()[0]["route"]) == (True, "wrapper")
    run(*(("condor-hooks", "uninstall") if form == "make" else ("dpkg", "--purge", *PACKAGES)))


def two_versions(form):
    """The packages' files of each."""
    versions = []
    for _ in range(2):
        run("make", form, cwd=SOURCE)
        versions.append([shutil.move(path, f"/opt/{path.name}") for path in sorted(SOURCE.glob(f"dist/*.{form}"))])
        run("sed", "-i", 's/^__version__ = "/&9/', SOURCE / "lib/condor_hooks/__init__.py")
    return versions


def test_a_worker_with_only_its_own_half(pool):
    packages, _ = two_versions("deb")
    (worker,) = (path for path in packages if "worker" in path)
    assert run("dpkg-deb", "--field", worker, "Depends").stdout == "python3 (>= 3.9), python3-psutil\n"
    run(*APT_INSTALL, worker)
    run_main_job(pool)
    for words in (("why",), ("check", "x"), ("report", "x"), ("top",), ("meter",), ("enable", "autosize")):
        refused = run("condor-hooks", *words, check=False)
        assert (refused.returncode, "Install the package condor-hooks-tools" in refused.stderr) == (2, True)
    for command in ("list", "ps", "status", "metrics"):
        run("condor-hooks", command)
    assert run("condor-hooks", "doctor", check=False).returncode < 2

    run(*APT_INSTALL, *packages)
    run("condor-hooks", "enable", "job-finished")
    assert run("condor-hooks", "why", "submitter").returncode == 0
    ad = survives(pool, lambda: run("dpkg", "--remove", "condor-hooks", "condor-hooks-tools"))
    assert (ad["ChirpUsageIsFinal"], (LIB / "condor_hooks/why").exists()) == (True, False)
    assert set(run("condor_config_val", "CONDOR_HOOKS_ENABLED").stdout.split()) == {"has_numpy", "job-usage", "job-pid"}
    assert list(LIB.glob("condor_hooks/meter/__pycache__/*.pyc"))
    run("dpkg", "--purge", *PACKAGES)
    assert_removed(pool)


def test_deb_upgrade_and_removal(pool):
    old, new = two_versions("deb")
    run(*APT_INSTALL, *old)
    (CONFIG_DIR / "50-site").write_text("CONDOR_HOOKS_PROBE_PERIOD = 77\n")
    run_main_job(pool)
    assert survives(pool, lambda: run(*APT_INSTALL, *new))["ChirpUsageIsFinal"] is True
    assert run("condor-hooks", "--version").stdout.startswith("condor-hooks 9")
    assert run("condor_config_val", "STARTD_CRON_CONDOR_HOOKS_NUMPY_PERIOD").stdout == "77\n"
    assert "package manager" in run("condor-hooks", "uninstall", check=False).stderr
    survives(pool, lambda: run("dpkg", "--purge", *PACKAGES))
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
        assert as_pilot("condor_status", "-af", "CondorHooksRoute").split()[0] == "wrapper"
        assert "ERROR" not in as_pilot("condor-hooks", "doctor", check=False)
        wait_for((home / "log/finished-jobs.jsonl").exists, "the trigger")
    finally:
        as_pilot("condor_off", "-fast", "-master")


def test_rpm_scripts_under_rpm(pool):
    """On Debian, whose RPM database knows none of the dependencies."""
    old, new = two_versions("rpm")
    run("rpmlint", "-c", PROJECT / "packaging/rpmlint.toml", *old)
    run("rpm", "--install", "--nodeps", *old)
    run_main_job(pool)
    assert survives(pool, lambda: run("rpm", "--upgrade", "--nodeps", *new))["ChirpUsageIsFinal"] is True
    assert run("condor-hooks", "--version").stdout.startswith("condor-hooks 9")
    survives(pool, lambda: run("rpm", "--erase", *PACKAGES))
    assert_removed(pool)


def test_the_ansible_role_changes_nothing_the_second_time(pool):
    run("make", "deb", cwd=SOURCE)
    (package,) = SOURCE.glob("dist/condor-hooks_*.deb")
    variables = {
        "condor_hooks_package_file": str(package),
        "condor_hooks_snippets": ["has_numpy", "job-usage", "health-gate"],
        "condor_hooks_settings": {"CONDOR_HOOKS_HEALTH_SKIP": ["clock", "load", "pressure"]},
        "ansible_python_interpreter": "/usr/bin/python3",
        "ansible_become": False,
    }

    def changes(**more):
        command = [
            "ansible-playbook",
            "-i",
            "localhost,",
            "-c",
            "local",
            "-e",
            json.dumps({**variables, **more}),
            "site.yml",
        ]
        return int(re.search(r"changed=(\d+)", run(*command, cwd=SOURCE / "packaging/ansible", stdin=-3).stdout)[1])

    assert (changes(condor_hooks_half="worker") > 0, (LIB / "condor_hooks/why").exists()) == (True, False)
    assert (changes() > 0, changes(), (LIB / "condor_hooks/why").exists()) == (True, 0, True)
    job = pool.submit(UNTIL_MEASURED, requirements="has_numpy && NODE_IS_HEALTHY")
    assert job.finished()["ChirpPeakRssKb"] > 0
    assert changes(condor_hooks_snippets=["job-usage"]) > 0
    assert run("condor_config_val", "CONDOR_HOOKS_ENABLED").stdout.split() == ["job-usage"]
    assert changes(condor_hooks_state="absent") > 0
    assert_removed(pool)
