"""PID and memory figures on a pool without cgroups."""

import os
import re

import pytest

from harness import known_answers
from harness.comparison import trapping_job
from harness.pool import (
    BURN,
    CONFIG_DIR,
    PROJECT,
    UNTIL_MEASURED,
    all_routes,
    routes,
    run,
    together,
    wait_for,
    write_executable,
)

# Without cgroups, a spike in a process that ends before the next sample is seen only by its parent.
CAUGHT_BY_BOTH = ("brief_spike", "steady", "shared_forks", "three_processes", "daemon", "checkpoint")
CAUGHT_BY_WRAPPER = ("instant", "spike_before_exit", "child_spike", "threads")
ONE_PROCESS = ("instant", "brief_spike", "spike_before_exit", "steady", "threads")


@pytest.fixture(scope="module", params=routes())
def route(request):
    return request.param


@pytest.fixture(scope="module")
def burned(pool, route):
    pool.set_up("job-pid", "memory-usage", route=route)
    jobs = {shape: pool.burn(shape) for shape in (*CAUGHT_BY_BOTH, *CAUGHT_BY_WRAPPER)}
    return {shape: (job, job.finished()) for shape, job in jobs.items()}


@pytest.mark.parametrize("shape", CAUGHT_BY_BOTH + CAUGHT_BY_WRAPPER)
def test_peak_is_right_or_flagged(burned, route, shape):
    job, ad = burned[shape]
    truth, peak = int(job.printed["peak"]), ad["ChirpPeakRssKb"]
    assert (ad["ChirpUsageIsFinal"], ad["ChirpRunEnd"], ad["NumJobStarts"]) in ((True, "exit", 1), (True, "exit", 2))
    if route == "wrapper" or shape in CAUGHT_BY_BOTH:
        assert peak == pytest.approx(truth, rel=0.05)
    else:
        assert peak is None or peak < truth * 1.05
    if peak is not None and shape != "checkpoint":
        assert ad["ChirpPeakRssIsLowerBound"] is not (route == "wrapper" and shape in ONE_PROCESS)


def test_pid_is_the_programs(burned):
    for shape in ("steady", "checkpoint", "three_processes"):
        job, ad = burned[shape]
        assert ad["ChirpJobPid"] == int(job.printed["pid"])
    assert burned["three_processes"][1]["ChirpPeakProcesses"] == 4


def test_job_pid_is_cleared_at_the_end(burned):
    assert burned["steady"][1]["JobPid"] is None


