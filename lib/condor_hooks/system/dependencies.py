"""`make install` needs no pip, so a library that only some commands use may be missing."""

from __future__ import annotations

import importlib
import sys
from types import ModuleType

from .errors import UserError

_PACKAGES = dict.fromkeys(("classad2", "htcondor2"), ("condor", "python3-condor", "htcondor"))


class MissingLibrary(UserError):
    pass


def require(*modules: str) -> None:
    for module in modules:
        require_any(module)


def require_any(module: str, *older_names: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        for name in older_names:
            try:
                return importlib.import_module(name)
            except ImportError:
                continue
        debian, rpm, pypi = _PACKAGES.get(module, (f"python3-{module}".replace("_", "-"), f"python3-{module}", module))
        raise MissingLibrary(
            f"this needs {module} in {sys.executable} ({error}). "
            f"Install it: apt install {debian}, dnf install {rpm}, or pip install {pypi}."
        ) from error
