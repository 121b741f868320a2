"""Each thing that the job asks for is met somewhere, but never all on one machine."""

from __future__ import annotations

import itertools

from ...pool.match import Condition, Match
from ...text import count_of
from ..finding import IDLE, Finding
from ..requirements import Change
from .request import amount, largest_of

_MOST_TRIES = 20_000


def explain(match: Match) -> Finding:
    culprits = _smallest_conflict(match)
    evidence = [_if_dropped(match, condition) for condition in culprits]
    clause = f"because no machine meets all of these at once: {'; '.join(each.shown for each in culprits)}"
    finding = Finding(IDLE, "conflict", clause, evidence, "Drop or loosen one of them.")
    if spare := [each for each in culprits if not each.resource and match.without(each) & match.willing]:
        finding.fix += f" This does without {spare[-1].shown}."
        finding.change = Change(dropped=spare[-1].text)
    return finding


def _smallest_conflict(match: Match) -> list[Condition]:
    narrowing = [condition for condition in match.conditions if condition.slots != match.slots.all]
    by_size = (itertools.combinations(narrowing, size) for size in range(2, len(narrowing) + 1))
    for conditions in itertools.islice(itertools.chain.from_iterable(by_size), _MOST_TRIES):
        if not match.meeting_all(conditions):
            return list(conditions)
    # There are too many to try every set. This one has at least nothing to spare.
    for condition in list(narrowing):
        rest = [each for each in narrowing if each is not condition]
        narrowing = narrowing if match.meeting_all(rest) else rest
    return narrowing


def _if_dropped(match: Match, condition: Condition) -> str:
    alone = f"{condition.shown} is met by {count_of(len(match.slots.machines(condition.slots)), 'machine')}."
    suited = match.without(condition)
    taking = suited & match.willing
    if not taking:
        why = "those that suit refuse the job" if suited else "other clauses conflict too"
        return f"{alone} Without it there would still be none, as {why}."
    count = f"{len(match.slots.machines(taking)):,} would take the job"
    if condition.resource:
        largest, _ = largest_of(match, condition.resource, taking)
        return f"{alone} Without it {count}, and the largest has {amount(condition.resource, largest)}."
    return f"{alone} Without it {count}."
