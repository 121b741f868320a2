"""A request that fits no machine, even an empty one."""

from __future__ import annotations

from dataclasses import dataclass

from ... import workflows
from ...pool.match import Condition, Match, largest_request
from ...pool.schedd import Schedd
from ...pool.slots import SlotSet
from ...resources.disk import DISK
from ...resources.memory import MEMORY
from ...selection import constraint_for
from ...sizing.recommend import Confidence
from ...workflows.manager import Kind
from ..finding import IDLE, Edit, Finding
from ..siblings import Siblings, lines_for, runs_of
from .values import on_machines

_SIZED = {resource.name: resource for resource in (MEMORY, DISK)}
_SPELLED = {"gpus": "GPUs"}
_MOST_ASKED = 100  # clusters whose kind is looked up


@dataclass
class TooLarge(Finding):
    resource: str = ""
    largest: float = 0


def explain(match: Match, condition: Condition) -> Finding | None:
    resource = condition.resource
    if resource is None:
        return None
    asked = match.number(f"Request{resource}")
    if asked is None:
        return Finding(IDLE, "request", f"because no machine meets {condition.shown}", fix="Give it a plain number.")
    suited = match.without(condition)
    among = (suited & match.willing) or suited or match.slots.all
    largest, machines = largest_of(match, resource, among)
    if resource in _SIZED:  # a slot with a consumption policy may round a request up to more than it has
        largest = min(largest, largest_request(match.job, resource, match.pool) or largest)
    evidence = [f"The request is {amount(resource, asked)}."]
    if not largest:
        evidence += _elsewhere(match, resource, 0)
        clause = f"because no machine{'' if among == match.slots.all else ' that suits'} has any {resource}"
        return Finding(
            IDLE, "request", clause, evidence, f"Take request_{resource} out, or submit to a pool that has some."
        )
    evidence.append(f"The largest that would fit is {amount(resource, largest)}, on {on_machines(machines)}.")
    evidence += _elsewhere(match, resource, largest)
    fix = "If the job can do with that, ask for no more."
    line = f"request_disk = {largest // 1024:.0f} MB" if resource == "disk" else f"request_{resource} = {largest:.15g}"
    clause = f"because request_{resource} is more than any machine has"
    edit = Edit(f"Request{_SPELLED.get(resource, resource.title())}", f"{largest:.15g}")
    return TooLarge(IDLE, "request", clause, evidence, fix, [line], edits=[edit], resource=resource, largest=largest)


def largest_of(match: Match, resource: str, among: SlotSet) -> tuple[float, list[str]]:
    """The most that any of these slots could give, and the machines that could."""
    sizes = match.slots.numbers(resource)
    members = match.slots.members(among)
    largest = max((sizes[slot] for slot in members), default=0)
    return largest, match.slots.machines_of(slot for slot in members if sizes[slot] == largest)


def amount(resource: str, number: float) -> str:
    return _SIZED[resource].in_words(number) if resource in _SIZED else f"{number:,.15g}"


def add_siblings(findings: list[Finding], schedd: Schedd) -> None:
    """Say what finished jobs of the same kind needed, and if that fits, offer it."""
    for resource in (MEMORY, DISK):
        too_large = [each for each in findings if isinstance(each, TooLarge) and each.resource == resource.name]
        kinds = [_kinds_of(finding, schedd) for finding in too_large]
        runs = runs_of({kind for found in kinds for kind in found}, (), schedd)
        for finding, found in zip(too_large, kinds):
            for kind in found:
                siblings = Siblings(runs[kind], resource)
                finding.evidence += [line if len(found) == 1 else f"{kind.step}: {line}" for line in siblings.evidence]
                advice = siblings.for_the_largest
                request = advice.amount if advice and advice.confidence is not Confidence.LOW else None
                is_whole = len(found) == 1 and len({cluster for cluster, _ in finding.jobs}) <= _MOST_ASKED
                if is_whole and request and request <= finding.largest:
                    finding.fix = f"If these jobs are like their siblings, {resource.in_words(request)} will do."
                    finding.lines = lines_for(kind, resource, request)
                    finding.edits, finding.is_automatic = [Edit(resource.attribute, str(request))], True


def _elsewhere(match: Match, resource: str, largest: float) -> list[str]:
    in_pool = max(match.slots.numbers(resource))
    if in_pool <= largest:
        return []
    return [f"Machines that do not suit the job, or refuse it, have up to {amount(resource, in_pool)}."]


def _kinds_of(finding: Finding, schedd: Schedd) -> list[Kind]:
    one_of_each_cluster = list(dict(finding.jobs).items())[:_MOST_ASKED]
    ads = schedd.queue(workflows.ATTRIBUTES, constraint_for(one_of_each_cluster))
    return list(dict.fromkeys(map(workflows.kind_of, ads)))
