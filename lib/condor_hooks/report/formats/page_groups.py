"""The page's list of groups: a row for each, which opens onto its advice, its charts and its jobs."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...diagnosis.advice.item import Advice
from ...diagnosis.advice.pasting import commands_of, lines_of
from ...diagnosis.groups.details import ending_of, largest_jobs, most_wasteful_jobs
from ...diagnosis.groups.fields import FIELDS, Field
from ...diagnosis.groups.figures import Figures
from ...diagnosis.groups.group import Group
from ...resources.usage import Quality
from ...system.units import format_duration
from ...text import format_mb, hours, job_id
from ..overview import Change, weight_of
from ..problems import problems_of
from .charts import charts_of
from .columns import cell, name_of, tables
from .job_facts import facts_of
from .markup import name, paste_box, prose, text
from .page_top import Anchors, job_ids, release_box

_OPEN_AT_MOST = 3
_PROBLEMS_TOLD = 10
_LONGEST_REPEATED = 2000  # characters of a line that every step of a workflow shares
_WRONG = "wrong"
_IN_THE_ROW = {
    "jobs": "Jobs",
    _WRONG: "Failed or held",
    "peak_max_kb": "Largest peak",
    "request_mb": "Requested",
    "suggested_request_mb": "Suggested",
    "wasted_memory_gib_hours": "Wasted GiB-h",
}
_FIELDS = {field.name: field for field in FIELDS}


def group_list(groups: Sequence[Group], owners: Sequence[str], anchors: Anchors) -> str:
    columns = [field for fields in tables(groups).values() for field in fields if field.name not in _IN_THE_ROW]
    numbers = {owner: number for number, owner in enumerate(owners)}
    is_open = len(groups) <= _OPEN_AT_MOST
    rows = "".join(_group(group, anchors[group], numbers, columns, is_open) for group in groups)
    return f'{_controls(owners) if len(groups) > 1 else ""}<div id="groups">{rows}</div>'


def about_one_job(job: Group) -> str:
    facts = "".join(f"<dt>{label}</dt><dd>{name(fact)}</dd>" for label, fact in facts_of(job).items())
    return f'<dl class="facts">{facts}</dl>'


def _controls(owners: Sequence[str]) -> str:
    orders = {"worth": "most worth changing", "name": "name"}
    orders.update((key, title[0].lower() + title[1:]) for key, title in _IN_THE_ROW.items())
    sorts = "".join(f'<option value="{key}">{title}</option>' for key, title in orders.items())
    people = "".join(f'<option value="{number}">{text(owner)}</option>' for number, owner in enumerate(owners))
    return f"""<form id="controls" autocomplete="off">
