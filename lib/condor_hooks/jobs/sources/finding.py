"""Which files, streams and queries are read."""

from __future__ import annotations

import os
import select
import stat
import sys
from pathlib import Path
from typing import Union

from ...dags.dag import NODES_LOG
from ...system import procfs
from ...system.errors import UserError
from ...system.pipes import unread_bytes
from .event_log import EVENT
from .excerpt import Excerpt
from .tools import Tool

STANDARD_INPUT = "standard input"
Source = Union[Path, str, Tool, Excerpt]  # a file, standard input, a query, or a part of a log
_HISTORIES = ("history", "history.*", "epoch_history*", "job.runs.*.ads", "*.jsonl", "*.jsonl.*")


def files_named(name: str) -> list[Source]:
    if name == "-":
        return [STANDARD_INPUT]
    path = Path(name)
    if not path.exists():
        raise UserError(f"there is no file or folder {name}. A job id looks like 123.4.")
    if path.is_dir():
        if files := _files_in(path):
            return [*files]
        raise UserError(f"{path} holds no history, *.jsonl file or job event log. Name the files themselves.")
    if path.name.lower() == "snakefile" or path.suffix == ".smk":
        is_in_workflow = path.absolute().parent.name == "workflow"  # as Snakemake's own layout has it
        return files_named(str(path.absolute().parents[is_in_workflow] / ".snakemake/htcondor"))
    return [path]


def holds_jobs(folder: Path) -> bool:
    return bool(_files_in(folder))


def _files_in(folder: Path) -> list[Path]:
    histories = {entry for pattern in _HISTORIES for entry in folder.glob(pattern) if entry.is_file()}
    if histories:
        return sorted(histories)
    logs = [path for path in folder.glob("*.log") if _is_log_of_jobs(path)]
    logs = logs or [path for path in folder.rglob("*.log") if _is_log_of_jobs(path)]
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


def has_piped_input() -> bool:
    """cron, ssh and many scripts give a command a pipe too, but nothing ever comes through it."""
    try:
        status = os.fstat(0)
    except OSError:
        return False
    if not stat.S_ISFIFO(status.st_mode):
        return stat.S_ISREG(status.st_mode)
    while not select.select([0], [], [], 2)[0] and _is_written_by_a_sibling(f"pipe:[{status.st_ino}]"):
        pass
    if unread_bytes(0):
        return True
    print("condor-hooks: nothing came on standard input, so the pool's history is read", file=sys.stderr)
    return False


def _is_written_by_a_sibling(pipe: str) -> bool:
    """The other commands of a pipeline are our parent's children, and may take long to print."""
    for sibling in procfs.children(os.getppid()):
        try:
            if os.readlink(f"/proc/{sibling}/fd/1") == pipe:
                return True
        except PermissionError:  # as under sudo
            return True
        except OSError:
            continue
    return False
