"""A DAG as of one moment, from the files that DAGMan keeps beside it. No daemon is needed."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from functools import cached_property, lru_cache
from pathlib import Path

from ..system.files import end_of, is_readable, names_in_folder, open_regular
from .account import Account, read_account
from .file import DagFile

# DAGMan adds these to its file's name.
NODES_LOG, OWN_LOG, ACCOUNT = ".nodes.log", ".dagman.log", ".dagman.out"
_BESIDE = re.compile(r"\.(nodes\.log|dagman\.out|dagman\.log|condor\.sub|rescue\d{3})$")
_MOST_NESTED = 8
_EVENT = re.compile(r"^(\d{3}) \((\d+)\.", re.MULTILINE)
_SUBMITTED, _ENDED, _HELD, _RELEASED = "000", ("005", "009"), "012", "013"


class Dag:
    """`uid` is whose rights its files are read with. A sub-DAG has the DAG and the node that run it as `outer`."""

    def __init__(self, path: Path, uid: int, outer: tuple[Dag, str] | None = None) -> None:
        self.path = Path(os.path.abspath(path))
        self.uid = uid
        self.outer = outer

    @classmethod
    def named(cls, path: Path) -> Dag:
        """A file that the caller has named. What it names in turn was chosen by its owner, or by its folder's."""
        return cls(path, path.lstat().st_uid or path.parent.stat().st_uid)

    def again(self) -> Dag:
        """As it is now."""
        return Dag(self.path, self.uid, self.outer)

    def beside(self, suffix: str) -> Path:
        return self.path.with_name(self.path.name + suffix)

    @cached_property
    def account(self) -> Account | None:
        """None if it has not begun to run, or if DAGMan's account is gone."""
        moved = re.search(r"_CONDOR_DAGMAN_LOG=([^\s';\"]*/[^\s';\"]+)", end_of(self.beside(".condor.sub"), self.uid))
        for path in (self.beside(ACCOUNT), *([self.path.parent / moved[1]] if moved else ())):  # as by -outfile_dir
            if is_readable(path, self.uid):
                return _account_in(path, self.uid, _stamp(path))
        return None

    @cached_property
    def folder(self) -> Path:
        """Where DAGMan was started."""
        if self.outer:
            return Path(self.outer[0].file.nodes[self.outer[1]].folder)
        given = Path(next(iter(self.account.option("-Dag")), "") if self.account else "")
        is_below = bool(given.parts) and self.path.parts[-len(given.parts) :] == given.parts and not given.is_absolute()
        return self.path.parents[len(given.parts) - 1] if is_below else self.path.parent

    @cached_property
    def file(self) -> DagFile:
        uses_own_folder = self.account and "-usedagdir" in map(str.lower, self.account.arguments)
        folder = self.path.parent if uses_own_folder else self.folder
        return _file_at(str(self.path), str(folder), self.uid, _stamp(self.path))

    @cached_property
    def inner(self) -> dict[str, Dag]:
        """Its sub-DAGs by their nodes, whether they have run or not."""
        if len(self.trail) >= _MOST_NESTED:
            return {}
        nodes = (node for node in self.file.nodes.values() if node.kind == "SUBDAG")
        return {node.name: Dag(Path(node.path), self.uid, (self, node.name)) for node in nodes}

    @property
    def trail(self) -> tuple[str, ...]:
        """The nodes that lead to it from the outermost DAG."""
        return (*self.outer[0].trail, self.outer[1]) if self.outer else ()

    def with_inner(self) -> Iterator[Dag]:
        yield self
        for dag in self.inner.values():
            yield from dag.with_inner()

    @property
    def logs(self) -> list[Path]:
        """Of its nodes' jobs, and of those of its sub-DAGs."""
        logs = (dag.beside(NODES_LOG) for dag in self.with_inner() if dag.has_run)
        return list(dict.fromkeys(log for log in logs if is_readable(log, self.uid)))

    @cached_property
    def _own_events(self) -> list[tuple[str, int]]:
        return [(code, int(cluster)) for code, cluster in _EVENT.findall(end_of(self.beside(OWN_LOG), self.uid))]

    @cached_property
    def clusters(self) -> list[int]:
        """Of its DAGMan jobs, from the first run to the latest rescue."""
        submitted = [cluster for code, cluster in self._own_events if code == _SUBMITTED]
        if self.outer:
            return [cluster for cluster in submitted if cluster > self.outer[0].first_cluster]
        first = self.account.first_cluster if self.account else None
        is_new = self.is_starting and not self.rescue_file
        return [cluster for cluster in submitted if first and cluster >= first and not is_new] or submitted[-1:]

    @property
    def first_cluster(self) -> int:
        """Jobs from before this one are of an earlier workflow that had the same file."""
        return self.clusters[0] if self.clusters else 0

    @cached_property
    def _latest_events(self) -> list[str]:
        return [code for code, cluster in self._own_events if cluster == self._own_events[-1][1]]

    @property
    def has_ended(self) -> bool:
        if any(code in _ENDED for code in self._latest_events):
            return True
        if not self.account or self.account.exit_status is None:
            return False
        # A rescue run may have been submitted since the account ended.
        return not self._own_events or self.account.workflow.get("batch-id") == f"{self._own_events[-1][1]}.0"

    @property
    def is_starting(self) -> bool:
        """It has been submitted, and any account is still that of the run before."""
        return (
            bool(self._own_events) and not self.has_ended and (not self.account or self.account.exit_status is not None)
        )

    @property
    def is_held(self) -> bool:
        return not self.has_ended and self._latest_events.count(_HELD) > self._latest_events.count(_RELEASED)

    @property
    def has_run(self) -> bool:
        """As a part of its outer DAG's present workflow, if it has one."""
        return bool(self.clusters) or (not self._own_events and is_readable(self.beside(NODES_LOG), self.uid))

    @cached_property
    def rescue_file(self) -> str | None:
        pattern = re.compile(rf"{re.escape(self.path.name)}(_multi)?\.rescue\d{{3}}")
        return max(filter(pattern.fullmatch, names_in_folder(self.path.parent, self.uid)), default=None)

    @cached_property
    def without_job(self) -> set[str]:
        """The nodes that do nothing, or were done before this run."""
        rescued = DagFile(self.rescue_file, str(self.path.parent), self.uid).without_job if self.rescue_file else set()
        return self.file.without_job | rescued


