"""Jobs in Debian's real Docker, in the emulated machine, each against a control. Their image has Perl, and no shell."""

import fcntl
import json
import re
import socket
import struct
import subprocess
from functools import partial
from pathlib import Path

import pytest

from harness.comparison import effects, held_effects
from harness.pool import CGROUP_VERSION, IS_EMULATED, LIB, moved_away, run, together, wait_for, write_executable

pytestmark = pytest.mark.skipif(not IS_EMULATED, reason="Docker makes cgroups: run `make soak` as root")

CONFIG = """
DOCKER = /opt/site-docker
DOCKER_PERFORM_TEST = false
DOCKER_TRUST_LOCAL_IMAGES = true
DOCKER_NETWORK_NAME = 172.17.0.1
DOCKER_EXTRA_ARGUMENTS = --network=host
CONDOR_HOOKS_DOCKER_IMAGE = with-shell
CONDOR_HOOKS_HEALTH_SKIP = clock load pressure
CONDOR_HOOKS_BLACK_HOLE_TURN = 3
CONDOR_HOOKS_BLACK_HOLE_FAILURES = 4
"""
BROKEN, CALLS = Path("/opt/docker-is-broken"), Path("/tmp/docker-calls")
# When it is broken, it hides the C library from every container.
SITES_WRAPPER = f"""#!/bin/sh
echo $1 >>{CALLS}
verb=$1
shift
case $verb in run | create) [ ! -e {BROKEN} ] || set -- --volume=/dev/null:/lib/x86_64-linux-gnu/libc.so.6 "$@" ;; esac
exec /usr/bin/docker "$verb" "$@"
"""
PROGRAM = r"""#!/usr/bin/perl
$| = 1;
sub fill { my $data = "x"; $data x= shift() << 20; sleep shift; undef $data }
sub tell_peak { open my $status, "<", "/proc/self/status"; /VmHWM:\s*(\d+)/ and print "peak $1\n" for <$status> }
my %shapes = (
  steady => sub { fill(150, 12); tell_peak },
  brief_spike => sub { sleep 4; fill(150, 0); sleep 4; tell_peak },
  spike_before_exit => sub { sleep 4; fill(150, 0); tell_peak },
  child_spike => sub { sleep 4; fork or do { fill(150, 0); tell_peak; exit }; wait; sleep 2 },
  big_file => sub { open my $file, ">", "big"; print $file "x" x (1 << 20) for 1 .. 300; close $file;
                    fill(50, 6); unlink "big"; tell_peak },
  instant => sub { fill(150, 0); tell_peak },
  too_big => sub { sleep 20; fill(400, 60) },
  trap => sub { exit 4 if -e "saved"; $SIG{TERM} = sub { open my $file, ">", "saved"; print "got TERM\n"; exit 3 };
                print "ready\n"; fill(100, 900) },
  status => sub { print "out\n"; print STDERR "err\n"; open my $file, ">", "result"; exit 7 },
);
$shapes{$ARGV[0]}->();
"""
SIOCSIFADDR = 0x8916
SHAPES = ("steady", "brief_spike", "spike_before_exit", "child_spike", "big_file")


def build_image(name, program):
    files = {program, *re.findall(r"/\S+", run("ldd", program).stdout)}
    run("bash", "-o", "pipefail", "-c", f"tar -ch {' '.join(files)} | docker import - {name}")


@pytest.fixture(scope="module", autouse=True)
def _docker(pool):
    # The starter's chirp listens on the address of Docker's bridge, and this kernel has no bridges.
    with socket.socket() as any_socket:
        address = struct.pack("16sH2x4s8x", b"lo:0", socket.AF_INET, socket.inet_aton("172.17.0.1"))
        fcntl.ioctl(any_socket, SIOCSIFADDR, address + bytes(8))
    options = "--storage-driver=vfs --bridge=none --iptables=false --ip6tables=false --ip-forward=false"
    with open("/out/dockerd.log", "w") as log, subprocess.Popen(["dockerd", *options.split()], stderr=log) as daemon:
        try:
            wait_for(lambda: run("docker", "info", check=False).returncode == 0, "Docker", 1)
            run("usermod", "-aG", "docker", "condor")
            build_image("only-perl", "/usr/bin/perl")
            build_image("with-shell", "/bin/sh")
            write_executable("/opt/site-docker", SITES_WRAPPER)
            CALLS.touch()
            CALLS.chmod(0o666)
            pool.set_up(config=CONFIG)
            pool.restart_startd()
            pool.wait_for_slot(lambda ad: ad["HasDocker"], "the startd to find Docker")
            yield
        finally:
            daemon.terminate()


def submit(pool, shape, **commands):
    own_slot = "PartitionableSlot =?= true || Memory == RequestMemory"
    defaults = {"universe": "docker", "docker_image": "only-perl", "request_memory": 512, "requirements": own_slot}
    return pool.submit(PROGRAM, arguments=shape, **{**defaults, "request_disk": 400_000, **commands})


def ended(pool, shape, **commands):
    job = submit(pool, shape, **commands)
    return job, effects(job)


def out_of_memory(pool):
    job = submit(pool, "too_big", request_memory=128)
    return job, held_effects(job)


