"""Which jobs a name, a file or a flag means. It is the same for every command."""

from __future__ import annotations

import os
import pwd
import re
import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from . import workflows
from .classads import ClassAdError, format_value
from .dags.dag import NODES_LOG, Dag, dags_named
from .htcondor.site import has_htcondor
from .jobs.ad import Ad, Attributes
from .jobs.sources.finding import Source, files_named, holds_jobs
from .sizing.run import JobId
from .system.errors import UserError
from .text import id_ranges, visible

_NAMED_BY = ("Owner", "JobBatchName", "DAGNodeName", "bps_run")
ATTRIBUTES = workflows.ATTRIBUTES + Attributes(
    numbers=("ClusterId", "ProcId", "DAGManJobId"),
    times=("CompletionDate", "EnteredCurrentStatus"),
    texts=(*_NAMED_BY, "JobBatchId", "UserLog", "DAGManNodesLog"),
)
Term = Mapping[str, object]  # a job that has all of these values is meant
_ID = re.compile(r"([0-9]{1,10})(?:\.([0-9]{1,10}))?")
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_MOST_TERMS = 3000  # in a constraint, as an argument may have 128 KiB


@dataclass
class AnyOf:
    """The jobs that meet one of the terms, or are of one of the steps."""

    terms: list[Term] = field(default_factory=list)
    steps: set[str] = field(default_factory=set)

    def matches(self, ad: Ad) -> bool:
        if any(all(ad[name] == value for name, value in term.items()) for term in self.terms):
            return True
        step = workflows.kind_of(ad).step if self.steps else ""
        return step in self.steps or step.partition(" (")[0] in self.steps  # a DAG's step may end in its program

    def constraint(self, without: str = "") -> str:
        """Only our own rules know a job's step, so it also takes jobs that merely may be of one."""
        if len(self.terms) > _MOST_TERMS:
            return "ClusterId > 0"
        terms = ({name: value for name, value in term.items() if name != without} for term in self.terms)
        parts = [" && ".join(f"{name} =?= {_literal(value)}" for name, value in term.items()) for term in terms]
        return " || ".join([*parts, *map(_may_be_of_step, sorted(self.steps))]) or "false"


@dataclass
class Selection:
    """A job must meet each of `conditions`. With files or DAGs, it must also be of one of them."""

    words: Sequence[str] = ()
    named_files: list[Source] = field(default_factory=list)
    dags: list[Dag] = field(default_factory=list)
    conditions: list[AnyOf] = field(default_factory=list)
    jobs: set[JobId] = field(default_factory=set)  # those that were named one by one
    names: list[str] = field(default_factory=list)  # the words that are neither files nor ids
    least_cluster: int = 0

    @property
    def files(self) -> list[Source]:
        """Of two ads of one job the later counts, and a DAG's log knows more than a node's own."""
        logs = [log for dag in self.dags for log in dag.logs]
        others = (file for file in self.named_files if not (isinstance(file, Path) and file.absolute() in logs))
        return [*others, *logs]

    @property
    def first_cluster(self) -> int:
        """If only DAGs are meant. The history also has the jobs of their files' earlier workflows."""
        is_of_dags = self.dags and len(self.files) == sum(len(dag.logs) for dag in self.dags)
        return min(dag.first_cluster for dag in self.dags) if is_of_dags else 0

    def again(self) -> Selection:
        """With its DAGs as they are now."""
        return replace(self, dags=[dag.again() for dag in self.dags])

    @property
    def name(self) -> str:
        return visible(" or ".join(self.words)) or caller()

    @property
    def has_steps(self) -> bool:
        """Whether `constraint` may take jobs that are not meant."""
        return any(each.steps or len(each.terms) > _MOST_TERMS for each in self.conditions)

    def matches(self, ad: Ad) -> bool:
        return (ad["ClusterId"] or 0) >= self.least_cluster and all(each.matches(ad) for each in self.conditions)

    def constraint(self, of_clusters: bool = False) -> str:
        """For the schedd. `of_clusters` takes the whole cluster of a job that is named, or its factory."""
        parts = [f"({each.constraint('ProcId' * of_clusters)})" for each in self.conditions]
        return " && ".join([*parts, f"ClusterId >= {self.least_cluster}"] if self.least_cluster else parts) or "true"

    def without_steps(self) -> Selection:
        return replace(self, conditions=[AnyOf(each.terms[:_MOST_TERMS]) for each in self.conditions])

    def in_the_schedd(self) -> Selection:
        """The same jobs, as a schedd knows them. An id in a log could be any access point's, so they go by the log."""
        logs = [file for file in self.named_files if isinstance(file, Path)]
        logs += [each.beside(NODES_LOG) for dag in self.dags for each in dag.with_inner()]
        terms = [term for log in dict.fromkeys(logs) for term in _terms_of_log(log)]
        conditions = [*self.conditions, AnyOf(terms)] if self.named_files or self.dags else self.conditions
        return replace(self, named_files=[], dags=[], conditions=conditions, least_cluster=self.first_cluster)


