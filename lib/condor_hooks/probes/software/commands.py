"""Commands and their versions."""

from __future__ import annotations

import os

from ...htcondor.settings import Setting, Settings
from ...system.scripts import run_script
from .. import isolation
from ..environment import find_program, job_environment
from ..names import absent, present, stem_of
from ..runner import Check, timeout_of
from ..versions import find_version

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..names import Names
    from ..runner import Values

COMMANDS = Setting(
    "COMMANDS",
    "",
    "Names or paths: `gcc, R, java`. Each is run with `--version` or its like, so list only what is safe",
)
SETTINGS = (COMMANDS,)
_VERSION_ARGUMENT = {"java": "-version", "javac": "-version", "go": "version", "openssl": "version", "ssh": "-V"}
_CANNOT_RUN = (126, 127)  # from a launcher script, or the loader when a library is missing


def version_argument(command: str) -> str:
    return _VERSION_ARGUMENT.get(os.path.basename(command), "--version")


class CommandCheck(Check):
    def __init__(self, command: str, stem: str, settings: Settings) -> None:
        super().__init__(f"command-{stem}", timeout_of(settings))
        self._command = command
        self._stem = stem
        self._environment = job_environment(settings)

    def run(self) -> None:
        path = find_program(self._command, self._environment)
        script = run_script([path, version_argument(path)], self._environment, self.timeout)
        code, output = script.status or 0, f"{script.stdout}\n{script.stderr}".strip()
        if code < 0 or code in _CANNOT_RUN:
            how = f"crashed with signal {-code}" if code < 0 else f"ended with status {code}"
            raise ChildProcessError(f"{path} {how} {' '.join(output.split())}")
        # Any other failure means only that it does not know --version, and its usage text is no version.
        isolation.emit(find_version(output) if code == 0 else None)

    def found(self, value: str | None) -> Values:
        return present(self._stem, value)

    def ended(self, problem: str | None) -> Values:
        return absent(self._stem, problem) if problem else {}


def checks(settings: Settings, names: Names, lock_folder: str | None) -> list[Check]:
    stems = {command: stem_of(os.path.basename(command)) for command in settings.names(COMMANDS)}
    return [
        CommandCheck(command, stem, settings)
        for command, stem in stems.items()
        if names.claim(stem, "the command", command)
    ]
