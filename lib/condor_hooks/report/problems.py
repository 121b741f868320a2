"""What went wrong in the whole report, by cause. A job that failed or is held is in exactly one problem."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from ..diagnosis.advice import stops, troubles
from ..diagnosis.groups.details import held_places, ids_of, rescued_places, stopped_places
from ..diagnosis.groups.figures import Trouble, told_as_one
from ..diagnosis.groups.group import Group
from ..diagnosis.groups.jobs import Rows
from ..jobs.outcome import State
from ..resources.disk import DISK
from ..resources.memory import MEMORY
from ..resources.usage import Sized
from ..sizing.recommend import Basis
from ..text import count_of

# The order in which problems are told: jobs that wait for the user, then those that are lost, then what is over.
HELD, LOST, OVER = range(3)


@dataclass(eq=False)
class Problem:
    urgency: int
    sentence: str
    parts: list[tuple[Group, Rows]]  # its jobs, as places in their groups
    fix: str = ""
    commands: list[str] = field(default_factory=list)

    @property
    def jobs(self) -> int:
        return sum(len(places) for _, places in self.parts)

    @property
    def groups(self) -> list[Group]:
        return [group for group, _ in self.parts]

    def ids(self, most: int) -> list[str]:
        ids: list[str] = []
        for group, places in self.parts[:most]:
            ids += ids_of(group, places, most - len(ids))
        return ids


def problems_of(groups: Sequence[Group]) -> list[Problem]:
    problems = []
    alike: dict[tuple[State, str], list[tuple[Trouble, Group, Rows]]] = defaultdict(list)
    for group in groups:
        stopped = [problem for resource in (MEMORY, DISK) for problem in _ran_out(group, resource)]
        problems += [*stopped, *_rescued(group, MEMORY), *_rescued(group, DISK)]
        is_told = np.zeros(len(group.rows), bool)
        for problem in stopped:
            is_told[problem.parts[0][1]] = True
        for trouble, places in group.troubles.items():
            if len(rest := places[~is_told[places]]):
                alike[trouble.state, trouble.likeness].append((trouble, group, rest))
    problems += map(_of_trouble, alike.values())
    return sorted(problems, key=lambda problem: (problem.urgency, -problem.jobs))


def _ran_out(group: Group, resource: Sized) -> Iterator[Problem]:
    places = stopped_places(group, resource)
    if not len(places):
        return
    sentence = stops.ran_out(group, resource, len(places))
    held = held_places(group, resource.cause)
    count = int(np.isin(places, held).sum())
    found = stops.recommendation_for(group, resource)
    if not count and found and found.basis is not Basis.STOPS:
        yield Problem(OVER, f"{sentence}.", [(group, places)], "Later jobs have shown what such jobs need.")
        return
    if not count:
        yield Problem(LOST, f"{sentence}.", [(group, places)])
        return
    which = "" if count == len(places) else f"{count:,} of them "
    sentence += f", and {which}{'is' if count == 1 else 'are'} held."
    commands = stops.commands_to_release(group, resource)
    yield Problem(HELD, sentence, [(group, places)], stops.on_the_rest(count), commands)


def _rescued(group: Group, resource: Sized) -> Iterator[Problem]:
    if len(places := rescued_places(group, resource)):
        yield Problem(OVER, f"{count_of(len(places))} {stops.rescue_of(resource)}.", [(group, places)])


def _of_trouble(same: list[tuple[Trouble, Group, Rows]]) -> Problem:
    trouble, parts = told_as_one([each[0] for each in same]), [each[1:] for each in same]
    problem = Problem(LOST, "", sorted(parts, key=lambda part: -len(part[1])))
    problem.sentence = f"{count_of(problem.jobs)} {troubles.what_happened(trouble, problem.jobs)}."
    if troubles.was_removed_by_hand(trouble):
        problem.urgency = OVER
        return problem
    if trouble.state is State.HELD:
        problem.urgency = HELD
    problem.fix = troubles.fix_for(trouble, problem.ids(1)[0])
    return problem
