"""The progress of each step."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from ..diagnosis.job import Job, job_of
from ..diagnosis.pending import Factory
from ..diagnosis.pending.dag import Unsubmitted, unsubmitted_of
from ..diagnosis.running.figures import Figures
from ..diagnosis.running.slow import Usual, UsualTimes
from ..jobs.outcome import State
from ..resources.usage import Quality
from ..workflows import ATTRIBUTES, kind_of
from ..workflows.manager import Kind

_NO_AD = dict.fromkeys(ATTRIBUTES.names)
_UNKNOWN_STEPS = "(nodes not yet submitted)"


@dataclass
class Step:
    workflow: str
    kind: Kind
    states: Counter[State] = field(default_factory=Counter)
    pending: int = 0  # not yet materialized or submitted
    running: list[Figures] = field(default_factory=list)
    usual: Usual | None = None
    request_mb: float | None = None  # the largest
    peak_mb: float | None = None
    is_peak_exact: bool = True

    @property
    def total(self) -> int:
        return sum(self.states.values()) + self.pending

    @property
    def to_start(self) -> int:
        return self.states[State.WAITING] + self.pending

    def seconds_left(self, now: float) -> float | None:
        """If it goes on with as many jobs at once as now. Held jobs are left out. None if that cannot be told."""
        if not self.usual or not self.running:
            return None
        elapsed = [now - (figures.job.run.phases.start or now) for figures in self.running]
        # The first jobs to finish are the short ones, so they say little while many others have run for longer.
        overdue = sum(seconds > 1.2 * self.usual.longest + 10 for seconds in elapsed)
        if overdue and (not self.to_start or overdue > 0.1 * (self.usual.jobs + len(elapsed))):
            return None
        left = [max(self.usual.mean - seconds, (self.usual.longest - seconds) / 2, 0) for seconds in elapsed]
        if not self.to_start:
            return max(left)
        return max((sum(left) + self.to_start * self.usual.mean) / len(left), min(left) + self.usual.mean)

    def add(self, job: Job) -> None:
        self.states[job.state] += 1
        memory = job.run.memory
        self.request_mb = max(self.request_mb or 0, memory.requested or 0) or None
        if job.state is not State.RUNNING and job.run.phases.start:
            self.note_peak(memory.used, memory.quality is Quality.EXACT)

    def note_peak(self, mb: float | None, is_exact: bool) -> None:
        self.peak_mb = max(self.peak_mb or 0, mb or 0) or None
        self.is_peak_exact = self.is_peak_exact and is_exact


def steps_of(jobs: list[Job], factories: list[Factory], running: list[Figures], usual_times: UsualTimes) -> list[Step]:
    """In the order in which they began."""
    steps: dict[tuple[str, Kind], Step] = {}

    def step(workflow: str, kind: Kind) -> Step:
        return steps.get((workflow, kind)) or steps.setdefault((workflow, kind), Step(workflow, kind))

    for job in _last_tries(jobs):
        step(job.workflow, job.run.kind).add(job)
    for figures in running:
        of_job = step(figures.job.workflow, figures.job.run.kind)
        of_job.running.append(figures)
        of_job.note_peak(figures.peak_mb.value if figures.peak_mb else None, is_exact=False)
    for ad, processes in factories:
        cluster = job_of(ad, is_in_queue=True)
        step(cluster.workflow, cluster.run.kind).pending += len(processes)
    for dag in unsubmitted_of(jobs):
        for kind, count in _kinds_to_come(dag, jobs).items():
            step(dag.dagman.workflow, kind).pending += count
    for key, usual in usual_times.items():
        if key in steps:
            steps[key].usual = usual
    order = {workflow: place for place, workflow in enumerate(dict.fromkeys(workflow for workflow, _ in steps))}
    return sorted(steps.values(), key=lambda each: order[each.workflow])


def _last_tries(jobs: list[Job]) -> Iterator[Job]:
    """A DAG's retry is a new cluster, and takes the place of the one that failed."""
    jobs = sorted((job for job in jobs if not job.is_dagman and not job.is_past), key=lambda job: job.id)
    latest = {job.node: job.id[0] for job in jobs}
    return (job for job in jobs if not job.node or latest[job.node] == job.id[0])


def _kinds_to_come(dag: Unsubmitted, jobs: list[Job]) -> Counter[Kind]:
    """A node with no job has only its name and its submit file. It joins the jobs that are alike in those."""
    owner, file = dag.dagman.run.kind.owner, dag.file
    if not file:
        return Counter({dag.dagman.run.kind._replace(step=_UNKNOWN_STEPS): dag.count_of_nodes})

    def by_file(node: str) -> Kind:
        return kind_of({**_NO_AD, "Owner": owner, "DAGNodeName": node, "JobSubmitFile": file.nodes[node].file})

    own = (job for job in jobs if job.node and job.node[0] == dag.dagman.id[0] and not job.is_dagman)
    real = {by_file(job.ad["DAGNodeName"]): job.run.kind for job in own}
    return Counter(real.get(kind, kind) for kind in map(by_file, dag.nodes))
