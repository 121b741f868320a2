"""Which edits to make. It reads nothing and changes nothing, so the live service and the replay both ask it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import TypeVar

from ..classads.evaluating import is_expression
from ..classads.expressions import MAX_NESTING, references
from ..htcondor import codes
from ..jobs.outcome import State
from ..pool.policies import JOB_POLICIES
from ..resources.memory import MEMORY
from ..sizing.run import JobId
from ..workflows.manager import Kind
from . import bet, bet_objections, edits, rescuing, resizing
from .decision import Decision, Situation, left
from .edits import Edit, Values
from .job import MOST_NAMES, Job
from .settings import FITS, KEPT_CLAIM, WAITS_UNTIL

# An edit is made only if these are as the plan saw them, and so is each of the job's own that it overwrites.
_SEEN = ("JobStatus", "JobCurrentStartDate", "RequestMemory", "AutoSize")
# A person's condor_hold replaces a hold, and may come in the same second.
SEEN_OF_A_HOLD = ("JobStatus", "EnteredCurrentStatus", "HoldReasonCode", "HoldReasonSubCode", "NumHolds")
OVERWRITTEN = ("RequestDisk", "Requirements", *JOB_POLICIES)
Item = TypeVar("Item")


@dataclass
class Plan:
    edits: list[Edit] = field(default_factory=list)  # rescues first, and the owners in turn
    decisions: dict[Job, Decision] = field(default_factory=dict)  # for each job that it leaves, these say why
    ids: dict[Job, list[JobId]] = field(default_factory=lambda: defaultdict(list))


def plan(queue: Mapping[JobId, Job], situation: Situation, decided: Mapping[Job, Decision] | None = None) -> Plan:
    """`queue` has the idle and held jobs, or all of some owners'. With `decided`, any job that it lacks must wait."""
    result = Plan()
    for job_id, job in queue.items():
        if decided is None or job in decided:
            result.ids[job].append(job_id)
    result.decisions = {job: decide(job, situation) if decided is None else decided[job] for job in result.ids}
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
    except Exception as error:  # one job's odd ad must not cost the rest
        return left(f"its ad cannot be judged ({type(error).__name__}: {error})")


def in_turn(shares: Iterable[Iterable[Item]]) -> list[Item]:
    """The first of each share, then the second of each, and so on."""
    return [item for items in zip_longest(*shares) for item in items if item is not None]


def _out_of_bounds(job: Job) -> str | None:
    if job.says("AutoSize") is False:
        return "it has opted out"
    if job.number("JobUniverse") not in (0, codes.VANILLA, codes.JAVA):
        return "only the vanilla and Java universes are sized"
    if job.text("RoutedToJobId") or job.text("Managed") == '"External"':
        return "the job router has taken it over"
    if len(job.ad) > MOST_NAMES:
        return f"its expressions use over {MOST_NAMES:,} attributes"
    for name, text in job.ad.items():
        if len(text) > MAX_NESTING and (len(references(text)) > MOST_NAMES or not is_expression(text)):
            return f"its {name} is too long or too deep to evaluate"
    return None


def _with(decision: Decision, more: Values) -> Decision:
    return decision._replace(values={**more, **decision.values})


def _to_free_large_slots(result: Plan, situation: Situation) -> dict[Job, Values]:
    """A lower request gains nothing while the lowered jobs, or their owner's other small ones, keep the large slots."""
    requests = {
        job: decision.bet or job.request(MEMORY)
        for job, decision in result.decisions.items()
        if _may_be_steered(job, situation) and (decision.bet or "RequestMemory" not in decision.values)
    }
    largest_freed: Counter[str | None] = Counter()
    asked_by_kind: Counter[Kind] = Counter()
    for job, request in requests.items():
        asked_by_kind[job.kind] += request * len(result.ids[job])
        if request < job.original(MEMORY):
            largest_freed[job.kind.owner] = max(largest_freed[job.kind.owner], job.original(MEMORY))
    # The clause has a time in it, and jobs are matched together only if theirs are the same.
    clauses = {(job.kind.owner, job.request(MEMORY)): job.text(FITS) for job in requests if _is_steered(job)}
    more = {}
    for job, request in requests.items():
        is_small = 0 < 2 * request <= largest_freed[job.kind.owner] and not _is_steered(job)
        if is_small or request < job.request(MEMORY):
            clause = clauses.get((job.kind.owner, request)) or bet.clause_against_large_slots(situation.now)
            more[job] = bet.refusing_large_slots(job, clause)
        elif asked_by_kind[job.kind] > situation.pool.total_mb > 0 and _would_keep_a_large_claim(job, situation):
            more[job] = bet.freeing_its_claim(job)
    return more


def _may_be_steered(job: Job, situation: Situation) -> bool:
    """Nothing is added to the ad of a job that may not be lowered."""
    if job.outcome.state is not State.WAITING or job.has_run or not situation.may_lower(job):
        return False
    policies = situation.pool.policies
    return policies is not None and "requirements" not in policies.protected and not _out_of_bounds(job)


def _is_steered(job: Job) -> bool:
    return job.text(FITS) not in (None, "true")


def _would_keep_a_large_claim(job: Job, situation: Situation) -> bool:
    """DAGMan has the schedd keep a node's slot for 20 s, and that is settled when the node starts.

    While siblings wait, one of them takes the slot at once. If they have been lowered meanwhile, it would stand empty.
    """
    assert situation.pool.policies
    if not job.number("KeepClaimIdle") or job.text(KEPT_CLAIM) or "keepclaimidle" in situation.pool.policies.protected:
        return False
    if situation.pasts.samples_like(job.kind, MEMORY, job.memory.submitted):
        return False
    return not bet_objections.to_any_bet(job, situation.pool, situation.rules)


def _merged(result: Plan) -> list[Edit]:
    """The schedd tries an edit's condition on every job in its queue, so jobs with equal changes share one."""
    merged: dict[object, Edit] = {}
    by_owner: dict[str | None, list[Edit]] = defaultdict(list)
    for job, decision in result.decisions.items():
        if not decision.values and not decision.release:
            continue
        names = [*_SEEN, *(name for name in OVERWRITTEN if name in decision.values)]
        if job.outcome.state is State.HELD:
            names.remove("JobCurrentStartDate")
            names += SEEN_OF_A_HOLD
        seen = {name: job.ad.get(name.lower()) for name in names}
        key = (*seen.items(), *decision.values.items(), decision.release)
        if key not in merged:
            merged[key] = Edit(seen, decision.values, decision.release)
            by_owner[job.kind.owner].append(merged[key])
        merged[key].ids += result.ids[job]
        if not decision.is_left:
            merged[key].notes.append(note_on(job, result.ids[job], decision))
    return sorted(in_turn(by_owner.values()), key=lambda edit: not edit.release)


def note_on(job: Job, ids: list[JobId], decision: Decision) -> str:
    named = ", ".join(f"{cluster}.{process}" for cluster, process in ids[:3]) + (", ..." if len(ids) > 3 else "")
    subject = f"{job.kind.owner}, {job.kind.step}: {len(ids)}"
    if decision.is_left:
        return f"{subject} {job.outcome.state.value} left alone: {decision.said} [{named}]"
    if job.outcome.state is State.HELD:
        return f"{subject} {decision.said} [{named}]"
    return f"{subject} idle {decision.said} [{named}]"
