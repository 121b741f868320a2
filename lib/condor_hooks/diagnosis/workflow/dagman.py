"""A DAG with its sub-DAGs. DAGMan's account says which nodes have failed, whatever their jobs' exit codes were."""

from __future__ import annotations

import dataclasses
import os
import re
import time
from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path

from ...dags.dag import ACCOUNT, NODES_LOG, Dag
from ...jobs.outcome import State
from ...selection import Selection
from ...sizing.run import JobId
from ...text import count_of, duration, short_path, some_of
from ..finding import FAILED, HELD, IDLE, PENDING, REMOVED, SUCCEEDED, Finding
from ..job import Job
from ..submit_file import submit_file_of
from . import dag_causes, going_on
from .base import MOST_WORKFLOWS, STUCK, Nodes, Workflow

_DAG_ARGUMENT = re.compile(r"(?<!\S)-Dag +((?:'[^']*'|\S)+)", re.IGNORECASE)
_COUNTS = {
    "done": ("Done",),
    "failed": ("Failed",),
    "active": ("Pre", "Queued", "Post"),
    "blocked": ("Futile",),
    "waiting": ("Ready", "Un-Ready"),
}
_MOST_WALKS = 30  # through the graph, one for each finding
_THROTTLED_AFTER = 30  # seconds, for which DAGMan has not submitted a node that is ready
_LONG_SILENCE = 1800  # seconds. While it runs, DAGMan writes at least every ten minutes


def dag_of(dagman: Job) -> Dag | None:
    """From DAGMan's own job, if the files beside its DAG are still of its workflow."""
    paths = _DAG_ARGUMENT.findall(dagman.ad["Arguments"] or "")
    if not paths or not dagman.ad["Iwd"]:
        return None
    dag = Dag(Path(dagman.ad["Iwd"], paths[0].replace("'", "")), dagman.uid)
    return dag if dagman.id[0] in dag.clusters else None


def workflows_of(selection: Selection, jobs: list[Job]) -> list[DagWorkflow]:
    dags = {dag.path: dag for dag in selection.dags}
    known = {cluster for dag in dags.values() for each in dag.with_inner() for cluster in each.clusters}
    for job in sorted((job for job in jobs if job.is_dagman), key=lambda job: job.id, reverse=True):
        is_outermost = job.ad["DAGManJobId"] is None or str(job.id[0]) in selection.words
        if is_outermost and job.id[0] not in known and len(dags) < MOST_WORKFLOWS and (dag := dag_of(job)):
            dags.setdefault(dag.path, dag)
    return [DagWorkflow(dag) for dag in dags.values() if dag.account or dag.clusters or not dag.has_run]


class DagWorkflow(Workflow):
    def __init__(self, dag: Dag) -> None:
        super().__init__(short_path(dag.path))
        self.dag = dag
        have_run = [each for each in dag.with_inner() if each.has_run]
        self._by_cluster = {cluster: each for each in have_run for cluster in each.clusters}
        self._by_log = {os.path.realpath(each.beside(NODES_LOG)): each for each in have_run}
        self._open = list(_open_dags(dag))
        self._nodes_of: dict[int, list[tuple[Dag, str]]] = {}  # of our own findings, by their id
        account = None if dag.is_starting else dag.account
        if account:
            self.total = account.total
            self.counts = {part: sum(account.counts.get(name, 0) for name in names) for part, names in _COUNTS.items()}
        if dag.has_ended or not dag.has_run:
            is_whole = account and account.exit_status == 0 and not self.counts["failed"] and account.status != "RM"
            self.state = SUCCEEDED if is_whole else FAILED
        self.notes = list(self._notes())
        if self.state == FAILED or self.counts.get("failed"):
            self.next_step, self.commands = going_on.after(dag, self.counts.get("done", 0), self.has_ended)

    def _notes(self) -> Iterator[str]:
        dag, account = self.dag, self.dag.account
        if dag.is_starting:
            yield "It has been submitted, and DAGMan has not begun yet."
        if not account or dag.is_starting:
            return
        if account.is_rescue:
            yield "This is a rescue run, which went on from where an earlier one failed."
        if retried := sorted(account.retried - account.failures.keys()):
            yield f"{count_of(len(retried), 'node')} ({some_of(retried)}) needed a retry."
        if account.forgiven:
            yield f"{count_of(len(account.forgiven))} failed, and a POST script let that pass."
        if account.status == "ABORT":
            yield "A node's exit status ended the whole DAG, as its ABORT-DAG-ON line says."
        if self.state == FAILED and account.exit_status == 0:
            yield "DAGMan itself exited with 0, as by a FINAL node that succeeded."
        if not self.has_ended and (silence := _silence_of(dag)) > _LONG_SILENCE:
            yield f"That is by DAGMan's files, in which it has written nothing for {duration(silence)}."

    def adopted(self, jobs: list[Job]) -> list[Job]:
        jobs = [self._adopted(job) for job in jobs]
        # An event log does not say where a job's files are.
        lacking: dict[Dag, list[Job]] = {}
        for job in jobs:
            is_troubled = job.state in (State.FAILED, State.HELD, State.REMOVED) and not job.is_past
            if is_troubled and not job.ad["Iwd"] and (dag := self._dag_of(job)):
                lacking.setdefault(dag, []).append(job)
        for dag, of_dag in lacking.items():
            _add_paths(dag, of_dag)
        return jobs

    def _adopted(self, job: Job) -> Job:
        dag = self._dag_of(job)
        if job.is_dagman and (dag or job.id[0] in self._by_cluster):
            return job._replace(is_past=not job.run.outcome.is_in_queue)
        if not dag:
            return job
        job = job._replace(dag=dag)
        account = dag.account
        if job.state not in (State.FAILED, State.REMOVED) or not account or account.total is None:
            return job
        if job.id[0] in account.forgiven:
            outcome = job.run.outcome._replace(state=State.SUCCEEDED)
            return job._replace(run=dataclasses.replace(job.run, outcome=outcome))
        failure = account.failures.get(job.ad["DAGNodeName"])
        is_the_failure = failure is not None and failure.cluster == job.id[0]
        if job.state is State.REMOVED and job.id[0] in account.past_clusters:  # DAGMan ends a failed job's siblings
            is_the_failure = False
        was_given_up = account.status == "RM" and job.run.outcome.was_removed_while_held
        return job._replace(is_past=dag not in self._open or not (is_the_failure or was_given_up))

    def _dag_of(self, job: Job) -> Dag | None:
        if not job.node:
            return None
        if job.node[0]:
            return self._by_cluster.get(job.node[0])
        return self._by_log.get(os.path.realpath(job.ad["DAGManNodesLog"])) if job.ad["DAGManNodesLog"] else None

    def findings(self, jobs: list[Job]) -> list[Finding]:
        told = {job.id[0] for job in jobs if not job.is_past and job.state is not State.SUCCEEDED}
        found = []
        for dag in self._open:
            for finding, names in dag_causes.findings(dag, told, explained=[each.outer for each in self._open]):
                self._nodes_of[id(finding)] = [(dag, name) for name in names]
                found.append(finding)
        return found

    def annotate(self, findings: list[Finding], nodes: Nodes) -> None:
        walks = 0
        for finding in sorted(findings, key=lambda finding: -finding.count):
            own = self._nodes_of.get(id(finding))
            concerned = own or list(dict.fromkeys(self._nodes_among(finding.jobs, nodes)))
            if (not concerned and own is None) or finding.state == PENDING:
                continue
            finding.nodes += [" > ".join((*dag.trail, name)) for dag, name in concerned]
            finding.evidence += [] if own else dag_causes.of_post_scripts(concerned)
            if concerned and (finding.state in (FAILED, REMOVED, HELD) or (finding.state == IDLE and finding.is_stuck)):
                walks += 1
                finding.blocks = (finding.blocks or 0) + _blocked_by(concerned) if walks <= _MOST_WALKS else None

    def _nodes_among(self, jobs: Collection[JobId], nodes: Nodes) -> Iterator[tuple[Dag, str]]:
        for cluster, name in filter(None, map(nodes.get, jobs)):
            if dag := self._by_cluster.get(cluster):
                yield dag, name

    def note_if_stuck(self, stuck: Collection[JobId], moving: Collection[JobId], nodes: Nodes) -> None:
        if self.has_ended or any(self._nodes_among(moving, nodes)):
            return
        if _is_stuck(self.dag, set(self._nodes_among(stuck, nodes))):
            self.state = STUCK