def select(
    words: Sequence[str],
    *,
    owners: Collection[str] = (),
    clusters: Collection[int] = (),
    batches: Collection[str] = (),
    bps_runs: Collection[str] = (),
) -> Selection:
    """A word is a file, a job, a cluster or a DAG, or else a user, a batch, a step, a DAG node or a bps run."""
    selection, named = Selection(words), AnyOf()
    has_files = any(map(_is_a_file, words))
    for word in words:
        found = _ID.fullmatch(word)
        is_a_missing_file = not found and (bool(re.search(r"[/.]", word)) if has_files else not has_htcondor())
        if _is_a_file(word) or is_a_missing_file:
            _add_file(selection, word)
        elif found and found[2]:
            selection.jobs.add((int(found[1]), int(found[2])))
            named.terms += _terms_of_job(int(found[1]), int(found[2]))
        elif found:
            named.terms += _terms_of_cluster(int(word))
        else:
            selection.names.append(word)
            named.terms += [{attribute: word} for attribute in _NAMED_BY]
            named.steps |= set() if _is_account(word) else {word}
    conditions = (
        named,
        AnyOf([{"Owner": owner} for owner in owners]),
        AnyOf([term for cluster in clusters for term in _terms_of_cluster(cluster)]),
        AnyOf([{"JobBatchName": batch} for batch in batches], set(batches)),
        AnyOf([{"bps_run": run} for run in bps_runs]),
    )
    selection.conditions = [each for each in conditions if each.terms]
    return selection


def _add_file(selection: Selection, word: str) -> None:
    path = Path(word)
    dags = dags_named(path) if word != "-" and path.exists() else []
    for dag in dags:
        if not dag.has_run and not dag.account and not dag.file.mistakes:
            raise UserError(
                f"{word} has not run here: there is no {dag.beside(NODES_LOG)}. Name its log or its cluster."
            )
    selection.dags += dags
    if not dags or (path.is_dir() and holds_jobs(path)):
        selection.named_files += files_named(word)


def caller() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError as error:
        raise UserError("your user id has no name here. Name a user, a batch or a job.") from error


def parse_time(text: str) -> float:
    if found := re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhdw])", text.strip().lower()):
        return time.time() - float(found[1]) * _UNITS[found[2]]
    if re.fullmatch(r"\d{9,11}", text):
        return float(text)
    try:
        return datetime.fromisoformat(text.strip().replace("Z", "+00:00")).timestamp()
    except ValueError:
        raise UserError(f"{text!r} is not a time. Write 7d, 12h, 2026-01-31 or 2026-01-31T08:00.") from None


def constraint_for(jobs: Iterable[JobId]) -> str:
    """These jobs, and no others, in a form that a person can read."""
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


def _is_a_file(word: str) -> bool:
    """A batch often shares its name with a folder. So without a slash, a folder counts only if it holds jobs."""
    if word == "-" or not os.path.isdir(word):
        return word == "-" or os.path.exists(word)
    return "/" in word or word in (".", "..") or holds_jobs(Path(word)) or bool(dags_named(Path(word)))


def _is_account(name: str) -> bool:
    try:
        return bool(pwd.getpwnam(name))
    except (KeyError, ValueError):
        return False


def _terms_of_cluster(cluster: int) -> list[Term]:
    # The nodes of a sub-DAG have the outermost DAG's JobBatchId.
    return [{"ClusterId": cluster}, {"DAGManJobId": cluster}, {"JobBatchId": f"{cluster}.0"}]


def _terms_of_job(cluster: int, process: int) -> list[Term]:
    """DAGMan's own job stands for its nodes too."""
    return [{"ClusterId": cluster, "ProcId": process}, *(_terms_of_cluster(cluster)[1:] if process == 0 else [])]


def _terms_of_log(log: Path) -> list[Term]:
    terms: list[Term] = []
    for path in dict.fromkeys((Path(os.path.abspath(log)), log.resolve())):
        for spelling in (str(path), f"{path.parent}/./{path.name}"):
            if spelling.endswith(NODES_LOG):
                terms += [{"DAGManNodesLog": spelling}, {"UserLog": f"{spelling.removesuffix(NODES_LOG)}.dagman.log"}]
            else:
                terms.append({"UserLog": spelling})
    return terms


def _may_be_of_step(step: str) -> str:
    """A step's name begins with a word from one of the attributes that the workflows' rules read."""
    word = re.split(r"\W", step.lstrip("/"), flags=re.ASCII)[0]
    names = (name for name in workflows.ATTRIBUTES.texts if name != "Owner")
    return " || ".join(f'regexp("{word}", {name}) =?= true' for name in names)


def _literal(value: object) -> str:
    try:
        return format_value(value).decode(errors="surrogateescape")
    except ClassAdError as error:
        raise UserError(f"no job can have that name: {error}") from error
