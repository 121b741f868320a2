"""Which jobs are meant by the words on the command line."""

from __future__ import annotations

import os
import pwd
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..classads import ClassAdError, format_value
from ..jobs.ad import Ad, Attributes
from ..jobs.sources.event_log import NODES_LOG
from ..jobs.sources.finding import Source, find_sources
from ..jobs.sources.tools import Projection
from ..sizing.run import JobId
from ..system.errors import UserError
from .words import id_ranges, visible

_NAMED_BY = ("Owner", "JobBatchName", "DAGNodeName", "bps_run")
ATTRIBUTES = Attributes(
    numbers=("ClusterId", "ProcId", "DAGManJobId"), texts=(*_NAMED_BY, "JobBatchId", "UserLog", "DAGManNodesLog")
)
Term = Mapping[str, object]  # a job that has all of these values is meant
_ID = re.compile(r"([0-9]{1,10})(?:\.([0-9]{1,10}))?")


@dataclass
class Subject:
    words: Sequence[str]  # none, for the caller's own jobs
    since: float | None  # jobs that ended earlier are left out
    terms: list[Term] = field(default_factory=list)
    files: list[Source] = field(default_factory=list)

    @property
    def name(self) -> str:
        return visible(" or ".join(self.words)) or caller()

    def matches(self, ad: Ad) -> bool:
        return any(all(ad[name] == value for name, value in term.items()) for term in self.terms)

    def constraint(self) -> str:
        return _any_of(self.terms)

    def cluster_constraint(self) -> str:
        """For a factory's ad, which has no ProcId."""
        return _any_of({name: value for name, value in term.items() if name != "ProcId"} for term in self.terms)

    def processes_of(self, factory: Ad) -> list[int] | None:
        """Those of its jobs that were named one by one. None if all are meant."""
        if self.matches({**factory, "ProcId": None}):
            return None
        named = (term.get("ProcId") for term in self.terms if term.get("ClusterId") == factory["ClusterId"])
        return sorted({process for process in named if isinstance(process, int)})


def subject_of(words: Sequence[str], since: float | None) -> Subject:
    """A word that names no file is a job, a cluster or a DAG, or else a user, a batch, a DAG node or a bps run."""
    subject = Subject(words, since, [] if words else [{"Owner": caller()}])
    for word in words:
        if found := _ID.fullmatch(word):
            subject.terms += _terms_of_id(int(found[1]), None if found[2] is None else int(found[2]))
        elif word == "-" or os.path.isfile(word) or _is_folder_of_jobs(word):
            files = find_sources([word], Projection(None))
            subject.files += files
            subject.terms += [term for file in files if isinstance(file, Path) for term in _terms_of_log(file)]
        else:
            subject.terms += [{attribute: word} for attribute in _NAMED_BY]
    return subject


def caller() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError as error:
        raise UserError("your user id has no name here. Name a user, a batch or a job.") from error


def constraint_for(jobs: Iterable[JobId]) -> str:
    """These jobs, and no others."""
    clusters: dict[str, list[str]] = {}
    for cluster, first, last in id_ranges(jobs):
        processes = f"ProcId == {first}" if first == last else f"ProcId >= {first} && ProcId <= {last}"
        clusters.setdefault(processes, []).append(str(cluster))
    return " || ".join(
        f"ClusterId == {ids[0]} && {processes}"
        if len(ids) == 1
        else f"member(ClusterId, {{{','.join(ids)}}}) && {processes}"
        for processes, ids in clusters.items()
    )


def _terms_of_id(cluster: int, process: int | None) -> list[Term]:
    # The nodes of a sub-DAG have the outermost DAG's JobBatchId.
    of_dag: list[Term] = [{"DAGManJobId": cluster}, {"JobBatchId": f"{cluster}.0"}]
    if process is None:
        return [{"ClusterId": cluster}, *of_dag]
    return [{"ClusterId": cluster, "ProcId": process}, *(of_dag if process == 0 else [])]


def _is_folder_of_jobs(word: str) -> bool:
    """A batch often shares its name with a folder, so a folder needs a slash. A bps run's name has slashes too."""
    return os.path.isdir(word) and ("/" in word or word in (".", ".."))


def _terms_of_log(log: Path) -> list[Term]:
    """The jobs that write to this event log. An id in a log could be any access point's."""
    terms: list[Term] = []
    for path in dict.fromkeys((Path(os.path.abspath(log)), log.resolve())):
        for spelling in (str(path), f"{path.parent}/./{path.name}"):
            if spelling.endswith(NODES_LOG):
                terms += [{"DAGManNodesLog": spelling}, {"UserLog": f"{spelling.removesuffix(NODES_LOG)}.dagman.log"}]
            else:
                terms.append({"UserLog": spelling})
    return terms


def _any_of(terms: Iterable[Term]) -> str:
    try:
        parts = [" && ".join(f"{name} =?= {_literal(value)}" for name, value in term.items()) for term in terms]
    except ClassAdError as error:
        raise UserError(f"no job can have that name: {error}") from error
    return " || ".join(parts) or "false"


def _literal(value: object) -> str:
    return format_value(value).decode(errors="surrogateescape")