def stopped_by(tool, pool):
    job = submit(pool, "trap", stream_output=False, when_to_transfer_output="ON_EXIT_OR_EVICT")
    name = f"HTCJob{job.id.replace('.', '_')}_"
    logs = f"docker top $(docker ps -q -f name={name}) -o pid,rss"
    wait_for(lambda: re.search(r" \d{6}$", run("sh", "-c", logs, check=False).stdout, re.MULTILINE), "its memory", 1)
    job.do(tool)
    found = effects(job)
    wait_for(lambda: not run("docker", "ps", "-aq", "-f", f"name={name}").stdout, "its container to go", 1)
    return job, found


SCENARIOS = {
    "exit status and files": partial(ended, shape="status"),
    "container universe": partial(
        ended, shape="status", universe="container", docker_image=None, container_image="docker://only-perl"
    ),
    "out of memory": out_of_memory,
    "vacate": partial(stopped_by, "condor_vacate_job"),
    "removal": partial(stopped_by, "condor_rm"),
}


@pytest.fixture(scope="module")
def results(pool):
    found = {}
    for route in ("stock", "wrapper"):
        pool.set_up(*(["job-pid"] if route == "wrapper" else []), config=CONFIG, route=route)
        CALLS.write_text("")
        found[route] = together({name: partial(scenario, pool) for name, scenario in SCENARIOS.items()}, most=2)
        assert {"create", "start"} <= set(CALLS.read_text().split()), "the site's wrapper was passed over"
    return found


@pytest.mark.parametrize("name", SCENARIOS)
def test_it_ends_as_without_the_suite(results, name):
    (_, control), (job, ours) = (results[route][name].result() for route in ("stock", "wrapper"))
    assert ours == control
    assert {record["route"] for record in job.records()} == {"docker"}


def test_a_job_that_was_killed_for_memory_has_a_peak_at_its_limit_or_a_flag(results):
    job, found = results["wrapper"]["out of memory"].result()
    record = job.records()[-1]
    assert found["HoldReasonCode"] == 34
    assert (record.get("oom_kills") != 0, record["wall_seconds"] >= 20) == (True, True), record
    assert record["peak_rss_kb"] < 130 * 1024
    assert record["peak_rss_kb"] > 110 * 1024 or record["peak_rss_is_lower_bound"]


@pytest.mark.parametrize("shape", [*SHAPES, "instant"])
def test_the_peak_is_right_flagged_or_absent(pool, shape):
    pool.set_up("job-pid", config=CONFIG, route="wrapper")
    job = submit(pool, shape)
    ad, truth = job.finished(), int(job.printed["peak"])
    row = {"shape": shape, "truth_kb": truth, "htcondor_kb": ad["ResidentSetSize_RAW"], **job.records()[-1]}
    with open(f"/out/docker-{pool.version[0]}-{CGROUP_VERSION}.jsonl", "a") as table:
        print(json.dumps(row), file=table)
    peak = ad["ChirpPeakRssKb"]
    is_right = peak == pytest.approx(truth, rel=0.03, abs=6 * 1024)
    is_flagged = peak and ad["ChirpPeakRssIsLowerBound" if peak < truth else "ChirpPeakRssMayIncludeFiles"]
    assert is_right or (shape not in ("steady", "brief_spike", "child_spike") and (is_flagged or not peak)), ad
    assert shape == "instant" or (ad["ChirpUsageIsFinal"], ad["ChirpContainerRuntime"]) == (True, "docker")


def test_a_running_job_shows_its_pid_and_its_usage(pool):
    pool.set_up("job-pid", config=CONFIG, route="wrapper")
    job = submit(pool, "trap", universe="container", docker_image=None, container_image="docker://only-perl")
    ad = job.wait_in_queue(lambda ad: (ad["ChirpRssKb"] or 0) > 100 * 1024, "live figures")
    assert Path(f"/proc/{ad['JobPid']}/cmdline").read_text().endswith("\0trap\0")
    run("kill", ad["JobPid"])
    assert (job.finished()["ExitCode"], bool(job.finished()["ChirpTimeline"])) == (3, True)


def test_a_job_runs_when_our_library_is_gone(pool):
    pool.set_up("job-pid", config=CONFIG, route="wrapper")
    with moved_away(LIB):
        ad = submit(pool, "status").finished()
    assert (ad["ExitCode"], ad["ChirpPeakRssKb"]) == (7, None)


def test_the_probe_starts_an_image_and_the_small_job_finds_a_broken_docker(pool):
    pool.set_up("software", "health-gate", "black-hole", config=CONFIG, route="wrapper")
    pool.wait_for_slot(lambda ad: ad["has_docker"] and ad["NODE_IS_HEALTHY"], "the probes")
    state = Path("/var/spool/condor/condor-hooks-black-hole/state")
    wait_for(lambda: state.exists() and "Docker container" in state.read_text(), "the small job to have worked")
    BROKEN.touch()
    submit(pool, "instant", count=8)
    ad = pool.wait_for_slot(lambda ad: ad["CondorHooksBlackHole"] == "closed", "the gate to close")
    assert "the Docker container failed with status 127" in ad["CondorHooksBlackHoleReason"]
