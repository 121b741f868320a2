"""Whether the hooks' Python works for those who run it."""

from __future__ import annotations

import re
import subprocess

from ..htcondor.site import as_user

_TEST = "import sys, os, select, _socket, _json; sys.exit('older than 3.9' * (sys.version_info < (3, 9)) or 0)"


def text_of(path: str) -> str:
    """The start of a script, or nothing."""
    try:
        with open(path, errors="replace") as file:
            return file.read(4096)
    except OSError:
        return ""


def interpreter_of(hook: str) -> tuple[str, str] | None:
    """The Python and the library that an installed hook uses."""
    found = re.search(r"^hooks_python='(.*)'\nhooks_lib='(.*)'$", text_of(hook), re.MULTILINE)
    return (found[1], found[2]) if found else None


def interpreter_problem(python: str, then_run: str = "", with_site_packages: bool = False) -> str | None:
    """Why a job's user could not run the hooks with this interpreter. Without root, jobs run as ourselves."""
    command = [python, "-I", *["-S"] * (not with_site_packages), "-B", "-c", f"{then_run}\n{_TEST}"]
    try:
        done = subprocess.run(
            command,
            capture_output=True,
            env={"CONDOR_CONFIG": "ONLY_ENV"},
            cwd="/",
            timeout=60,
            check=False,
            **as_user("nobody"),
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return getattr(error, "strerror", None) or str(error)
    lines = done.stderr.decode(errors="replace").strip().splitlines()
    return (lines[-1] if lines else f"exit status {done.returncode}") if done.returncode else None
