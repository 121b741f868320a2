"""The same jobs, with and without the suite."""

import contextlib
import os
import signal
import time
from pathlib import Path

import pytest

from harness.comparison import HELLO_JAVA, QUICK, SLOW, effects, run_scenarios, trapping_job
from harness.pool import (
    BURN,
    LIB,
    all_routes,
    condor_version,
    moved_away,
    patched,
    processes,
    routes,
    run,
    wait_for,
    write_executable,
)

SCENARIOS = {**SLOW, **QUICK}
SOME = {
    name: QUICK[name] for name in ("exit code and files", "signal", "large output", "environment", "signals and limits")
}
each_route = pytest.mark.parametrize("route", routes())


def scenarios_on(route):
    """On 23, any update hook also stops local universe jobs: their starter cannot reach the procd."""
    is_broken = route == "hooks" and condor_version() < (24, 8, 1)
    return {name: scenario for name, scenario in SCENARIOS.items() if not (is_broken and name == "local universe")}


@pytest.fixture(scope="module")
def results(pool):
    Path("/opt/Hello.java").write_text(HELLO_JAVA)
    run("javac", "/opt/Hello.java")
    found = {}
    for route in ("stock", *all_routes()):
        pool.set_up(*["job-pid"] * (route != "stock"), route=route)
        found[route] = run_scenarios(pool, scenarios_on(route))
        pool.drain_queue()
    return found


@pytest.mark.parametrize(
    ("route", "scenario"), [(route, name) for route in all_routes() for name in scenarios_on(route)]
)
def test_job_is_as_without_the_suite(results, route, scenario):
    ours, stock = results[route][scenario].result(), results["stock"][scenario].result()
    if "LD_PRELOAD" in scenario:  # the loader and bash may speak of our programs first (docs/meter.md)
        ours = {**ours, "err": ours["err"][len(ours["err"]) - len(stock["err"]) :]}
    assert ours == stock


def test_the_comparison_sees_what_it_should(results):
    stock = {name: result.result() for name, result in results["stock"].items()}
    assert stock["exit code and files"]["ExitCode"] == 7
    assert "result" in stock["exit code and files"]["files"]
    assert stock["signal"]["ExitSignal"] == signal.SIGUSR2
    assert "a.b=1" in stock["environment"]["out"]
    assert stock["process group"]["out"] == "once\ndone\n"
    assert stock["rm with kill_sig"]["out"] == f"ready\ngot {signal.SIGUSR1:d}\n"
    assert stock["java universe"]["out"] == "hi there\n"
    assert stock["checkpoint"]["ExitCode"] == 5
    assert stock["100 delayed names"] == {"last": 100}


def assert_unharmed(pool, results, by_shell=False):
    for name, result in run_scenarios(pool, SOME).items():
        found, expected = result.result(), results["stock"][name].result()
        if by_shell and name == "environment":  # bash, which then starts the job, sets variables of its own
            own = ("PWD=", "SHLVL=", "OLDPWD", "_=", "IFS=", "hooks_")
            found, expected = (
                {**each, "out": [line for line in each["out"] if line and not line.startswith(own)]}
                for each in (found, expected)
            )
        assert found == expected, name
    pool.wait_until_nothing_lingers()


def kill_daemons(name):
    for pid, line in processes().items():
        if line.startswith(name):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)


def logged(pool, since, text):
    return wait_for(lambda: any(text in line for line in pool.syslog[since:]), f"{text!r} in syslog")


