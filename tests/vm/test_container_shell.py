"""Apptainer's usual PID namespace needs a /proc of its own, which only the emulated machine can mount."""

from harness.container_shell import shell_in_container
from harness.pool import run


def test_ssh_to_job_enters_the_container_as_without_the_suite(pool):
    run("apptainer", "config", "global", "--set", "enable overlay", "no")  # this kernel has no modules
    stock, ours = (
        shell_in_container(pool, route, "SINGULARITY_USE_PID_NAMESPACES = true") for route in ("stock", "wrapper")
    )
    assert stock["is in the job's namespaces"]
    assert ours == stock
