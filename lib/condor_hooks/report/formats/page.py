"""The report as one page that fetches nothing. It reads without its script, which only sorts and filters."""

from __future__ import annotations

import base64
import hashlib
import heapq
from html import escape
from pathlib import Path
from typing import TextIO

from ...system.units import format_size
from ..build import Report
from ..details import details_of
from ..fields import FIELDS, Field
from ..groups import Group
from . import charts
from .columns import cell, summary, tables, visible

_MOST_SHOWN = 2000
_OPEN_AT_MOST = 3
_IN_THE_ROW = {
    "jobs": "Jobs",
    "memory_holds": "Memory holds",
    "peak_max_kb": "Largest peak",
    "request_mb": "Request MB",
    "suggested_request_mb": "Suggest MB",
    "wasted_memory_gib_hours": "Wasted GiB-h",
}
_FIELDS = {field.name: field for field in FIELDS}


def _text(text: str) -> str:
    return escape(visible(text))


def write_page(report: Report, output: TextIO) -> None:
    style, script = (Path(__file__).with_suffix(suffix).read_text() for suffix in (".css", ".js"))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    changes = [
        ((each.weight, each.sentence, each.gain), number)
        for number, group in enumerate(report.groups)
        for each in group.advice
        if each.weight
    ]
    top = heapq.nlargest(3, changes)
    shown = sorted({*range(min(len(report.groups), _MOST_SHOWN)), *(number for _, number in top)})
    weights = {number: max((each.weight for each in report.groups[number].advice), default=0) for number in shown}
    shown.sort(key=lambda number: -weights[number])
    columns = tables(report.groups)
    rows = "".join(_group(report.groups[n], n, weights[n], columns, len(shown) <= _OPEN_AT_MOST) for n in shown)
    cards = "".join(
        f'<li><a href="#g{number}">{_text(report.groups[number].name)}</a><p>{_text(sentence)}</p>'
        f'<p class="gain">{_text(gain)}</p></li>'
        for (_, sentence, gain), number in top
    )
    options = {
        "worth": "most worth changing",
        "name": "name",
        **{name: title.lower() for name, title in _IN_THE_ROW.items()},
    }
    problems = "".join(f"<li>{_text(line)}</li>" for line in report.problems.lines())
    page = f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'">
<title>What the jobs needed</title><style>{style}</style>
<h1>What the jobs needed</h1>
<h2>Most worth changing</h2>
{f'<ol class="top">{cards}</ol>' if cards else "<p>Nothing: these figures give no reason to change a request.</p>"}
<h2>Every group</h2>
<p class="soft">{" ".join(map(_text, summary(report, _MOST_SHOWN)))}</p>
<form id="controls" hidden>
<input id="filter" type="search" placeholder="Filter by name" aria-label="Filter by name">
<label>Sort by <select id="sort">
{"".join(f'<option value="{name}">{title}</option>' for name, title in options.items())}
</select></label>
<label><input id="changes" type="checkbox"> only with a change to make</label>
<output id="count" class="soft"></output>
</form>
<div id="groups">{rows}</div>
{f"<h2>Damaged input</h2><ul>{problems}</ul>" if problems else ""}
<script>{script}</script></html>
"""
    output.write(page.encode("ascii", "xmlcharrefreplace").decode())  # right in any locale


def _group(group: Group, number: int, weight: float, columns: dict[str, list[Field]], is_open: bool) -> str:
    keys = "".join(f' data-{name}="{group[name] or 0}"' for name in _IN_THE_ROW)
    cells = "".join(
        f"<span{' class=bad' * bool(name == 'memory_holds' and group[name])}>"
        f"<small>{title}</small>{cell(_FIELDS[name], group)}</span>"
        for name, title in _IN_THE_ROW.items()
    )
    advice = "".join(f"<p>{_text(line)}</p>" for line in group["advice"])
    paste = "<pre>" + "\n".join(map(_text, group["paste"])) + "</pre>" if group["paste"] else ""
    rest = "".join(
        f"<div><dt>{field.heading}</dt><dd>{cell(field, group)}</dd></div>"
        for fields in columns.values()
        for field in fields
        if field.name not in _IN_THE_ROW and group[field.name] is not None
    )
    return (
        f'<details id="g{number}" data-worth="{weight:.6g}"{keys}{" open" * is_open}>'
        f"<summary><b>{_text(group.name)}</b>{cells}</summary>"
        f'<div class="body"><div>{charts.peaks(group)}{charts.timeline(group)}{charts.phases(group)}</div>'
        f"<div>{advice}{paste}{_worst_jobs(group)}</div><dl>{rest}</dl></div></details>\n"
    )


def _worst_jobs(group: Group) -> str:
    rows = "".join(
        f"<tr><td><code>condor-hooks report {job['job_id']}</code><td>"
        + ("" if job["is_exact"] else "&ge; ") * ("peak_kb" in job)
        + (format_size(job["peak_kb"]) if "peak_kb" in job else "-")
        + f"<td>{job['ending']}"
        for job in details_of(group)["worst_jobs"]
    )
    return f"<table><caption>The worst jobs</caption>{rows}</table>" if rows else ""
