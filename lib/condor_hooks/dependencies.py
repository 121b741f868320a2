"""`make install` needs no pip, so a library that only some commands use may be missing."""

from __future__ import annotations

import importlib
import sys

from .errors import UserError

_PACKAGES = {"classad2": ("condor", "python3-condor", "htcondor")}


def require(*modules: str) -> None:
    for module in modules:
        try:
            importlib.import_module(module)
        except ImportError as error:
            debian, rpm, pypi = _PACKAGES.get(module, (f"python3-{module}", f"python3-{module}", module))
            raise UserError(
                f"this command needs {module} in {sys.executable} ({error}). "
                f"Install it: apt install {debian}, dnf install {rpm}, or pip install {pypi}."
            ) from error
