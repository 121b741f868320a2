"""The page's drawings."""

from __future__ import annotations

from ...system.units import format_duration, format_size
from ..details import histogram_of
from ..groups import Group

_WIDTH, _TOP, _BASE = 360, 40, 110
_PHASES = {
    "queue": ("queue", "queue"),
    "input": ("input", "input"),
    "run": ("running", "bar"),
    "output": ("output", "output"),
}


def _legend(items: list[tuple[str, str]]) -> str:
    return (
        "<small>"
        + " ".join(f'<span><i style="background:var(--{hue})"></i>{text}</span>' for text, hue in items)
        + "</small>"
    )


def _frame(label: str, shapes: list[str], right_end: str) -> str:
    return (
        f'<svg viewBox="0 0 {_WIDTH} 126" role="img" aria-label="{label}">{"".join(shapes)}'
        f'<path d="M0 {_BASE}H{_WIDTH}" stroke="var(--soft)"/><text y="122">0</text>'
        f'<text x="{_WIDTH // 2}" y="122" text-anchor="middle">{label}</text>'
        f'<text x="{_WIDTH}" y="122" text-anchor="end">{right_end}</text></svg>'
    )


def peaks(group: Group) -> str:
    """The distribution, against the request, the advice and the limit that stopped jobs."""
    details = histogram_of(group)
    counts = details["histogram"]
    marks = [
        ("request", "request", group["request_mb"]),
        ("advice", "suggested", group["suggested_request_mb"] if any(each.setting for each in group.advice) else None),
        (f"&#10005; {group['starved']:,} stopped at", "bad", group["starved_at_mb"]),
    ]
    if not counts and not group["starved"]:
        return ""
    top_kb = max(details.get("histogram_top_kb", 0), *(1024 * (mb or 0) for _, _, mb in marks))
    scale = (_WIDTH - 2) / top_kb
    shapes = []
    for index, (count, cut) in enumerate(zip(counts, details.get("histogram_cut_short", ()))):
        bin_kb, y = details["histogram_top_kb"] / len(counts), float(_BASE)
        for number, hue, what in ((count - cut, "bar", ""), (cut, "bad", " cut short")):
            if number:
                height = max(number / max(counts) * (_BASE - _TOP), 2)
                y -= height
                shapes.append(
                    f'<rect x="{index * bin_kb * scale:.1f}" y="{y:.1f}" width="{max(bin_kb * scale - 1, 1):.1f}" '
                    f'height="{height:.1f}" fill="var(--{hue})"><title>{number:,}{what} up to '
                    f"{format_size((index + 1) * bin_kb)}</title></rect>"
                )
    for y, (text, hue, mb) in zip((10, 22, 34), marks):
        if mb:
            x = mb * 1024 * scale
            anchor, offset = ("end", -4) if x > _WIDTH / 2 else ("start", 4)
            shapes.append(
                f'<path d="M{x:.1f} {y - 8}V{_BASE}" stroke="var(--{hue})" stroke-width="1.5" stroke-dasharray="4 2"/>'
                f'<text x="{x + offset:.1f}" y="{y}" text-anchor="{anchor}" style="fill:var(--{hue})">'
                f"{text} {mb} MB</text>"
            )
    legend = _legend([("succeeded", "bar"), ("killed, cut short or still running: a lower bound", "bad")])
    return _frame("jobs by peak memory", shapes, format_size(top_kb)) + legend * any(
        details.get("histogram_cut_short", ())
    )


def timeline(group: Group) -> str:
    """One job's memory and CPU over time, each against its request."""
    line = group.timeline
    if not line:
        return ""
    request_kb = (group["request_mb"] or 0) * 1024
    series = (
        ("memory over time", [*map(float, line.memory_kb)], request_kb, format_size),
        ("busy cores over time", line.cores(), group.cores, "{:.3g}".format),
    )
    charts = []
    for label, values, request, show in series:
        scale, width = (_BASE - 14) / max(*values, request, 1e-9), _WIDTH / len(values)
        steps = "".join(f"V{_BASE - value * scale:.1f}h{width:.2f}" for value in values)
        shapes = [
            f'<path d="M0 {_BASE}{steps}V{_BASE}z" fill="var(--bar)"/><text y="10">peak {show(max(values))}</text>'
        ]
        if request:
            shapes.append(
                f'<path d="M0 {_BASE - request * scale:.1f}H{_WIDTH}" stroke="var(--request)" stroke-dasharray="4 2"/>'
                f'<text x="{_WIDTH}" y="10" text-anchor="end" style="fill:var(--request)">'
                f"request {show(request)}</text>"
            )
        charts.append(_frame(label, shapes, format_duration(line.seconds)))
    return "".join(charts)


def phases(group: Group) -> str:
    parts = [(label, hue, seconds) for name, (label, hue) in _PHASES.items() if (seconds := group[f"{name}_seconds"])]
    total = sum(seconds for _, _, seconds in parts)
    bar = "".join(
        f'<div style="width:{seconds / total:.1%};background:var(--{hue})"></div>' for _, hue, seconds in parts
    )
    legend = _legend([(f"{label} {format_duration(seconds)}", hue) for label, hue, seconds in parts])
    return f'<div class="time">{bar}</div>{legend}' if parts else ""
