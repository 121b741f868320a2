import pytest

from harness.pool import IS_EMULATED


def pytest_runtest_setup():
    if not IS_EMULATED:
        pytest.skip("makes cgroups, so it needs the emulated machine: run `make test-vm` as root")