<input id="filter" type="search" placeholder="Filter by name or owner" aria-label="Filter by name or owner">
<label{"" if len(owners) > 1 else " hidden"}>Owner
<select id="owner"><option value="">all</option>{people}</select></label>
<label>Sort by <select id="sort">{sorts}</select></label>
<label><input id="changes" type="checkbox"> only with something to do</label>
<output id="count" class="soft"></output></form>"""


def _group(group: Group, anchor: str, owners: dict[str, int], columns: Sequence[Field], is_open: bool) -> str:
    values = {key: group[key] or 0 for key in _IN_THE_ROW} | {_WRONG: group["failures"] + group["held"]}
    keys = "".join(f' data-{key}="{value}"' for key, value in values.items())
    keys += f' data-worth="{weight_of(group):.15g}" data-owners="{_owners(group, owners)}"'
    if any(advice.weight for advice in group.advice):
        keys += " data-todo"
    cells = "".join(f"<span><small>{title}</small>{_cell(group, key)}</span>" for key, title in _IN_THE_ROW.items())
    owner = f"<small>{name(group.owner)}</small>" if group.owner and len(owners) > 1 else ""
    figures = "".join(
        f"<div><dt>{field.heading}</dt><dd>{cell(field, group)}</dd></div>"
        for field in columns
        if group[field.name] is not None
    )
    jobs = about_one_job(group) if group.ad else f'<div class="tiles">{_job_tables(group)}</div>'
    return (
        f'<details class="group"{keys}{" open" if is_open else ""}>'
        f"<summary><div><b>{name(name_of(group))}</b>{owner}</div>{cells}</summary>"
        f'<div class="body" id="{anchor}">{_advice(group)}<div class="tiles">{charts_of(group)}</div>{jobs}'
        f'<dl class="figures">{figures}</dl></div></details>\n'
    )


def _cell(group: Group, key: str) -> str:
    if key != _WRONG:
        return cell(_FIELDS[key], group)
    count = group["failures"] + group["held"]
    return f'<em class="bad">{count:,}</em>' if count else "0"


def _owners(group: Group, numbers: dict[str, int]) -> str:
    """As their places in the list of owners."""
    owners = {group.owner}
    if not group.owner:
        labels = group.all_jobs.labels
        owners = {labels[label].kind.owner for label in np.unique(group.column("label")).tolist()}
    return " ".join(str(numbers[owner]) for owner in sorted(filter(None, owners)))


def _advice(group: Group) -> str:
    problems = problems_of([group])
    html = "".join(
        f"<p>{prose(problem.sentence)} {prose(problem.fix)}</p>{job_ids(problem)}"
        for problem in problems[:_PROBLEMS_TOLD]
    )
    if len(problems) > _PROBLEMS_TOLD:
        html += "<p>More jobs went wrong in other ways, which <code>condor-hooks why</code> lists.</p>"
    for advice in group.advice:
        if advice.setting:
            html += f"<p><b>{text(Change(group, advice).headline('→'))}.</b> {prose(advice.reason)} {_gain(advice)}</p>"
        elif advice.topic != "trouble":
            html += f"<p>{prose(advice.sentence)} {_gain(advice)}</p>"
    return f'<div class="tiles"><div>{html}</div><div>{_lines(group)}{release_box(commands_of(group))}</div></div>'


def _gain(advice: Advice) -> str:
    return f'<span class="gain">{text(advice.gain)}</span>'


def _lines(group: Group) -> str:
    lines, caption = lines_of(group), f"Paste {group.manager.place}"
    if group.manager.has_one_line:
        if sum(map(len, lines)) > _LONGEST_REPEATED:
            return '<p>One line under "What to change" sets this, and every other step of the workflow.</p>'
        caption += ", once. It is the same for every step"
    elif any(line.startswith(" ") for line in lines):
        caption += '. For several steps, take the one text under "What to change"'
    return paste_box(caption, lines)


def _job_tables(group: Group) -> str:
    wasteful = [
        (job_id(job), _peak(job), format_duration(job.run or 0), hours(wasted))
        for job, wasted in most_wasteful_jobs(group)
        if round(wasted, 1)
    ]
    largest = [(job_id(job), _peak(job), ending_of(job)) for job in largest_jobs(group)]
    html = _table("The most wasteful jobs", ("Job", "Peak", "Ran for", "Wasted GiB-h"), wasteful)
    return html + _table("The largest jobs", ("Job", "Peak", "Ending"), largest)


def _peak(job: Figures) -> str:
    if job.starved_at_mb:
        return f"over {job.starved_at_mb:.0f} MB"
    if not job.peak_kb:
        return "-"
    return format_mb(job.peak_kb) if job.quality == Quality.EXACT else f"at least {format_mb(job.peak_kb)}"


def _table(caption: str, headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    if not rows:
        return ""
    head = "".join(f"<th>{heading}" for heading in headings)
    body = "".join("<tr>" + "".join(f"<td>{value}" for value in row) for row in rows)
    return (
        f"<div><table><caption>{caption}</caption><tr>{head}{body}</table>"
        f"<small><code>condor-hooks report {rows[0][0]}</code> explains one.</small></div>"
    )
