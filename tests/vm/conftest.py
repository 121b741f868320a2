from pathlib import Path

import pytest


def pytest_runtest_setup():
    if "init=/vm-init" not in Path("/proc/cmdline").read_text():
        pytest.skip("makes cgroups, so it needs the emulated machine: run `make test-vm` as root")
