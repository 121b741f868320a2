import os
import tempfile
from pathlib import Path

import pytest

from harness.pool import CONFIG_DIR, Pool, in_sandbox, run


@pytest.fixture(scope="session")
def pool():
    """The sandbox's HTCondor, running, with the suite installed and nothing enabled."""
    if not in_sandbox():
        pytest.skip("needs a sandbox: run `make test` as root")
    # Each reconfig and each job would spend a second on trying these out.
    (CONFIG_DIR / "001-lean").write_text("FILETRANSFER_PLUGINS = $(LIBEXEC)/curl_plugin\nSINGULARITY =\n")
    pool = Pool()
    pool.install()
    return pool


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("CI") and reporter.stats.get("skipped"):
        reporter.write_line("In CI a skipped test is a failure.", red=True)
        session.exitstatus = 1


def pytest_runtest_logreport(report):
    if report.failed and in_sandbox():  # these runs are long, so say it now
        print(
            "\n" + "\n".join(line for line in report.longreprtext.splitlines() if line.startswith("E "))[:3000],
            flush=True,
        )
        folder = Path(tempfile.mkdtemp(prefix="daemon-logs-", dir="/out"))
        run("cp", "-r", "/var/log/condor/.", folder, check=False)
        (folder / "test").write_text(report.nodeid)
        (folder / "syslog").write_text("\n".join(Pool.syslog), errors="replace")
        (folder / "queue").write_text(run("condor_q", "-allusers", "-long", check=False).stdout, errors="replace")
