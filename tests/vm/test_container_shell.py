"""Apptainer's usual PID namespace needs a /proc of its own, which only the emulated machine can mount."""

from harness.container_shell import shell_in_container


def test_ssh_to_job_enters_the_container_as_without_the_suite(pool):
    stock, ours = (
        shell_in_container(pool, route, "SINGULARITY_USE_PID_NAMESPACES = true") for route in ("stock", "wrapper")
    )
    print(stock, ours)
    assert stock["is in the job's namespaces"]
    assert ours == stock
