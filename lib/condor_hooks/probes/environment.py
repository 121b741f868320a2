"""The environment and the programs that a job would get."""

from __future__ import annotations

import os

from ..htcondor.settings import Macro, Settings

INHERITS, ENVIRONMENT = SETTINGS = Macro("JOB_INHERITS_STARTER_ENVIRONMENT"), Macro("STARTER_JOB_ENVIRONMENT")
_THREAD_COUNTS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")  # the starter sets these for a job
_DEFAULT_PATH = "/usr/bin:/bin"  # where exec looks when, as for most jobs, there is no PATH


def job_environment(settings: Settings) -> dict[str, str]:
    """What a job gets that sets no environment of its own."""
    environment = dict.fromkeys(_THREAD_COUNTS, "1")
    if settings.raw(INHERITS).lower() == "true":
        environment.update({name: value for name, value in os.environ.items() if "CONDOR_" not in name})
    environment.update(_parse_environment(settings.raw(ENVIRONMENT)))
    return environment


def _parse_environment(text: str) -> dict[str, str]:
    """HTCondor's two forms: `A=1;B=2`, and `"A=1 B='two words'"`, in which a doubled quote is a quote."""
    if not text.startswith('"'):
        entries = [entry.lstrip() for entry in text.split(";")]
    else:
        entries = [""]
        pieces = text[1:].removesuffix('"').replace('""', '"').split("'")
        for index, piece in enumerate(pieces):
            if index % 2:
                entries[-1] += piece
            elif not piece and 0 < index < len(pieces) - 1:
                entries[-1] += "'"
            else:
                first, *rest = piece.split(" ")
                entries[-1] += first
                entries += rest
    pairs = (entry.partition("=") for entry in entries)
    return {name: value for name, equals, value in pairs if name and equals}


def find_program(name: str, environment: dict[str, str]) -> str:
    """Where a job would find the program. Other letter case is a last resort."""
    folders = [""] if "/" in name else environment.get("PATH", _DEFAULT_PATH).split(":")
    paths = [os.path.join(folder, name) for folder in folders]
    for path in paths:
        if os.path.isfile(path) and os.access(path, os.X_OK):
            return path
    for folder in filter(os.path.isdir, folders):
        for entry in os.scandir(folder):
            if entry.name.lower() == name.lower() and entry.is_file() and os.access(entry, os.X_OK):
                return entry.path
    raise FileNotFoundError(f"{name} is not an executable" + ("" if "/" in name else f" in {':'.join(folders)}"))
