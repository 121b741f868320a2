"""The top of the page: what went wrong, and what to change."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ...diagnosis.groups.group import Group
from ...text import count_of, listed
from ..overview import Card, Change, Overview
from ..problems import OVER, Problem
from .columns import SHELL, name_of
from .markup import name, paste_box, prose, text

Anchors = Mapping[Group, str]  # of the groups that have a row on the page

_PROBLEMS_FIRST, _MOST_LISTED = 3, 200
_STEPS_NAMED, _IDS_IN_SIGHT, _MOST_IDS = 5, 12, 1000


def what_went_wrong(problems: Sequence[Problem], anchors: Anchors) -> str:
    if not problems:
        return ""
    first, rest = problems[:_PROBLEMS_FIRST], problems[_PROBLEMS_FIRST:]
    html = f'<h2>What went wrong</h2><ul class="cards">{"".join(_problem(each, anchors) for each in first)}</ul>'
    if rest:
        jobs = count_of(sum(problem.jobs for problem in rest), "more job")
        items = "".join(_problem(each, anchors) for each in rest[:_MOST_LISTED])
        if len(rest) > _MOST_LISTED:
            items += f"<li><code>condor-hooks why</code> lists {len(rest) - _MOST_LISTED:,} more.</li>"
        html += _folded(f"{jobs} went wrong in {count_of(len(rest), 'other way')}", items)
    return f"<section>{html}</section>"


def what_to_change(overview: Overview, anchors: Anchors) -> str:
    items = "".join(_card(card, anchors) for card in overview.cards)
    items += "".join(f"<li><p>{_link(group, anchors)}: {prose(note)}</p></li>" for group, note in overview.notes)
    html = "" if overview.cards else f"<p>{overview.without_a_change}</p>"
    if items:
        html += f'<ul class="cards">{items}</ul>'
    if count := overview.changes_left_out:
        others = [change for card in overview.cards for change in card.others][:_MOST_LISTED]
        more = overview.more[:_MOST_LISTED]
        items = "".join(f"<li><div>{_change(change, anchors)}</div></li>" for change in others)
        items += "".join(_card(card, anchors) for card in more)
        if unlisted := count - len(others) - sum(len(card.changes) for card in more):
            items += f"<li>--format csv has {unlisted:,} more.</li>"
        html += _folded(count_of(count, "smaller change"), items)
    return f"<section><h2>What to change</h2>{html}</section>"


def job_ids(problem: Problem) -> str:
    if problem.jobs <= _IDS_IN_SIGHT:
        return f'<p class="soft">{"Job" if problem.jobs == 1 else "Jobs"} {listed(problem.ids(_IDS_IN_SIGHT))}</p>'
    ids = problem.ids(_MOST_IDS)
    return (
        f'<details class="soft"><summary>Jobs {listed(ids[:3], problem.jobs)}</summary>'
        f"<p>{listed(ids, problem.jobs)}</p></details>"
    )


def release_box(commands: Sequence[str]) -> str:
    return paste_box(f"To release with more, run these {len(commands):,} lines {SHELL}", commands)


def _problem(problem: Problem, anchors: Anchors) -> str:
    steps = listed([_link(group, anchors) for group in problem.groups[:_STEPS_NAMED]], len(problem.parts))
    return (
        f'<li class="{"over" if problem.urgency == OVER else "wrong"}">'
        f"<div><p>{steps}: {prose(problem.sentence)} {prose(problem.fix)}</p>{job_ids(problem)}</div>"
        f"{release_box(problem.commands)}</li>"
    )


def _card(card: Card, anchors: Anchors) -> str:
    changes = "".join(_change(change, anchors) for change in card.changes)
    return f'<li class="change"><div>{changes}</div>{paste_box(card.caption, card.lines)}</li>'


def _change(change: Change, anchors: Anchors) -> str:
    return (
        f"<h3>{_link(change.group, anchors)} <span>{text(change.headline('→'))}</span></h3>"
        f'<p>{prose(change.reason)} <span class="gain">{text(change.advice.gain)}</span></p>'
    )


def _link(group: Group, anchors: Anchors) -> str:
    label = name(name_of(group))
    return f'<a href="#{anchors[group]}">{label}</a>' if group in anchors else f"<b>{label}</b>"


def _folded(summary: str, items: str) -> str:
    return f'<details class="more"><summary>{summary}</summary><ul class="cards">{items}</ul></details>'
