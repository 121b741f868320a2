"""A DAG's nodes that have no job yet.

DAGMan updates its counts only every two minutes, so the DAG file and the jobs that exist are used where they agree
with it.
"""

from __future__ import annotations

import time
from collections.abc import Collection, Iterator
from typing import NamedTuple

from ...dags.file import DagFile
from ...jobs.outcome import State
from ...text import duration, some_of
from ..finding import NOBODY, PENDING, Finding
from ..job import Job
from ..workflow.dagman import dag_of

_NOT_SUBMITTED = ("DAG_NodesReady", "DAG_NodesUnready", "DAG_NodesPrerun", "DAG_NodesFutile")
_MOST_PARENTS = 4
_WORDS = {State.FAILED: "has failed", State.REMOVED: "was removed"}


class Unsubmitted(NamedTuple):
    dagman: Job
    count_of_nodes: int
    states: dict[str, State]  # of the nodes that have a job
    file: DagFile | None = None  # if it can be read, and agrees with DAGMan
    nodes: Collection[str] = ()  # with the file


def unsubmitted_of(jobs: list[Job], idle_nodes: Collection[tuple[int, str]] = ()) -> Iterator[Unsubmitted]:
    """For each DAG that still runs."""
    states: dict[int, dict[str, State]] = {}
    for job in sorted(jobs, key=lambda job: (job.id[0], job.state is not State.SUCCEEDED)):
        if job.node:
            states.setdefault(job.node[0], {})[job.node[1]] = job.state
    for cluster, node in idle_nodes:
        states.setdefault(cluster, {})[node] = State.WAITING
    for job in jobs:
        if job.is_dagman and job.is_in_queue and job.run.outcome.is_in_queue:
            found = _of_dag(job, states.get(job.id[0], {}))
            if found.count_of_nodes:
                yield found


def explain(found: Unsubmitted) -> Iterator[Finding]:
    name, ad = found.dagman.workflow, found.dagman.ad
    waiting, evidence = _by_file(found) if found.file else _by_dagman(found)
    if futile := int(ad["DAG_NodesFutile"] or 0):
        evidence.append(f"DAGMan says that {futile:,} will never run, as a node before them has failed.")
    if waiting:
        clause = f", waiting for a parent in {name}"
        yield Finding(PENDING, "parent", clause, evidence, whose=NOBODY, pending=waiting, noun="DAG node")
    if ready := found.count_of_nodes - waiting:
        evidence = ["A script may be running, or MaxJobs, MaxIdle or a category's limit may hold them back."]
        clause = f", waiting for DAGMan in {name}"
        yield Finding(PENDING, "dagman", clause, evidence, whose=NOBODY, pending=ready, noun="DAG node")


def _of_dag(dagman: Job, states: dict[str, State]) -> Unsubmitted:
    ad = dagman.ad
    total = ad["DAG_NodesTotal"]
    at_most = int(max(min(sum(ad[name] or 0 for name in _NOT_SUBMITTED), total - len(states)), 0)) if total else None
    dag = dag_of(dagman)
    file = dag.file if dag else None
    if dag and file and states.keys() <= file.nodes.keys() and total in (None, 0, len(file.nodes)):
        nodes = [node for node in file.nodes if node not in states and node not in dag.without_job]
        # There are more if the history has lost the jobs of some that are done.
        if at_most is None or len(nodes) <= at_most:
            return Unsubmitted(dagman, len(nodes), states, file, nodes)
    return Unsubmitted(dagman, at_most or 0, states)


def _by_file(found: Unsubmitted) -> tuple[int, list[str]]:
    assert found.file
    pending = set(found.nodes)
    unfinished = {node: state for node, state in found.states.items() if state is not State.SUCCEEDED}
    evidence: list[str] = []
    for node, state in unfinished.items():
        if len(evidence) < _MOST_PARENTS and (blocked := sorted(found.file.descendants([node], 1) & pending)):
            verb = "waits" if len(blocked) == 1 else "wait"
            evidence.append(f"{some_of(blocked)} {verb} for {node}, which {_WORDS.get(state, f'is {state.value}')}.")
    return len(found.file.descendants([*unfinished, *pending], 1) & pending), evidence


def _by_dagman(found: Unsubmitted) -> tuple[int, list[str]]:
    ad = found.dagman.ad
    waiting = int((ad["DAG_NodesUnready"] or 0) + (ad["DAG_NodesFutile"] or 0))
    age = f", of {duration(time.time() - ad['DAG_AdUpdateTime'])} ago" if ad["DAG_AdUpdateTime"] else ""
    return min(waiting, found.count_of_nodes), [f"This is by DAGMan's own count{age}."]