def test_memory_usage_takes_the_peak(burned):
    job, ad = burned["brief_spike"]
    assert ad["MemoryUsage"] == -(-ad["ChirpPeakRssKb"] // 1024)
    assert re.search(rf"Memory \(MB\) +: +{ad['MemoryUsage']} ", job.read("log"))


def test_record_goes_to_syslog_once(burned, route):
    job, ad = burned["steady"]
    (record,) = job.records()
    assert (record["schema"], record["route"], record["peak_rss_kb"], record["exit_code"]) == (
        1,
        route,
        ad["ChirpPeakRssKb"],
        0,
    )


def test_live_figures_and_ps(pool, route):
    pool.set_up("job-pid", "memory-usage", route=route)
    job = pool.submit(
        "#!/usr/bin/python3\nimport os, time\nx = b'x' * (200 << 20)\nprint('pid', os.getpid(), "
        "flush=True)\nos.system('sleep 600')",
        stream_output=True,
    )
    ad = job.wait_in_queue(lambda ad: ad["ChirpRssKb"], "live figures")
    pid = int(job.printed["pid"])
    assert (ad["JobPid"], ad["ChirpJobPid"], ad["ChirpUsageIsFinal"]) == (pid, pid, False)
    assert ad["ChirpRssKb"] == pytest.approx(204 * 1024, rel=0.05)
    child = max(ad["ChirpJobPids"])
    assert pid in ad["ChirpJobPids"]

    import json

    (row,) = json.loads(run("condor-hooks", "ps", "--json", "--pid", child).stdout)
    assert (row["job_id"], row["owner"], row["pid"], row["request_memory_mb"]) == (job.id, "submitter", pid, 1024)
    assert row["peak_rss_kb"] == pytest.approx(204 * 1024, rel=0.05)
    assert re.search(rf"{job.id} +submitter +slot1_\d+ +{pid} ", run("condor-hooks", "ps").stdout)
    assert run("condor-hooks", "ps", "--pid", os.getpid(), check=False).returncode == 1
    pool.drain_queue()


def test_signal_and_eviction_are_recorded(pool, route):
    pool.set_up("job-pid", "memory-usage", route=route)
    killed = pool.submit(f"{UNTIL_MEASURED}; kill -USR2 $$")
    removed = trapping_job(pool)
    removed.wait_in_queue(lambda ad: ad["ChirpJobPid"], "the PID")
    removed.do("condor_rm")
    for job, end in ((killed, "signal"), (removed, "evict")):
        ad = job.finished()
        assert (ad["ChirpRunEnd"], ad["ChirpUsageIsFinal"]) == (end, True)
        assert ad["ChirpPeakRssKb"] > 0
        assert job.records()[0]["end"] == end


def test_rerun_never_shows_the_earlier_figures(pool, route):
    pool.set_up("job-pid", "memory-usage", route=route)

    def rerun(immediate):
        folder = pool.new_folder()
        script = f"""#!/usr/bin/python3
import os, time
first = not os.path.exists("{folder}/ran")
open("{folder}/ran", "w").close()
x = b"x" * ((300 if first else 20) << 20)
time.sleep(2)
print("first" if first else "second", flush=True)
while first or not os.path.exists("{folder}/go"):
    time.sleep(0.1)"""
        job = pool.submit(script, folder=folder, stream_output=True, MY_WantRemoteUpdates=immediate)
        job.wait_for_output("first")
        job.do("condor_hold")
        held = job.wait_in_queue(lambda ad: ad["ChirpUsageIsFinal"], "the first run's figures")
        assert (held["ChirpPeakRssKb"] > 300 * 1024, held["MemoryUsage"] > 300) == (True, True)
        job.do("condor_release")
        job.wait_for_output("second")
        running = job.queued()
        assert running["ChirpUsageIsFinal"] is not True
        assert (running["ChirpPeakRssKb"] or 0) < 40 * 1024
        assert running["ChirpJobPid"] != held["ChirpJobPid"]
        (folder / "go").touch()
        assert job.finished()["ChirpPeakRssKb"] < 40 * 1024

    for result in together(
        {immediate: lambda immediate=immediate: rerun(immediate) for immediate in (True, False)}
    ).values():
        result.result()


@pytest.mark.parametrize("any_route", all_routes())
def test_a_brief_rerun_wipes_them_without_an_exit_hook(pool, any_route):
    pool.set_up(route=any_route)
    (CONFIG_DIR / "zzz-no-exit-hook").write_text("CONDOR_HOOKS_HOOK_JOB_EXIT =\n")
    pool.reconfigure()
    earlier = {"MY_ChirpUsageRunStart": 1, "MY_ChirpUsageIsFinal": True, "MY_ChirpPeakRssKb": 999_999}
    for _ in range(3):
        ad = pool.submit("sleep 0.3", **earlier).finished()
        assert (ad["ChirpUsageRunStart"], (ad["ChirpPeakRssKb"] or 0) < 9999) == (ad["JobCurrentStartDate"], True)


def test_a_tiny_job_gets_the_meters_size_only_as_an_upper_bound(pool, route):
    pool.set_up(route=route)
    for job in [pool.submit(executable="/bin/true") for _ in range(5)]:
        ad = job.finished()
        assert (ad["ChirpPeakRssKb"] or 0) < (16384 if ad["ChirpPeakRssMayIncludeFiles"] else 4096)
        assert ad["ChirpPeakRssKb"] or route == "hooks"


def test_memory_usage_ignores_what_is_not_this_runs_final_integer(pool):
    pool.set_up("memory-usage", config="CHIRP_DELAYED_UPDATE_PREFIX = Chirp*", route="wrapper")
    import classad2

    metric = classad2.ExprTree(run("condor_config_val", "MEMORY_USAGE_METRIC").stdout)
    good = {
        "ResidentSetSize": 2048 + 16 * 1024,  # with the wrapper
        "JobCurrentStartDate": 5,
        "ChirpUsageRunStart": 5,
        "ChirpUsageIsFinal": True,
        "ChirpPeakRssKb": 9216,
    }
    for change, expected in (
        ({}, 9),
        ({"ChirpUsageRunStart": 4}, 2),
        ({"ChirpUsageIsFinal": False}, 2),
        ({"ChirpPeakRssKb": "9216"}, 2),
        ({"ChirpUsageRunStart": "x"}, 2),
    ):
        assert classad2.ClassAd({**good, **change, "M": metric}).eval("M") == expected


def test_kinds_of_job_that_get_no_record(pool):
    pool.set_up("job-pid", "memory-usage", route="wrapper")
    for job in [pool.submit("sleep 1", universe=name, should_transfer_files=None) for name in ("local", "scheduler")]:
        assert "\nChirp" not in job.finished().text
        assert not any(f"job {job.id}:" in line for line in pool.syslog)
        assert not job.records()


def test_docker_client_is_not_measured(pool, route):
    """A stand-in by name: Docker cannot start inside the sandbox."""
    pool.set_up("job-pid", "memory-usage", route=route)
    run("cp", "/bin/sleep", "/opt/docker")
    ad = pool.submit(executable="/opt/docker", arguments=1).finished()
    assert (ad["ChirpPeakRssKb"], ad["ChirpJobPid"]) == (None, None)


def test_pid_namespace(pool, route):
    pool.set_up("job-pid", config="USE_PID_NAMESPACES = true", route=route)
    job, killed = pool.burn("brief_spike"), pool.submit("sleep 1; kill -USR2 $$")
    ad = job.finished()
    assert int(job.printed["pid"]) < 20
    assert (ad["ExitCode"], ad["ChirpJobPid"], ad["ChirpJobPids"]) == (0, None, None)
    assert ad["ChirpPeakRssKb"] == pytest.approx(int(job.printed["peak"]), rel=0.05)
    assert killed.finished()["ExitSignal"] == 12


def test_ssh_to_job_gets_no_record(pool, route):
    pool.set_up("job-pid", route=route)
    job = trapping_job(pool)
    pid = job.wait_in_queue(lambda ad: ad["ChirpJobPid"], "the PID")["ChirpJobPid"]

    def connect():  # possible once the starter has sent its first update
        done = run("condor_ssh_to_job", job.id, "echo inside; exit 3", user="submitter", check=False, input="")
        return "-auto-retry" not in done.stderr and done

    done = wait_for(connect, "condor_ssh_to_job", pause=1)
    assert (done.returncode, done.stdout) == (3, "inside\n"), done.stderr
    assert (job.queued()["ChirpJobPid"], job.records()) == (pid, [])
    (job.folder / "go").touch()
    assert job.finished()["ChirpJobPid"] == pid


def test_run_in_a_job_on_a_pool_with_nothing_enabled(pool):
    pool.set_up()
    whole = pool.submit(  # with the library brought along, as in docs/recipes.md
        executable="/usr/bin/python3",
        arguments="-m condor_hooks run -- ./burn.py instant",
        transfer_input_files=f"{PROJECT}/lib/condor_hooks, {BURN}",
        request_memory="1024 * pow(2, NumHolds ?: 0)",
    )
    parts = pool.submit(f"condor-hooks run -- {BURN} instant; condor-hooks run -- sleep 1; exit 0")
    for job, is_lower_bound in ((whole, False), (parts, True)):
        ad = job.finished()
        assert ad["ChirpPeakRssKb"] == pytest.approx(int(job.printed["peak"]), rel=0.05)
        assert ad["ChirpPeakRssIsLowerBound"] is is_lower_bound
        assert "Peak memory" in job.read("err")


class TestSitesOwnSettings:
    WRAPPER = '#!/bin/sh\nexport SITE=wrapped\nexec "$@"\n'

    @pytest.mark.parametrize("config_file", ["50-site", "zzz-site"])
    def test_wrapper_is_chained(self, pool, config_file):
        pool.set_up()
        (CONFIG_DIR / config_file).write_text(
            f"USER_JOB_WRAPPER = {write_executable('/opt/wrapper', self.WRAPPER)}\nCONDOR_HOOKS_ROUTE = Wrapper # why\n"
        )
        pool.reconfigure()
        run("condor-hooks", "enable", "job-usage")
        for step in (lambda: None, pool.reconfigure):  # it holds before the startd has read the snippet, too
            step()
            job = pool.submit("echo pid $$; echo site $SITE; sleep 1")
            assert (job.finished()["ChirpJobPid"], job.printed["site"]) == (int(job.printed["pid"]), "wrapped")

    @pytest.mark.parametrize(
        "keyword", ["STARTER_JOB_HOOK_KEYWORD = SITE", "STARTER_DEFAULT_JOB_HOOK_KEYWORD = SITE", ""]
    )
    def test_hooks_keep_running(self, pool, keyword):
        hook = write_executable("/opt/prepare", "#!/bin/sh\ncat >/dev/null\necho 'Environment = \"SITE=hooked\"'\n")
        pool.set_up("job-usage", config=f"{keyword}\nSITE_HOOK_PREPARE_JOB = {hook}\nCONDOR_HOOKS_ROUTE = hooks")
        job = pool.submit("echo site $SITE; sleep 1", MY_HookKeyword=None if keyword else '"SITE"')
        assert (job.finished()["ChirpUsageIsFinal"], job.printed["site"]) == (True, "hooked")
        assert job.records()[0]["route"] == "wrapper"

    @pytest.mark.parametrize(
        ("snippet", "config", "advice"),
        [
            ("job-usage", "STARTER.USER_JOB_WRAPPER = /bin/true", "Rename that setting"),
            ("memory-usage", "SYSTEM_PERIODIC_HOLD = MemoryUsage > RequestMemory", "--force"),
            ("memory-usage", "use POLICY : HOLD_IF_MEMORY_EXCEEDED", "--force"),
            ("health-gate", "STARTD.START = true", "CONDOR_HOOKS_GATE"),
            ("job-finished", "PER_JOB_HISTORY_DIR = /tmp", "already in use"),
        ],
    )
    def test_enable_refuses(self, pool, snippet, config, advice):
        pool.forget_setup()
        (CONFIG_DIR / "50-site").write_text(config + "\n")
        done = run("condor-hooks", "enable", snippet, check=False)
        assert (done.returncode, advice in done.stderr, "50-site" in done.stderr) == (2, True, True), done.stderr
        assert not list(CONFIG_DIR.glob("zz-*"))
        if advice == "--force":
            run("condor-hooks", "enable", snippet, "--force")
            assert re.search("memory-usage +enabled", run("condor-hooks", "list").stdout)


@pytest.mark.parametrize("setting", ["", "hooks", "Hooks # why", "wrapper", '"quoted"', "# nothing"])
def test_snippet_avoids_the_hazards_whatever_the_route_setting(pool, setting):
    pool.forget_setup()
    (CONFIG_DIR / "50-site").write_text(f"CONDOR_HOOKS_ROUTE = {setting}\n")
    run("cp", PROJECT / "condor_config.d/job-usage.conf", CONFIG_DIR)
    macros = run("condor_config_val", "-dump").stdout
    has_hooks = setting.lower().startswith("h") and pool.version >= (24, 8, 1)
    assert ("update_job_info" in macros, "job_wrapper" in macros) == (has_hooks, not has_hooks)
    assert "job_exit" not in macros


def test_an_unknown_hook_keyword_does_not_stop_the_meter(pool):
    pool.set_up("job-usage")
    assert pool.submit(UNTIL_MEASURED, MY_HookKeyword='"NO_SUCH"').finished()["ChirpPeakRssKb"] > 0


def test_known_answers(pool):
    pool.set_up("job-pid", "memory-usage", route="wrapper")
    jobs = {shape: pool.burn(shape) for shape in known_answers.SHAPES}
    jobs["steps"].wait_in_queue(lambda ad: ad["ChirpTimeline"], "a live timeline")
    assert "Timeline " in run("condor-hooks", "report", jobs["steps"].id, stdin=-3).stdout
    for shape, job in jobs.items():
        known_answers.check(shape, job, job.finished(), f"{pool.version[0]}-none")
    (record,) = jobs["steps"].records()
    assert (record["timeline"], record["peak_command"]) == tuple(
        jobs["steps"].finished()[name] for name in ("ChirpTimeline", "ChirpPeakCommand")
    )
