"""Which edits to make. It reads nothing and changes nothing, so the live service and the replay both ask it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from ..classads.evaluating import is_expression
from ..classads.expressions import MAX_NESTING
from ..htcondor import codes
from ..htcondor.matching import value_of
from ..jobs.outcome import State
from ..resources.memory import MEMORY
from ..sizing.pasts import Pasts
from ..sizing.run import JobId
from ..workflows.manager import Kind
from . import edits, rescuing, resizing
from .decision import Decision, Situation, left
from .edits import Edit, Values
from .job import Job
from .pool import Pool
from .settings import FITS, KEPT_CLAIM, WAITS_UNTIL, Rules

# An edit is made only if these are as the plan saw them, and so is each attribute that it overwrites.
_SEEN = ("JobStatus", "NumJobStarts", "RequestMemory", "RequestDisk", "AutoSize")
# A person's condor_hold replaces a hold, and may come in the same second.
SEEN_OF_A_HOLD = ("JobStatus", "EnteredCurrentStatus", "HoldReasonCode", "HoldReasonSubCode", "NumHolds")
_OVERWRITTEN = ("Requirements", "OnExitHold", "PeriodicHold", "PeriodicRelease")


@dataclass
class Plan:
    edits: list[Edit] = field(default_factory=list)  # rescues first
    decisions: dict[Job, Decision] = field(default_factory=dict)  # for each job that it leaves, these say why
    ids: dict[Job, list[JobId]] = field(default_factory=lambda: defaultdict(list))


def plan(
    queue: Mapping[JobId, Job], pasts: Pasts, pool: Pool, rules: Rules, now: int, settled: Mapping[Job, Decision] = {}
) -> Plan:
    """`queue` has the idle and held jobs, or all of some owners'. `settled` has earlier decisions that still stand."""
    result, situation = Plan(), Situation(pasts, pool, rules, now)
    for job_id, job in queue.items():
        result.ids[job].append(job_id)
    result.decisions = {job: settled.get(job) or decide(job, situation) for job in result.ids}
    for job, more in _to_free_large_slots(result, situation).items():
        result.decisions[job] = _with(result.decisions[job], more)
    for job, decision in result.decisions.items():
        if job.number(WAITS_UNTIL):  # even if that is past, as the negotiator tries jobs that differ one by one
            result.decisions[job] = _with(decision, edits.ending_its_wait())
    result.edits = _merged(result)
    return result


def decide(job: Job, situation: Situation) -> Decision:
    try:
        if reason := _out_of_bounds(job):
            return left(reason)
        return rescuing.decide(job, situation) if job.outcome.state is State.HELD else resizing.decide(job, situation)
    except (ValueError, ArithmeticError, RecursionError) as error:  # one job's odd ad must not cost the rest
        return left(f"its ad cannot be judged ({type(error).__name__}: {error})")


def _out_of_bounds(job: Job) -> str | None:
    if job.text("AutoSize") is not None and str(value_of("AutoSize", job.ad)).lower() not in ("true", "1", "yes"):
        return "it has opted out"
    if job.number("JobUniverse") not in (0, codes.VANILLA, codes.JAVA):
        return "only the vanilla and Java universes are sized"
    if job.text("RoutedToJobId") or job.text("Managed") == '"External"':
        return "the job router has taken it over"
    for name, text in job.ad.items():
        if len(text) > MAX_NESTING and not is_expression(text):
            return f"its {name} is too long or too deep to evaluate"
    return None


def _with(decision: Decision, more: Values) -> Decision:
    return decision._replace(values={**more, **decision.values})


def _to_free_large_slots(result: Plan, situation: Situation) -> dict[Job, Values]:
    """A lower request gains nothing while the owner's other jobs keep the old, large slots claimed."""
    idle = [job for job in result.ids if job.outcome.state is State.WAITING and not _out_of_bounds(job)]
    largest_freed: Counter[str | None] = Counter()
    asked_by_kind: Counter[Kind] = Counter()
    for job in idle:
        request = int(result.decisions[job].values.get("RequestMemory", job.request(MEMORY)))
        asked_by_kind[job.kind] += request * len(result.ids[job])
        if request < job.original(MEMORY):
            largest_freed[job.kind.owner] = max(largest_freed[job.kind.owner], job.original(MEMORY))
    more = {}
    for job in idle:
        if 0 < 2 * job.request(MEMORY) <= largest_freed[job.kind.owner] and not job.text(FITS):
            more[job] = edits.refusing_large_slots(job, situation.now)
        elif asked_by_kind[job.kind] > situation.pool.total_mb > 0 and _would_keep_a_large_claim(job, situation):
            more[job] = edits.freeing_its_claim(job)
    return more


def _would_keep_a_large_claim(job: Job, situation: Situation) -> bool:
    """DAGMan has the schedd keep a node's slot for 20 s, and that is settled when the node starts.

    While siblings wait, one of them takes the slot at once. If they have been lowered meanwhile, it would stand empty.
    """
    if not job.number("KeepClaimIdle") or job.text(KEPT_CLAIM) or job.manager.mixes_steps:
        return False
    return situation.pasts.of(job.kind, MEMORY).band_for(job.memory.submitted) is None


def _merged(result: Plan) -> list[Edit]:
    """The schedd tries an edit's condition on every job in its queue, so jobs with equal changes share one."""
    merged: dict[object, Edit] = {}
    for job, decision in result.decisions.items():
        if not decision.values and not decision.release:
            continue
        names = [*_SEEN, *(name for name in _OVERWRITTEN if name in decision.values)]
        if job.outcome.state is State.HELD:
            names += SEEN_OF_A_HOLD
        seen = {name: job.ad.get(name.lower()) for name in names}
        key = (*seen.items(), *decision.values.items(), decision.release)
        edit = merged.setdefault(key, Edit(seen, decision.values, decision.release))
        edit.ids += result.ids[job]
        if not decision.is_left:
            edit.notes.append(note_on(job, result.ids[job], decision))
    return sorted(merged.values(), key=lambda edit: not edit.release)


def note_on(job: Job, ids: list[JobId], decision: Decision) -> str:
    named = ", ".join(f"{cluster}.{process}" for cluster, process in ids[:3]) + (", ..." if len(ids) > 3 else "")
    subject = f"{job.kind.owner}, {job.kind.step}: {len(ids)}"
    if decision.is_left:
        return f"{subject} {job.outcome.state.value} left alone: {decision.said} [{named}]"
    if job.outcome.state is State.HELD:
        return f"{subject} {decision.said} [{named}]"
    return f"{subject} idle {decision.said} [{named}]"
