"""CPU of the probes against the classic script, which imports one package and prints one line."""

import tempfile
from pathlib import Path

from benchmarks import LIBEXEC, PYTHON, cpu_of_command, finish, medians, show
from harness.pool import run

CLASSIC = "try:\n    import {0}\n    print('has_{0} = true')\nexcept ImportError:\n    print('has_{0} = false')\n"
PACKAGES = (
    *("numpy", "psutil", "rich", "yaml", "packaging", "pytest", "pygments", "markdown_it", "mdurl", "pluggy"),
    *("iniconfig", "setuptools", "wheel", "classad2", "sqlite3", "ssl", "asyncio", "decimal", "json", "ctypes"),
)
ENVIRONMENT = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}  # as the probes have it

run("make", "install")
folder = Path(tempfile.mkdtemp())
for package in PACKAGES:
    (folder / f"has_{package}.py").write_text(CLASSIC.format(package))
software = (LIBEXEC / "probe_software", "STATE_DIR:", folder, "PYTHON_PACKAGES:", *PACKAGES)
assert run(*software).stdout.count(" = true") == len(PACKAGES) + 1


def classic(*packages):
    return sum(cpu_of_command(PYTHON, folder / f"has_{package}.py", env=ENVIRONMENT) for package in packages)


cpu = medians(
    15,
    classic=lambda: classic("numpy"),
    ours=lambda: cpu_of_command(LIBEXEC / "has_numpy", "STATE_DIR:", folder),
    twenty=lambda: classic(*PACKAGES),
    software=lambda: cpu_of_command(*software),
)
show("the classic has_numpy script", cpu["classic"] * 1000, "ms")
show("has_numpy", cpu["ours"] / cpu["classic"], "times", most=1.5)
show("20 packages, against a classic script for each", cpu["software"] / cpu["twenty"], "times", most=1)
finish()