def dag_of_log(log: str, uid: int | None = None) -> Dag | None:
    """If this is the log of a DAG's nodes, and the DAG's file is beside it."""
    path = Path(log.removesuffix(NODES_LOG))
    if not log.endswith(NODES_LOG) or not os.path.isfile(path):
        return None
    return Dag.named(path) if uid is None else Dag(path, uid)


def dags_named(path: Path) -> list[Dag]:
    """By a DAG's file, by one that DAGMan keeps beside it, or by the folder in which DAGs have run."""
    if path.is_dir():
        # One that has only just been submitted has its own log, and no account yet.
        names = {found.name.removesuffix(suffix) for suffix in (ACCOUNT, OWN_LOG) for found in path.glob(f"*{suffix}")}
        dags = [Dag.named(path / name) for name in sorted(names) if (path / name).is_file()]
        inner = {each.path for dag in dags for each in dag.with_inner() if each.outer}
        return [dag for dag in dags if dag.path not in inner]
    own = path.with_name(_BESIDE.sub("", path.name) or path.name)
    is_a_dag = own.suffix == ".dag" or os.path.isfile(f"{own}{ACCOUNT}")
    return [Dag.named(own)] if is_a_dag and own.is_file() else []


def _stamp(path: Path) -> object:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


# The stamp makes these read a file again only when it has changed.


@lru_cache(maxsize=256)
def _file_at(path: str, folder: str, uid: int, _stamp: object) -> DagFile:
    return DagFile(path, folder, uid)


@lru_cache(maxsize=64)
def _account_in(path: Path, uid: int, _stamp: object) -> Account | None:
    try:
        with open_regular(path, uid) as file:
            return read_account(file)
    except OSError:
        return None
