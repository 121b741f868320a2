"""Flags on the figures of real jobs, and a node with GPUs that are only names."""

import pytest

# The job outgrows the meter, so that the kernel's mark is its own, and lets the first scans pass.
START = "#!/usr/bin/python3 -IS\nimport os, time\nheld = b'x' * (60 << 20)\ntime.sleep(1)\n"
PROGRAMS = {
    "brief file": "open('f', 'wb').write(held); os.unlink('f')",
    "small files": "for n in range(300): open(str(n), 'w').write('x')\ntime.sleep(8)",
    # A fast machine scans 300 files so cheaply that the meter's budget never comes into it.
    # They arrive at once, or a slow machine would spend that budget on a scan that sees only some.
    "many small files": (
        "os.mkdir('/home/submitter/many')\n"
        "for n in range(2000): open(f'/home/submitter/many/{n}', 'w').write('x')\n"
        "os.rename('/home/submitter/many', 'many')\n"
        "time.sleep(8)"
    ),
    "tmpfs file": "open('/dev/shm/f', 'wb').write(held); os.unlink('/dev/shm/f')",
    "orphan's file": (
        "if not os.fork():\n"
        "    if not os.fork():\n"
        "        while time.process_time() < 1.5: pass\n"
        "        open('f', 'wb').write(held); os.unlink('f'); open('done', 'w')\n"
        "    os._exit(0)\n"
        "os.wait()\n"
        "while not os.path.exists('done'): time.sleep(0.1)\n"
        "time.sleep(4)"
    ),
    "daemon": "os.fork() or (os.fork(), os._exit(0))\nos.wait()",
}


@pytest.fixture(scope="module")
def ads(pool):
    pool.set_up(route="wrapper")
    jobs = {name: pool.submit(START + program) for name, program in PROGRAMS.items()}
    return {name: job.finished() for name, job in jobs.items()}


@pytest.mark.parametrize("name", ["brief file", "orphan's file"])
def test_a_file_that_comes_and_goes_is_seen_or_flagged(ads, name):
    ad = ads[name]
    assert ad["ChirpPeakDiskIsLowerBound"] or ad["ChirpPeakDiskKb"] > 55 * 1024, ad


@pytest.mark.parametrize(("name", "files"), [("small files", 300), ("many small files", 2000)])
def test_small_files_are_no_reason_for_a_flag(ads, name, files):
    ad = ads[name]
    assert (ad["ChirpPeakDiskIsLowerBound"], ad["ChirpPeakDiskKb"] >= files * 4) == (False, True), ad


def test_a_tmpfs_file_that_was_not_counted_flags_the_peak(ads):
    assert [ads[name]["ChirpPeakRssIsLowerBound"] for name in ("tmpfs file", "small files")] == [True, False]


def test_cpu_time_that_a_daemon_can_have_taken_is_flagged(ads):
    assert [ads[name]["ChirpCpuSecondsIsLowerBound"] for name in ("daemon", "small files")] == [True, False]


@pytest.fixture
def _gpus_by_name(pool):
    config = "MACHINE_RESOURCE_GPUs = GPU-aaaa, GPU-bbbb\nENVIRONMENT_FOR_AssignedGPUs = CUDA_VISIBLE_DEVICES\n"
    pool.set_up(route="wrapper", config=config + "ENVIRONMENT_VALUE_FOR_UnAssignedGPUs = none")
    pool.restart_startd()
    yield
    pool.set_up()
    pool.restart_startd()


@pytest.mark.usefixtures("_gpus_by_name")
def test_only_a_job_with_a_gpu_is_a_gpu_job(pool):
    """The job asks the meter's own question. In the sandbox's PID namespace, NVML would not be loaded for either."""
    ask = (
        "#!/usr/bin/python3 -I\nimport os, sys\nsys.path.insert(0, '/usr/lib/condor-hooks')\n"
        "from condor_hooks.usage.collectors.gpu import assigned_gpus\n"
        "print(os.environ['_CONDOR_AssignedGPUs'], [assigned_gpus(os.environb)])"
    )
    without, with_one = pool.submit(ask), pool.submit(ask, request_gpus=1)
    for job in (without, with_one):
        job.finished()
    assert (without.read("out"), with_one.read("out")) == ("none ['']\n", "GPU-aaaa ['GPU-aaaa']\n")
