import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

PROJECT = Path(__file__).resolve().parents[2]

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=200, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
os.environ["CONDOR_CONFIG"] = "ONLY_ENV"  # for classad2


class CommandLine:
    """Runs `condor-hooks` from the checkout, as on a machine without HTCondor."""

    def __init__(self, folder):
        self.folder = folder
        self.environment = {
            "PYTHONPATH": str(PROJECT / "lib"),
            "PATH": str(folder / "bin"),
            "LANG": "C.UTF-8",
            "TZ": "UTC",
        }
        (folder / "bin").mkdir()
        for name in ("sh", "sleep", "cat"):
            (folder / "bin" / name).symlink_to(f"/bin/{name}")

    def start(self, *words, **options):
        options = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "text": True,
            **options,
        }
        environment = {**self.environment, **options.pop("env", {})}
        return subprocess.Popen(
            [sys.executable, "-m", "condor_hooks", *map(str, words)], cwd=self.folder, env=environment, **options
        )

    def __call__(self, *words, status=0, input=None, **options):
        process = self.start(*words, **options, **({} if input is None else {"stdin": subprocess.PIPE}))
        out, err = process.communicate(input, timeout=120)
        assert process.returncode == status, f"{out}{err}"
        assert "Traceback" not in err
        return subprocess.CompletedProcess(words, status, out, err)


@pytest.fixture
def tmp_path():
    """One that all may enter, as root reads a job's files with its owner's rights."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


@pytest.fixture
def cli(tmp_path):
    return CommandLine(tmp_path)