def _open_dags(dag: Dag) -> Iterator[Dag]:
    """Those whose failures count: a POST script or a retry may have mended a sub-DAG's."""
    yield dag
    failures = dag.account.failures if dag.account and not dag.is_starting else {}
    for name, inner in dag.inner.items():
        if inner.clusters and (name in failures or not (inner.has_ended or dag.has_ended)):
            yield from _open_dags(inner)


def _add_paths(dag: Dag, jobs: list[Job]) -> None:
    details = dag.file.details({job.ad["DAGNodeName"] for job in jobs})
    for job in jobs:
        node = dag.file.nodes.get(job.ad["DAGNodeName"])
        if not node or not (file := submit_file_of(node, dag.file, dag.uid)):
            continue
        macros = {"JOB": node.name, "NODE_NAME": node.name}
        macros.update(dict.fromkeys(("Cluster", "ClusterId"), str(job.id[0])))
        macros.update(dict.fromkeys(("Process", "ProcId"), str(job.id[1])))
        macros.update(details.variables_of(node.name))
        value_of = partial(file.expanded, macros=macros, appended=details.appended_of(node.name))
        job.ad["Iwd"] = os.path.join(node.folder, value_of("initialdir") or "")
        job.ad["Err"] = value_of("error") if file.find("error") else os.devnull
        job.ad["Cmd"] = os.path.join(node.folder, value_of("executable") or "")


def _blocked_by(nodes: list[tuple[Dag, str]]) -> int:
    """What waits for them in their own DAGs, and for those DAGs in the outer ones."""
    names: dict[Dag, set[str]] = {}
    for place in nodes:
        outward: tuple[Dag, str] | None = place
        while outward:
            names.setdefault(outward[0], set()).add(outward[1])
            outward = outward[0].outer
    return sum(len(dag.file.descendants(of_dag)) for dag, of_dag in names.items())


def _is_stuck(dag: Dag, stuck: set[tuple[Dag, str]]) -> bool:
    if dag.is_held:
        return True
    if not dag.account or dag.is_starting:
        return False
    counts = dag.account.counts
    inner = [each for each in dag.inner.values() if each.clusters and not each.has_ended]
    nodes = sum(each is dag for each, _ in stuck) + sum(_is_stuck(each, stuck) for each in inner)
    will_submit = counts.get("Ready") and _silence_of(dag) < _THROTTLED_AFTER
    return 0 < counts.get("Queued", 0) <= nodes and not (counts.get("Pre") or counts.get("Post") or will_submit)


def _silence_of(dag: Dag) -> float:
    try:
        return time.time() - dag.beside(ACCOUNT).stat().st_mtime
    except OSError:
        return 0
