"""A DAG's nodes that have no job yet.

DAGMan updates its counts only every two minutes, so the DAG file and the jobs that exist are used where they agree
with it.
"""

from __future__ import annotations

import re
import time
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import NamedTuple

from ...jobs.outcome import State
from ...text import count_of, duration, some_of
from ..finding import PENDING, Finding
from ..job import Job
from .dag_file import DagFile, read_dag

_DAG_ARGUMENT = re.compile(r"(?<!\S)-Dag +((?:'[^']*'|\S)+)")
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
        yield Finding(PENDING, "parent", clause, evidence, pending=waiting, noun="DAG node")
    if ready := found.count_of_nodes - waiting:
        evidence = ["A script may be running, or MaxJobs, MaxIdle or a category's limit may hold them back."]
        clause = f", waiting for DAGMan in {name}"
        yield Finding(PENDING, "dagman", clause, evidence, pending=ready, noun="DAG node")


def _of_dag(dagman: Job, states: dict[str, State]) -> Unsubmitted:
    ad = dagman.ad
    total = ad["DAG_NodesTotal"]
    at_most = int(max(min(sum(ad[name] or 0 for name in _NOT_SUBMITTED), total - len(states)), 0)) if total else None
    paths = _DAG_ARGUMENT.findall(ad["Arguments"] or "")
    file = _read_once(paths[0].replace("'", ""), ad["Iwd"] or "", dagman.run.kind.owner) if len(paths) == 1 else None
    if file and states.keys() <= file.submit_files.keys() and total in (None, 0, len(file.submit_files)):
        nodes = [node for node in file.submit_files if node not in states and node not in file.without_job]
        # There are more if the history has lost the jobs of some that are done.
        if at_most is None or len(nodes) <= at_most:
            return Unsubmitted(dagman, len(nodes), states, file, nodes)
    return Unsubmitted(dagman, at_most or 0, states)


_read_once = lru_cache(maxsize=64)(read_dag)


def _by_file(found: Unsubmitted) -> tuple[int, list[str]]:
    assert found.file
    pending = set(found.nodes)
    waiting: set[str] = set()
    evidence = []
    for parents, children in found.file.edges:
        unfinished = [
            node
            for node in parents
            if node in pending or found.states.get(node, State.SUCCEEDED) is not State.SUCCEEDED
        ]
        blocked = [node for node in children if node in pending] if unfinished else []
        waiting.update(blocked)
        with_job = [node for node in unfinished if node in found.states]
        if blocked and with_job:
            state = found.states[with_job[0]]
            others = f", and for {count_of(len(unfinished) - 1, 'other')}" if len(unfinished) > 1 else ""
            verb = "waits" if len(blocked) == 1 else "wait"
            evidence.append(
                f"{some_of(blocked)} {verb} for {with_job[0]}, which {_WORDS.get(state, f'is {state.value}')}{others}."
            )
    return len(waiting), evidence[:_MOST_PARENTS]


def _by_dagman(found: Unsubmitted) -> tuple[int, list[str]]:
    ad = found.dagman.ad
    waiting = int((ad["DAG_NodesUnready"] or 0) + (ad["DAG_NodesFutile"] or 0))
    age = f", of {duration(time.time() - ad['DAG_AdUpdateTime'])} ago" if ad["DAG_AdUpdateTime"] else ""
    return min(waiting, found.count_of_nodes), [f"This is by DAGMan's own count{age}."]
