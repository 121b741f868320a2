"""The CONDOR_HOOKS_* macros, as a snippet hands them to a cron job.

A snippet writes `PYTHON: $(CONDOR_HOOKS_PYTHON) COMMANDS: $(CONDOR_HOOKS_COMMANDS)` with no quotes, and
HTCondor splits that at white space. So a value may be empty, or hold commas and quotes, and still arrive.
"""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

DEFAULTS = {
    "PYTHON": "python3",
    "PYTHON_PACKAGES": "",
    "INTERPRETERS": "",
    "COMMANDS": "",
    "CVMFS_REPOSITORIES": "",
    "CVMFS_ROOT": "/cvmfs",
    "PROBE_TIMEOUT": "30",
    "STATE_DIR": "",
    "HEALTH_SKIP": "",
    "HEALTH_FOLDERS": "",
    "HEALTH_MOUNTS": "",
    "HEALTH_CHECK_DIR": "/etc/condor/health.d",
    "HEALTH_MIN_DISK_MB": "1024",
    "HEALTH_MIN_INODES": "10000",
    "HEALTH_MIN_MEMORY_MB": "256",
    "HEALTH_MAX_SWAP_PERCENT": "90",
    "HEALTH_MAX_LOAD_PER_CORE": "4",
    "HEALTH_MAX_PRESSURE_PERCENT": "50",
    "TRIGGER_DIR": "/etc/condor/job-finished.d",
    "TRIGGER_TIMEOUT": "60",
    "TRIGGER_ATTRIBUTES": "",
    "FINISHED_DIR": "",
    "FINISHED_LOG": "/var/log/condor/finished-jobs.jsonl",
    "SYSLOG_SOCKET": "/dev/log",
}
_FROM_HTCONDOR = ("JOB_INHERITS_STARTER_ENVIRONMENT", "STARTER_JOB_ENVIRONMENT", "EXECUTE", "LOCK", "SBIN")
MAX_TIMEOUT = 240


class Settings:
    def __init__(self, arguments: Sequence[str]) -> None:
        self.problems: list[str] = []
        self._words: dict[str, list[str]] = {}
        current: list[str] = []
        for word in arguments:
            if word.endswith(":") and (word[:-1] in DEFAULTS or word[:-1] in _FROM_HTCONDOR):
                current = self._words[word[:-1]] = []
            elif self._words:
                current.append(word)
            else:
                self.problems.append(f"the argument {word!r} follows no setting such as 'PYTHON:'")

    def raw(self, name: str) -> str:
        return " ".join(self._words.get(name, ()))

    def text(self, name: str) -> str:
        """From the arguments, or else the environment, for a probe that is run by hand."""
        text = self.raw(name) or os.environ.get(f"CONDOR_HOOKS_{name}", "")
        # HTCondor keeps a trailing comment and quotes in the value, though no admin means them so.
        return f" {text}".partition(" #")[0].strip().strip("\"'") or DEFAULTS[name]

    def names(self, name: str) -> list[str]:
        """A list, however it was separated, without repeats."""
        text = self.text(name).replace(" = ", "=").translate({ord(char): " " for char in ",;\"'[]"})
        return list(dict.fromkeys(text.split()))

    def number(self, name: str, most: float = float("inf")) -> float:
        try:
            value = float(self.text(name).removesuffix("%"))
        except ValueError:
            value = -1
        if not 0 <= value <= most:
            wanted = "a plain number" + (f" up to {most:g}" if most < float("inf") else "")
            self.problems.append(f"CONDOR_HOOKS_{name} = {self.text(name)} is not {wanted}: using {DEFAULTS[name]}")
            return float(DEFAULTS[name])
        return value

    def timeout(self) -> float:
        return self.number("PROBE_TIMEOUT", MAX_TIMEOUT) or float(DEFAULTS["PROBE_TIMEOUT"])

    def state_folder(self, probe: str) -> str | None:
        """Where locks and the last run's results are kept, if that can be made."""
        if not (self.text("STATE_DIR") or self.raw("LOCK")):
            return None
        folder = os.path.join(self.text("STATE_DIR") or f"{self.raw('LOCK')}/condor-hooks", probe)
        try:
            os.makedirs(folder, exist_ok=True)
        except OSError as error:
            self.problems.append(f"cannot make {folder} ({error.strerror}): set CONDOR_HOOKS_STATE_DIR")
            return None
        return folder
