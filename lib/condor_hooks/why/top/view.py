"""A look, as tables and as JSON."""

from __future__ import annotations

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from ...jobs.outcome import State
from ...system.units import format_size
from .. import running
from ..running.concern import Concern
from ..words import count_of, duration, job_id, shortened, visible
from .steps import Step
from .watch import Look

_BAR_WIDTH, _MOST_CONCERNS = 10, 12
_STATES = {"Done": State.SUCCEEDED, "Run": State.RUNNING, "Idle": State.WAITING, "Held": State.HELD}
_COLOURS = {"Held": "yellow", "Fail": "red"}


def as_json(look: Look, now: float) -> dict[str, object]:
    steps = []
    for step in look.steps:
        fields = {
            "owner": step.kind.owner,
            "workflow": step.workflow,
            "step": step.kind.step,
            "total": step.total,
            **{state.value: step.states[state] for state in State},
            "pending": step.pending,
            "seconds_left": step.seconds_left(now),
            "request_mb": step.request_mb,
            "peak_mb": step.peak_mb,
            "peak_is_lower_bound": not step.is_peak_exact if step.peak_mb else None,
            "figures_age_seconds": _age(step, now),
        }
        steps.append({name: value for name, value in fields.items() if value is not None})
    concerns = [
        {
            "job": job_id(concern.job.id),
            "cause": concern.cause,
            "sentence": f"{job_id(concern.job.id)} {concern.detail}.",
        }
        for concern in running.concerns(look.running, look.usual, now)
    ]
    return {"schema": 1, "time": round(look.at), "steps": steps, "need_a_look": concerns}


def picture(look: Look, title: str, now: float, height: int | None = None) -> RenderableType:
    """With a `height` it is live, and must fit in so many lines."""
    concerns = running.concerns(look.running, look.usual, now)
    pace = f", and is read again after {duration(look.pause)}" if height else ""
    parts: list[RenderableType] = [Text(f"{visible(title)}: the queue is as of {duration(now - look.at)} ago{pace}.")]
    most_concerns = max(min(_MOST_CONCERNS, height // 6), 1) if height else len(concerns)
    steps = look.steps
    if height and len(steps) > (room := max(height - 9 - 2 * min(len(concerns), most_concerns), 2)):
        steps = _most_active(steps, room)
    parts.append(_table(steps, now))
    if hidden := len(look.steps) - len(steps):
        parts.append(Text(f"And {count_of(hidden, 'more step')}, which --once shows."))
    if concerns:
        parts.append(Text("\nThese need a look:", style="bold"))
        parts += [_line(concern) for concern in concerns[:most_concerns]]
    if len(concerns) > most_concerns:
        parts.append(Text(f"And {len(concerns) - most_concerns:,} more, which --once shows."))
    if any(step.states[State.HELD] or step.states[State.FAILED] or step.states[State.WAITING] for step in look.steps):
        parts.append(Text("\n`condor-hooks why` says why jobs are idle, held or failed.", style="dim"))
    return Group(*parts)


def _most_active(steps: list[Step], most: int) -> list[Step]:
    def activity(step: Step) -> tuple[bool, bool]:
        return bool(step.running or step.states[State.HELD]), step.states[State.SUCCEEDED] < step.total

    kept = {id(step) for step in sorted(steps, key=activity, reverse=True)[:most]}
    return [step for step in steps if id(step) in kept]


def _table(steps: list[Step], now: float) -> Table:
    table = Table(box=None, pad_edge=False, padding=(0, 1, 0, 0))
    table.add_column("Step", overflow="fold", min_width=8)
    table.add_column("", no_wrap=True)
    for heading in (*_STATES, "Fail", "Later", "All", "Left", "Peak/request", "Age"):
        table.add_column(heading, justify="right", no_wrap=True, style=_COLOURS.get(heading))
    has_workflows = len({step.workflow for step in steps}) > 1
    has_owners = len({step.kind.owner for step in steps}) > 1
    for step in steps:
        counts = (*(step.states[state] for state in _STATES.values()), _failed(step), step.pending, step.total)
        left, age = step.seconds_left(now), _age(step, now)
        table.add_row(
            Text(_name(step, has_workflows, has_owners)),
            _bar(step),
            *(f"{count:,}" if count else "-" for count in counts),
            duration(left) if left is not None else "?" if step.running or step.to_start else "-",
            _memory(step),
            duration(age) if age is not None else "-",
        )
    return table


def _name(step: Step, with_workflow: bool, with_owner: bool) -> str:
    name = step.workflow if step.kind.attribute == "Cmd" else step.kind.step
    if with_workflow and name != step.workflow:
        name = f"{step.workflow}: {name}"
    return shortened(visible(f"{step.kind.owner}: {name}" if with_owner else name), 60)


def _bar(step: Step) -> Text:
    """Of plain characters, so that it reads the same in a pipe."""
    done = _BAR_WIDTH * step.states[State.SUCCEEDED] // step.total
    over = _BAR_WIDTH * (step.states[State.SUCCEEDED] + _failed(step)) // step.total
    return Text.assemble(("#" * done, "green"), ("x" * (over - done), "red"), ("." * (_BAR_WIDTH - over), "dim"))


def _failed(step: Step) -> int:
    return step.states[State.FAILED] + step.states[State.REMOVED]


def _memory(step: Step) -> str:
    peak = f"{'' if step.is_peak_exact else '>='}{_size(step.peak_mb)}" if step.peak_mb else "-"
    return f"{peak}/{_size(step.request_mb)}" if step.request_mb else peak


def _size(mb: float) -> str:
    number, unit = format_size(mb * 1024).split()
    return number.removesuffix(".0") + unit[0]


def _age(step: Step, now: float) -> float | None:
    """Of the oldest figure of its running jobs."""
    return max((round(now - figures.peak_mb.at) for figures in step.running if figures.peak_mb), default=None)


def _line(concern: Concern) -> Text:
    job = concern.job
    return Text(visible(f"  {job_id(job.id)} on {job.machine or 'its machine'} {concern.detail}."))
