"""Which files and streams the report reads."""

from __future__ import annotations

import os
import select
import stat
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Union

from ...htcondor.site import Site, has_htcondor
from ...system import procfs
from ...system.errors import UserError
from ...system.pipes import unread_bytes

STANDARD_INPUT = "standard input"
Source = Union[Path, str, tuple[str, ...]]  # a file, standard input, or a command
_PATTERNS = ("history", "history.*", "epoch_history*", "job.runs.*.ads", "*.jsonl", "*.jsonl.*")


def find_sources(names: Sequence[str], schedd: Sequence[str] = (), constraint: str | None = None) -> list[Source]:
    """With no names, the schedd's history, and its queue too for a constraint. `schedd` holds -name and -pool."""
    if names and schedd:
        raise UserError("-name and -pool ask a schedd, so they do not go with files. Leave one or the other out.")
    if names:
        return [source for name in names for source in _expand(name)]
    if not schedd and _has_piped_input():
        return [STANDARD_INPUT]
    if not has_htcondor():
        raise UserError(
            "HTCondor is not on the PATH, so there is no history here. Name a history file, or pipe one in."
        )
    wanted = ("-constraint", constraint) if constraint else ()
    # The queue comes first, so that a job that leaves it meanwhile is in the history.
    queue: list[Source] = [("condor_q", *schedd, "-allusers", "-long", *wanted)] if constraint else []
    history = Path(Site().get("HISTORY", "SCHEDD") or os.devnull)
    files = [*sorted(history.parent.glob(f"{history.name}.[0-9]*T[0-9]*")), *filter(Path.is_file, [history])]
    if not schedd and files and all(os.access(file, os.R_OK) for file in files):
        return [*queue, *files]
    return [*queue, ("condor_history", *schedd, "-long", *wanted)]


def _expand(name: str) -> list[Source]:
    if name == "-":
        return [STANDARD_INPUT]
    path = Path(name)
    if not path.exists():
        raise UserError(f"there is no file or folder {name}. A job id looks like 123.4.")
    if not path.is_dir():
        return [path]
    found = [entry for pattern in _PATTERNS for entry in path.glob(pattern) if entry.is_file()]
    found = found or list(path.glob("*.nodes.log"))
    if not found:
        raise UserError(f"{name} holds no history, *.jsonl or *.nodes.log file. Name the files themselves.")
    return [*sorted(set(found))]


def _has_piped_input() -> bool:
    """cron and ssh give a command a pipe too, but nothing ever comes through it."""
    try:
        mode = os.fstat(0).st_mode
    except OSError:
        return False
    if not stat.S_ISFIFO(mode):
        return stat.S_ISREG(mode)
    # The other commands of a pipeline are our parent's children, and may take long to print.
    while not select.select([0], [], [], 2)[0] and len(procfs.children(os.getppid())) != 1:
        pass
    if unread_bytes(0):
        return True
    print("condor-hooks: nothing came on standard input, so the pool's history is read", file=sys.stderr)
    return False
