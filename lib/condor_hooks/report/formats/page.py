"""The report as one page that fetches nothing. It reads without its script, which only sorts, filters and copies."""

from __future__ import annotations

import base64
import hashlib
from pathlib import Path
from typing import TextIO

from ..build import Report
from ..overview import most_worth_showing, overview_of
from ..problems import problems_of
from .charts import charts_of
from .columns import TERMS, heading, owners_of, summary
from .job_facts import id_of
from .markup import prose, text
from .page_groups import about_one_job, group_list
from .page_top import what_to_change, what_went_wrong

MOST_SHOWN = 2000


def write_page(report: Report, output: TextIO) -> None:
    style, script = (Path(__file__).with_suffix(suffix).read_text() for suffix in (".css", ".js"))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    ad = report.groups[0].ad if report.jobs == 1 else None
    title = f"What job {id_of(ad)} needed" if ad else "What the jobs needed"
    terms = "".join(f"<dt>{term}</dt><dd>{meaning}</dd>" for term, meaning in TERMS.items())
    damage = "".join(f"<li>{text(line)}</li>" for line in report.problems.lines())
    page = f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'">
<title>{title}</title><style>{style}</style>
<header><h1>{title}</h1><p class="soft">{text(heading(report))}</p></header>
<main>{_of_one_job(report) if ad else _of_groups(report)}
<section><h2>The words on this page</h2><dl class="facts">{terms}</dl></section>
{f"<section><h2>Damaged input</h2><ul>{damage}</ul></section>" if damage else ""}</main>
<script>{script}</script></html>
"""
    output.write(page.encode("ascii", "xmlcharrefreplace").decode())  # right in any locale


def _of_one_job(report: Report) -> str:
    (job,) = report.groups
    overview = overview_of([job])
    told = " ".join(note for _, note in overview.notes)
    notes = [each.sentence for each in job.advice if not each.weight and each.topic != "trouble"]
    return (
        f"{what_went_wrong(problems_of([job]), {})}{what_to_change(overview, {})}"
        f"<section><h2>The job</h2>{about_one_job(job)}"
        f"{''.join(f'<p>{prose(note)}</p>' for note in notes if note not in told)}"
        f'<div class="tiles">{charts_of(job)}</div></section>'
    )


def _of_groups(report: Report) -> str:
    overview = overview_of(report.groups)
    groups = most_worth_showing(report.groups, overview, MOST_SHOWN)
    anchors = {group: f"g{number}" for number, group in enumerate(groups)}
    return (
        f"{what_went_wrong(problems_of(report.groups), anchors)}{what_to_change(overview, anchors)}"
        f'<section><h2>Every group</h2><p class="soft">{text(" ".join(summary(report, len(groups))))}</p>'
        f"{group_list(groups, owners_of(report), anchors)}</section>"
    )
