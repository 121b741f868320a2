"""Apptainer's usual PID namespace needs a /proc of its own, which only the emulated machine can mount."""

from harness.container_shell import shell_in_container
from harness.pool import run


def test_ssh_to_job_enters_the_containers_namespaces(pool):
    run("apptainer", "config", "global", "--set", "enable overlay", "no")  # this kernel has no modules
    config = "SINGULARITY_USE_PID_NAMESPACES = true"
    stock, ours = (shell_in_container(pool, route, config) for route in ("stock", "wrapper"))
    assert stock["is in the job's namespaces"]
    assert ours["is in the job's namespaces"]
    # The starter copies the variables of its child's grandchild. Under our wrapper that is Apptainer's init.
    assert "MINE" in stock["environment"]
    assert "MINE" not in ours["environment"], "HTCondor now finds the job: take the note out of doctor and the manual"
    assert "[container-shell]" in run("condor-hooks", "doctor", check=False).stdout