@each_route
class TestFaults:
    @pytest.fixture(autouse=True)
    def _on_route(self, pool, route, results):
        pool.set_up("job-pid", route=route)
        self.since = len(pool.syslog)

    @pytest.mark.parametrize(("program", "errno"), [("/no/such/program", 2), ("/etc/passwd", 13)])
    def test_a_program_that_cannot_start_is_held(self, pool, route, program, errno):
        job = pool.submit(executable=program)
        ad = job.wait_in_queue(lambda ad: ad["JobStatus"] == 5, "the hold")
        assert (ad["HoldReasonCode"], ad["HoldReasonSubCode"]) == (6 if route == "hooks" else 21, errno)
        assert (f"Failed to execute '{program}'" in ad["HoldReason"], job.count("Job terminated")) == (True, 0)
        run("condor_qedit", job.id, "Cmd", '"/bin/true"')
        wait_for(lambda: time.time() > ad["JobCurrentStartDate"] + 1, "a new second, by which a run is known")
        job.do("condor_release")
        assert job.finished()["ExitCode"] == 0

    def test_a_job_that_itself_exits_with_127_is_not_held(self, pool):
        assert pool.submit("condor-hooks run -- /no/such/program").finished()["ExitCode"] == 127

    def test_library_is_missing(self, pool, results, route):
        with moved_away(LIB):
            assert_unharmed(pool, results, by_shell=route == "wrapper")
        logged(pool, self.since, str(LIB))

    def test_interpreter_is_missing(self, pool, results, route):
        with moved_away("/usr/bin/python3"):
            assert_unharmed(pool, results, by_shell=route == "wrapper")
        logged(pool, self.since, "/usr/bin/python3")

    def test_meter_raises(self, pool, results):
        with patched("usage/meter.py", "Meter.sample = lambda *_, **__: 1 / 0"):
            assert_unharmed(pool, results)
        logged(pool, self.since, "ZeroDivisionError")

    def test_meter_cannot_be_imported(self, pool, results, route):
        with patched("usage/memory/peak.py", "raise SystemError('broken module')"):
            assert_unharmed(pool, results)
        logged(pool, self.since, "broken module" if route == "wrapper" else "the meter was gone")

    def test_meter_hangs(self, pool, results):
        with patched("usage/meter.py", "Meter.finish = lambda *_: time.sleep(1000)"):
            assert_unharmed(pool, results)
        logged(pool, self.since, "in time")

    @pytest.mark.parametrize("behaviour", ["silent", "closing"])
    def test_chirp_misbehaves(self, pool, results, behaviour, route):
        import socket
        import threading

        with socket.create_server(("127.0.0.1", 0), backlog=99) as server:
            if behaviour == "closing":
                threading.Thread(target=_close_connections, args=(server,), daemon=True).start()
            config = write_executable(f"/opt/chirp-{behaviour}", f"127.0.0.1 {server.getsockname()[1]} cookie")
            redirect = (
                "_init = Chirp.__init__\nChirp.__init__ = lambda self, _, timeout: _init(self, "
                f"{config!r}, timeout / 5)"
            )
            with patched("chirp.py", redirect):
                assert_unharmed(pool, results)
        logged(pool, self.since, "did not reach the job ad")

    def test_job_uses_up_every_delayed_name(self, pool):
        # The meter claims its most needed names as it announces the job's PID.
        script = """PATH=/usr/bin:/usr/libexec/condor
until condor_chirp get_job_attr_delayed ChirpJobPid | grep -q '^[0-9]'; do sleep 0.1; done
for i in $(seq 130); do condor_chirp set_job_attr_delayed ChirpN$i $i; done
exit 9"""
        job = pool.submit(script, MY_WantRemoteUpdates=False)
        ad = job.finished()
        assert (ad["ExitCode"], ad["ChirpN100"], ad["ChirpUsageIsFinal"]) == (9, 100, True)
        assert ad["ChirpPeakRssKb"] > 0
        job.wait_for_warning("delayed names are used up")

    def test_huge_job_ad(self, pool):
        job = pool.burn("steady", **{f"MY_Big{index}": '"' + "x" * 100_000 + '"' for index in range(100)})
        ad = job.finished()
        assert (ad["ExitCode"], ad["NumJobStarts"]) == (0, 1)
        assert ad["ChirpPeakRssKb"] == pytest.approx(int(job.printed["peak"]), rel=0.05)

    def test_garbage_job_ad(self, pool, results):
        garbage = (
            "import os as _os\n_read = read_ad\nread_ad = lambda fd, names: _read(fd, ()) or "
            "parse_ad(_os.urandom(9999))"
        )
        with patched("classads/__init__.py", garbage):
            assert_unharmed(pool, results)

    def test_full_scratch_folder(self, pool):
        execute = "/var/lib/condor/execute"
        run("mount", "-t", "tmpfs", "-o", "size=20m,mode=755,uid=condor", "tmpfs", execute)
        try:
            job = pool.submit(
                f"cat /dev/zero >filler 2>/dev/null; exec {BURN} brief_spike >/dev/null", transfer_output_files='""'
            )
            ad = job.finished()
            pool.wait_until_nothing_lingers()
        finally:
            run("umount", "-l", execute)
        assert (ad["ExitCode"], ad["NumJobStarts"], ad["ChirpUsageIsFinal"]) == (0, 1, True)
        assert ad["ChirpPeakRssKb"] > 300 * 1024

    def test_killed_starter_leaves_nothing(self, pool):
        job = trapping_job(pool, job_lease_duration=20)
        job.wait_in_queue(lambda ad: ad["ChirpJobPid"], "the PID")
        job_and_meter = {pid for pid, line in processes("submitter").items() if not line.startswith("condor_")}
        assert len(job_and_meter) >= 2
        kill_daemons("condor_starter")
        wait_for(lambda: not job_and_meter & processes().keys(), "the job and its meter to end")
        pool.drain_queue()

    def test_schedd_is_away_when_the_job_ends(self, pool, route):
        # Its output is not streamed: with or without the suite, a stream that ends just as the shadow dies
        # crashes the starter ("couldn't fsync"), and the job runs again.
        folder = pool.new_folder()
        job = pool.submit(f"until [ -e {folder}/go ]; do sleep 0.1; done", folder=folder)
        pid = job.wait_in_queue(lambda ad: ad["ChirpJobPid"], "the PID")["ChirpJobPid"]
        kill_daemons("condor_schedd")  # first, or it would see the shadow die and requeue the job
        kill_daemons("condor_shadow")
        (job.folder / "go").touch()
        wait_for(lambda: pid not in processes(), "the job's end")
        ad = job.finished()  # the master restarts the schedd
        # The starter leaves with any exit hook, without waiting for a new shadow: docs/htcondor-versions.md.
        assert (ad["ExitCode"], job.count("Job executing")) in {(0, 1), (0, 2 if route == "hooks" else 1)}

    def test_another_user_cannot_touch_the_meter(self, pool):
        job = trapping_job(pool)
        job.wait_in_queue(lambda ad: ad["ChirpJobPid"], "the PID")
        (board,) = [path for pid in processes("submitter") if os.path.exists(path := f"/proc/{pid}/fd/77")]
        assert "job_id" in run("cat", board, user="submitter").stdout
        for script in (f"cat {board}", f"echo >{board}", f"kill -STOP {board.split('/')[2]}"):
            assert run(
                "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "sh", "-c", script, check=False
            ).returncode
        (job.folder / "go").touch()
        assert job.finished()["ChirpUsageIsFinal"] is True


