"""Which files, streams and queries are read."""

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
from .event_log import EVENT, NODES_LOG
from .tools import Projection, Tool

STANDARD_INPUT = "standard input"
Source = Union[Path, str, Tool]  # a file, standard input, or a query
_HISTORIES = ("history", "history.*", "epoch_history*", "job.runs.*.ads", "*.jsonl", "*.jsonl.*")


def find_sources(
    names: Sequence[str], projection: Projection, schedd: Sequence[str] = (), constraint: str | None = None
) -> list[Source]:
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
    queue = [Tool(("condor_q", *schedd, "-allusers", *wanted), projection, may_fail=True)] if constraint else []
    if not schedd and (files := history_files()):
        return [*queue, *files]
    return [*queue, Tool(("condor_history", *schedd, *wanted), projection)]


def history_files() -> list[Path]:
    """The local schedd's, the oldest first. None if any cannot be read."""
    history = Path(Site().get("HISTORY", "SCHEDD") or os.devnull)
    files = [*sorted(history.parent.glob(f"{history.name}.[0-9]*T[0-9]*")), *filter(Path.is_file, [history])]
    return files if all(os.access(file, os.R_OK) for file in files) else []


def _expand(name: str) -> list[Source]:
    if name == "-":
        return [STANDARD_INPUT]
    path = Path(name)
    if not path.exists():
        raise UserError(f"there is no file or folder {name}. A job id looks like 123.4.")
    if path.is_dir():
        return [*_files_in(path)]
    if path.suffix != ".dag":
        return [path]
    log = path.with_name(path.name + NODES_LOG)
    if not log.exists():
        raise UserError(f"{name} has not run here: there is no {log} beside it. Name the DAG's log or its cluster.")
    return [log]


def _files_in(folder: Path) -> list[Path]:
    histories = {entry for pattern in _HISTORIES for entry in folder.glob(pattern) if entry.is_file()}
    if histories:
        return sorted(histories)
    logs = [path for path in folder.glob("*.log") if _is_log_of_jobs(path)]
    logs = logs or [path for path in folder.rglob("*.log") if _is_log_of_jobs(path)]
    if not logs:
        raise UserError(f"{folder} holds no history, *.jsonl file or job event log. Name the files themselves.")
    # A node's job may have its own log too. The DAG's knows the node's name, and of two the later counts.
    return sorted(logs, key=lambda path: (path.name.endswith(NODES_LOG), path))


def _is_log_of_jobs(path: Path) -> bool:
    """A program's own output is often called .log too. DAGMan's own job takes no slot."""
    if not path.is_file() or path.name.endswith(".dagman.log"):
        return False
    try:
        with path.open("rb") as file:
            return bool(EVENT.search(file.read(4096).removeprefix(b"\xef\xbb\xbf")))
    except OSError:
        return True  # the reader will say what is wrong with it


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
