"""Python interpreters and their packages."""

from __future__ import annotations

import os

from ...htcondor.settings import Setting, Settings
from .. import isolation
from ..environment import find_program, job_environment
from ..names import absent, detail_name, present, stem_of
from ..runner import Check, timeout_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..names import Names
    from ..runner import Values

PYTHON = Setting(
    "PYTHON", "python3", "The interpreter to test, found on a job's PATH. `STARTER_JOB_ENVIRONMENT` applies, as to jobs"
)
PACKAGES = Setting("PYTHON_PACKAGES", "", "By import or distribution name: `numpy, scikit-learn, yaml`")
INTERPRETERS = Setting(
    "INTERPRETERS", "", "More interpreters (3.6 or later), each tested for the same packages: `ml=/opt/ml/bin/python`"
)
SETTINGS = (PYTHON, PACKAGES, INTERPRETERS)
RANK = 0
_INSPECTOR = os.path.join(os.path.dirname(os.path.abspath(isolation.__file__)), "inspector.py")


class InterpreterCheck(Check):
    def __init__(
        self, stem: str | None, program: str, packages: dict[str, str], settings: Settings, lock_folder: str | None
    ) -> None:
        """`packages` maps each name as typed to its stem. With no `stem`, only they are published."""
        self._import_timeout = timeout_of(settings)
        super().__init__(f"python-{stem or 'jobs'}", self._import_timeout + 2)  # it times its imports itself
        self._stem = stem
        self._program = program
        self._unreported = dict(packages)
        self._environment = job_environment(settings)
        self._lock_folder = lock_folder
        self._path = program
        self._has_started = False

    def run(self) -> None:
        path = os.path.abspath(find_program(self._program, self._environment))
        isolation.emit(path)
        os.set_inheritable(isolation.PIPE, True)
        os.chdir("/")
        options = [str(self._import_timeout), self._lock_folder or "", f"{self.name}-"]
        # -s: a job's user does not have the condor account's own packages.
        os.execve(path, [path, "-s", "-B", _INSPECTOR, *options, *self._unreported], self._environment)

    def found(self, value: str | tuple[str | None, str | None, str | None]) -> Values:
        if isinstance(value, str):
            self._path = value
            return {}
        package, version, problem = value
        if package is None:
            self._has_started = True
            return {**present(self._stem, version), detail_name(self._stem, "path"): self._path} if self._stem else {}
        stem = self._unreported.pop(package)
        return absent(stem, problem) if problem else present(stem, version)

    def ended(self, problem: str | None) -> Values:
        reason = f"{self._path}: {problem}" if self._has_started else f"cannot run {self._path} as Python 3: {problem}"
        stems = [*self._unreported.values(), *([self._stem] if self._stem and not self._has_started else [])]
        return {name: value for stem in stems for name, value in absent(stem, reason).items()}


def numpy_checks(settings: Settings, lock_folder: str | None) -> list[Check]:
    return [InterpreterCheck(None, settings.text(PYTHON), {"numpy": "numpy"}, settings, lock_folder)]


def checks(settings: Settings, names: Names, lock_folder: str | None) -> list[Check]:
    interpreters = [("python3", "", settings.text(PYTHON))]
    for entry in settings.names(INTERPRETERS):
        label, _, program = entry.partition("=")
        if program:
            interpreters.append((stem_of(label), f"{stem_of(label)}_", program))
        else:
            settings.problems.append(f"the interpreter {entry} is refused: write NAME=/path/to/python")
    found: list[Check] = []
    for stem, prefix, program in interpreters:
        if names.claim(stem, "the interpreter", program):
            stems = {typed: prefix + stem_of(typed) for typed in settings.names(PACKAGES)}
            packages = {typed: own for typed, own in stems.items() if names.claim(own, "the package", typed)}
            found.append(InterpreterCheck(stem, program, packages, settings, lock_folder))
    return found
