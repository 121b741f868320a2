"""What HTCondor does differently under a job wrapper, and what we do about it."""

import re

from harness.comparison import effects
from harness.pool import run, wait_for, write_executable

# A policy that would keep a job from being stopped, and that stops others for a reason of its own.
SITE_POLICY = """
MAXJOBRETIREMENTTIME = ifThenElse(TARGET.IsBad =?= true, 0, 3600)
WANT_SUSPEND = TARGET.IsBad =!= true
PREEMPT = TARGET.IsBad =?= true
WANT_HOLD = $(PREEMPT)
WANT_HOLD_REASON = "the site's reason"
WANT_HOLD_SUBCODE = 77
"""
NO_ACCESS_POINT_RULE = "SCHEDD.SYSTEM_PERIODIC_HOLD_NAMES = None\nSHADOW.SYSTEM_PERIODIC_HOLD_NAMES = None\n"
CANNOT_START = {
    "missing": ({"executable": "/no/such/program"}, 2),
    "not executable": ({"executable": "/etc/passwd"}, 13),
    "no interpreter": ({"script": "#!/no/such/shell\n"}, 2),
    "no program": ({"executable": "job.sh", "transfer_executable": True, "files": {"job.sh": "true"}}, 8),
    "without a meter": ({"executable": "/no/such/docker"}, 2),
    "with output": (
        {
            "executable": "/no/such/program",
            "transfer_output_files": "result",
            "when_to_transfer_output": "ON_EXIT_OR_EVICT",
            "periodic_release": "HoldReasonCode == 12",
        },
        2,
    ),
}


def held(job):
    return job.wait_in_queue(lambda ad: ad["JobStatus"] == 5, "the hold")


def cause_in(reason):
    """Without the slot, and the job's own folder."""
    return re.sub(r"/\S*/(?=job.sh)", "", reason.partition("Failed to execute")[2])


def test_the_worker_holds_a_program_that_cannot_start(pool):
    pool.set_up()
    jobs = {name: pool.submit(**commands) for name, (commands, _) in CANNOT_START.items()}
    stock = {name: cause_in(held(job)["HoldReason"]) for name, job in jobs.items()}
    assert "invalid interpreter (/no/such/shell)" in stock["no interpreter"]
    pool.set_up("job-usage", config=SITE_POLICY + NO_ACCESS_POINT_RULE)
    jobs = {name: pool.submit(**commands) for name, (commands, _) in CANNOT_START.items()}
    bad = pool.submit("sleep 600", MY_IsBad=True)
    for name, job in jobs.items():
        wait_for(lambda job=job: job.count("Job was held") or job.count("Job terminated"), f"the end of {name}")
        assert job.count("Job terminated") == 0, name
        ad, errno = held(job), CANNOT_START[name][1]
        assert (ad["HoldReasonCode"], ad["HoldReasonSubCode"], ad["NumShadowStarts"]) == (21, errno, 1), name
        assert cause_in(ad["HoldReason"]) == stock[name], name
    assert (held(bad)["HoldReasonSubCode"], "the site's reason" in held(bad)["HoldReason"]) == (77, True)

    # Its next run is not stopped for the first one's fault, though it lasts through the startd's next look at it.
    mended = jobs["missing"]
    run("condor_qedit", mended.id, "Cmd", '"/bin/sleep"', "Arguments", '"7"')
    mended.do("condor_release")
    wait_for(lambda: mended.count("Job was held") > 1 or mended.count("Job terminated"), "the second run's end")
    assert (mended.count("Job was held"), mended.finished()["ExitCode"]) == (1, 0)
    pool.drain_queue()


def test_a_local_universe_job_that_cannot_start_is_held_as_without_the_suite(pool):
    def hold(route):
        pool.set_up(route=route)
        job = pool.submit("#!/no/such/shell\n", universe="local", should_transfer_files=None)
        wait_for(lambda: job.count("Job was held") or job.count("Job terminated"), "the job's end")
        assert job.count("Job terminated") == 0
        return held(job)["HoldReasonCode"], held(job)["HoldReasonSubCode"]

    assert hold("wrapper") == hold("stock")
    pool.drain_queue()


def test_the_access_point_holds_it_where_the_site_has_replaced_our_policy(pool):
    pool.set_up("job-usage", config="PREEMPT_VANILLA = false")
    job = pool.submit(executable="/no/such/program")
    assert (held(job)["HoldReasonCode"], held(job)["HoldReasonSubCode"]) == (26, 2)
    job.wait_for_warning("lacks our hold")
    assert "[failed-start] PREEMPT_VANILLA" in run("condor-hooks", "doctor", check=False).stdout
    pool.drain_queue()


def test_a_job_is_not_held_for_the_sites_missing_wrapper(pool):
    """HTCondor alone sends it back to the queue, so that another worker can take it."""
    pool.set_up("job-usage", config="USER_JOB_WRAPPER = /opt/late-wrapper")
    job = pool.submit("exit 7")
    wait_for(lambda: job.count("Job was evicted") or job.count("Job was held"), "the first run's end")
    write_executable("/opt/late-wrapper", '#!/bin/sh\nexec "$@"\n')
    assert job.count("Job was held") == 0
    assert job.finished()["ExitCode"] == 7


def test_a_small_stack(pool):
    """The executable is the user's own, as without us the starter crashes on one of root's."""
    sizes = (131_072, 262_144, 4_194_304)

    def results():
        jobs = [pool.submit("ulimit -Ss; ulimit -Hs; exit 7", stack_size=size) for size in sizes]
        for job in jobs:
            wait_for(lambda job=job: job.count("Job terminated") or job.count("Job disconnected"), "the job's end")
            assert job.count("Job disconnected") == 0
        return [(effects(job), job.finished()["StackSize"]) for job in jobs]

    pool.set_up()
    stock = results()
    assert [int(effect["out"].split()[0]) * 1024 for effect, _ in stock] == list(sizes)
    pool.set_up("job-usage")
    assert "[small-stack]" in run("condor-hooks", "doctor", check=False).stdout
    pool.restart_startd()
    assert "[small-stack]" not in run("condor-hooks", "doctor", check=False).stdout
    assert results() == stock


def test_job_pid_is_the_programs_after_the_starters_own_update(pool):
    pool.set_up("job-pid", "job-usage", config="SHADOW_QUEUE_UPDATE_INTERVAL = 1\nSTARTER_UPDATE_INTERVAL = 1")
    folder = pool.new_folder()
    chirp = "/usr/libexec/condor/condor_chirp set_job_attr_delayed"
    script = f"echo pid $$; for n in 1 2; do until [ -e {folder}/$n ]; do sleep 0.1; done; {chirp} ChirpStep $n; done"
    job = pool.submit(f"{script}; exec sleep 600", folder=folder, stream_output=True)
    job.wait_in_queue(lambda ad: ad["ChirpRssKb"], "live figures")
    for step in (1, 2):  # a delayed attribute travels in the starter's update, beside its own idea of JobPid
        (folder / str(step)).touch()
        ad = job.wait_in_queue(lambda ad, step=step: ad["ChirpStep"] == step, "the starter's update")
        assert ad["JobPid"] == int(job.printed["pid"])
    assert not [line for line in pool.syslog if f"job {job.id}:" in line]
    job.do("condor_hold")
    assert held(job)["JobPid"] is None
    job.do("condor_rm")
    assert job.finished()["JobPid"] is None
