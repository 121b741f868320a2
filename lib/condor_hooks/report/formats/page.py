"""The report as one page, with no script and nothing to fetch."""

from __future__ import annotations

from html import escape
from typing import TextIO

from ...system.units import format_duration, format_size
from ..build import Report
from ..groups import Group
from .columns import MOST_SHOWN, TABLES, Columns, summary, visible

_STYLE = """
:root { color-scheme: light dark; --ink: #1d2430; --soft: #5b6676; --line: #d9dee6; --paper: #fff;
  --bar: #2f6fde; --request: #c2410c; --suggested: #15803d; --queue: #98a2b3; --input: #e0a106; --output: #9333ea }
@media (prefers-color-scheme: dark) { :root { --ink: #e6e9ef; --soft: #a0aab8; --line: #39414e; --paper: #161a21;
  --bar: #6ea0f5; --request: #fb923c; --suggested: #4ade80 } }
body { font: 15px/1.45 system-ui, sans-serif; color: var(--ink); background: var(--paper); max-width: 72rem;
  margin: 2rem auto; padding: 0 1rem }
h2 { margin-top: 2rem } h3 { margin: 0; overflow-wrap: anywhere } p { margin: .4rem 0 } small { color: var(--soft) }
.wide { overflow-x: auto } table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { padding: .3rem .6rem; text-align: right; border-bottom: 1px solid var(--line) } td { white-space: nowrap }
tr > :first-child { text-align: left; overflow-wrap: anywhere; min-width: 9rem } tbody th { font-weight: 400 }
.cards { display: grid; gap: 1rem; grid-template-columns: repeat(auto-fill, minmax(min(21rem, 100%), 1fr)) }
section { border: 1px solid var(--line); border-radius: 8px; padding: 1rem }
svg { width: 100%; display: block } svg text { font-size: 11px; fill: var(--soft) }
.time { display: flex; height: .8rem; margin-top: .6rem } small span { white-space: nowrap; margin-right: .4rem }
i { display: inline-block; width: .6rem; height: .6rem; margin-right: .2rem }
"""
_WIDTH, _TOP, _BASE = 320, 30, 110
_PHASES = (
    ("queue", "queue", "queue"),
    ("input", "input", "input"),
    ("run", "running", "bar"),
    ("output", "output", "output"),
)


def _text(text: str) -> str:
    return escape(visible(text))


def write_page(report: Report, output: TextIO) -> None:
    groups = report.groups[:MOST_SHOWN]
    problems = "".join(f"<li>{_text(line)}</li>" for line in report.problems.lines())
    page = (
        '<!doctype html>\n<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">\n'
        """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">\n"""
        f"<title>What the jobs needed</title><style>{_STYLE}</style>\n<h1>What the jobs needed</h1>\n"
        + "".join(f"<p>{_text(line)}</p>\n" for line in summary(report))
        + f'<h2>Advice</h2><div class="cards">{"".join(map(_card, groups))}</div>\n'
        + "".join(_table(title, columns, groups) for title, columns in TABLES.items())
        + (f"<h2>Damaged input</h2><ul>{problems}</ul>" if problems else "")
        + "</html>\n"
    )
    output.write(page.encode("ascii", "xmlcharrefreplace").decode())  # right in any locale


def _table(title: str, columns: Columns, groups: list[Group]) -> str:
    head = "".join(f"<th>{heading}</th>" for heading in ("Group", *columns))
    rows = "".join(
        f"<tr><th>{_text(group.name)}</th>{''.join(f'<td>{cell(group)}</td>' for cell in columns.values())}</tr>\n"
        for group in groups
    )
    return (
        f'<h2>{title}</h2><div class="wide"><table><thead><tr>{head}</tr></thead><tbody>\n'
        f"{rows}</tbody></table></div>\n"
    )


def _card(group: Group) -> str:
    advice = "".join(f"<p>{_text(line)}</p>" for line in group.advice)
    counts = f"{group.jobs:,} jobs, {group.failures:,} failed"
    charts = _histogram(group) + _time_bar(group)
    return f"<section><h3>{_text(group.name)}</h3><small>{counts}</small>{charts}{advice}</section>\n"


def _histogram(group: Group) -> str:
    if not group.histogram_top_kb:
        return ""
    suggested = group.suggested_request_mb if group.confidence != "low" else None
    top_kb = max(group.histogram_top_kb, (suggested or 0) * 1024)
    scale = (_WIDTH - 2) / top_kb
    bin_kb = group.histogram_top_kb / len(group.histogram)
    shapes = []
    for index, count in enumerate(group.histogram):
        height = max(count / max(group.histogram) * (_BASE - _TOP), 2) if count else 0
        shapes.append(
            f'<rect x="{index * bin_kb * scale:.1f}" y="{_BASE - height:.1f}" '
            f'width="{max(bin_kb * scale - 1, 1):.1f}" height="{height:.1f}" '
            f'fill="var(--bar)"><title>{count:,} jobs up to {format_size((index + 1) * bin_kb)}</title></rect>'
        )
    for name, size_mb, y in (("request", group.request_mb, 12), ("suggested", suggested, 25)):
        if size_mb:
            x = size_mb * 1024 * scale
            anchor, offset = ("end", -4) if x > _WIDTH / 2 else ("start", 4)
            shapes.append(
                f'<path d="M{x:.1f} {y - 9}V{_BASE}" stroke="var(--{name})" stroke-width="2" stroke-dasharray="4 2"/>'
                f'<text x="{x + offset:.1f}" y="{y}" text-anchor="{anchor}" '
                f'style="fill:var(--{name})">{name} {size_mb} MB</text>'
            )
    axis = (
        f'<path d="M0 {_BASE}H{_WIDTH}" stroke="var(--soft)"/><text y="124">0</text>'
        f'<text x="{_WIDTH // 2}" y="124" text-anchor="middle">jobs by peak memory</text>'
        f'<text x="{_WIDTH}" y="124" text-anchor="end">{format_size(top_kb)}</text>'
    )
    return f'<svg viewBox="0 0 {_WIDTH} 128" role="img" aria-label="Jobs by peak memory">{"".join(shapes)}{axis}</svg>'


def _time_bar(group: Group) -> str:
    phases = [
        (label, colour, seconds) for name, label, colour in _PHASES if (seconds := getattr(group, f"{name}_seconds"))
    ]
    total = sum(seconds for _, _, seconds in phases)
    bar = "".join(
        f'<div style="width:{seconds / total:.1%};background:var(--{colour})"></div>' for _, colour, seconds in phases
    )
    legend = " ".join(
        f'<span><i style="background:var(--{colour})"></i>{label} {format_duration(seconds)}</span>'
        for label, colour, seconds in phases
    )
    return f'<div class="time">{bar}</div><small>{legend}</small>' if phases else ""