def _close_connections(server):
    try:
        while True:
            server.accept()[0].close()
    except OSError:
        pass


@each_route
def test_chirp_is_off(pool, results, route):
    pool.set_up(route=route, config="ENABLE_CHIRP = false")
    job = pool.submit("sleep 1; exit 7")
    assert effects(job)["ExitCode"] == 7
    job.wait_for_warning("chirp is off")
    assert wait_for(job.records, "the record in syslog")[0]["exit_code"] == 7


def _resident_of(job):
    pid = job.wait_in_queue(lambda ad: ad["ChirpJobPid"], "the PID")["ChirpJobPid"]
    starter = run("ps", "-o", "ppid=", pid).stdout.strip()
    return int(run("pgrep", "--oldest", "-f", "update_job_info", "-P", starter).stdout)


def _has_a_peak(meter):
    return "peak_rss_kb" in Path(f"/proc/{meter}/fd/77").read_text()


if "hooks" in routes():

    class TestResidentHook:
        """The starter calls the hook again at each of its updates, and that call takes the place of a dead meter."""

        NO_UPDATES = "STARTER_INITIAL_UPDATE_INTERVAL = 300"
        MANY_UPDATES = "STARTER_INITIAL_UPDATE_INTERVAL = 5\nSTARTER_UPDATE_INTERVAL = 5"

        def job_whose_meter_gets(self, pool, number, config):
            pool.set_up("job-pid", route="hooks", config=config)
            job = trapping_job(pool)
            os.kill(_resident_of(job), number)
            return job

        def end(self, pool, job):
            (job.folder / "go").touch()
            ad = job.finished()
            assert (ad["ExitCode"], ad["NumJobStarts"]) == (0, 1)
            pool.wait_until_nothing_lingers()
            return ad

        def test_a_killed_one_leaves_no_final_figures(self, pool):
            job = self.job_whose_meter_gets(pool, signal.SIGKILL, self.NO_UPDATES)
            assert self.end(pool, job)["ChirpUsageIsFinal"] is False
            job.wait_for_warning("the meter was gone when the job ended")

        def test_a_stopped_one_leaves_a_lower_bound(self, pool):
            ad = self.end(pool, self.job_whose_meter_gets(pool, signal.SIGSTOP, self.NO_UPDATES))
            assert (ad["ChirpUsageIsFinal"], ad["ChirpPeakRssIsLowerBound"]) == (True, True)

        def test_its_successor_gives_a_lower_bound(self, pool):
            job = self.job_whose_meter_gets(pool, signal.SIGKILL, self.MANY_UPDATES)
            job.wait_for_warning("a new one starts")
            successor = _resident_of(job)
            wait_for(lambda: _has_a_peak(successor), "the new meter's first reading")
            ad = self.end(pool, job)
            assert (ad["ChirpUsageIsFinal"], ad["ChirpPeakRssIsLowerBound"]) == (True, True)

        def test_a_successor_that_is_too_late_for_a_reading_gives_no_peak(self, pool):
            too_late = (
                "_meter_in_time = _meter_part\n"
                "def _meter_part(job, starter, pid, missed_start, *more):\n"
                "    EndWatcher(pid).has_ended(600 if missed_start else 0)\n"
                "    return _meter_in_time(job, starter, pid, missed_start, *more)"
            )
            with patched("meter/hooks/resident.py", too_late):
                job = self.job_whose_meter_gets(pool, signal.SIGKILL, self.MANY_UPDATES)
                job.wait_for_warning("a new one starts")
                ad = self.end(pool, job)
            assert (ad["ChirpUsageIsFinal"], ad["ChirpPeakRssKb"], ad["ChirpPeakRssIsLowerBound"]) == (True, None, None)
