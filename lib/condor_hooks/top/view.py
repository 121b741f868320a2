"""A look, as tables and as JSON."""

from __future__ import annotations

from rich.console import Group, RenderableType
from rich.text import Text

from ..diagnosis import running
from ..diagnosis.finding import FAILED
from ..diagnosis.running.figures import Concern
from ..jobs.outcome import State
from ..text import count_of, duration, job_id, shortened, table_lines, visible
from ..why.output import workflow_as_json
from .steps import Step
from .watch import Look

_BAR_WIDTH, _MOST_CONCERNS, _MOST_CAUSES = 10, 12, 3
_STATES = {"Done": State.SUCCEEDED, "Run": State.RUNNING, "Idle": State.WAITING, "Held": State.HELD}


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
    held = [{"cause": finding.cause, "count": finding.count, "sentence": finding.sentence} for finding in look.held]
    workflows = [workflow_as_json(workflow) for workflow in look.workflows]
    time = round(look.at)
    return {
        "schema": 1,
        "time": time,
        "workflows": workflows,
        "steps": steps,
        "need_a_look": concerns,
        "held_for": held,
    }


def picture(look: Look, title: str, now: float, width: int, height: int | None = None) -> RenderableType:
    """With a `height` it is live, and must fit in so many lines."""
    concerns = running.concerns(look.running, look.usual, now)
    pace = f", and is read again after {duration(look.pause)}" if height else ""
    parts: list[RenderableType] = [Text(f"{visible(title)}: the queue is as of {duration(now - look.at)} ago{pace}.")]
    parts += [Text(visible(workflow.sentence), "bold") for workflow in look.workflows[:_MOST_CAUSES]]
    most_concerns = max(min(_MOST_CONCERNS, height // 6), 1) if height else len(concerns)
    steps, held = look.steps, look.held[:_MOST_CAUSES]
    if height and len(steps) > (
        room := max(height - 8 - len(parts) - 2 * len(held) - 2 * min(len(concerns), most_concerns), 2)
    ):
        steps = _most_active(steps, room)
    parts += _table(steps, now, width) if steps else []
    if hidden := len(look.steps) - len(steps):
        parts.append(Text(f"And {count_of(hidden, 'more step')}, which --once shows."))
    if held:
        parts += [Text(), *(Text(shortened(visible(finding.sentence), 2 * width), "yellow") for finding in held)]
    if concerns:
        parts.append(Text("\nThese need a look:", style="bold"))
        parts += [_line(concern) for concern in concerns[:most_concerns]]
    if len(concerns) > most_concerns:
        parts.append(Text(f"And {len(concerns) - most_concerns:,} more, which --once shows."))
    has_failed = any(workflow.counts.get("failed") or workflow.state == FAILED for workflow in look.workflows)
    if has_failed or any(
        step.states[State.HELD] or step.states[State.FAILED] or step.states[State.WAITING] for step in look.steps
    ):
        parts.append(Text("\n`condor-hooks why` says why jobs are idle, held or failed.", style="dim"))
    return Group(*parts)


def _most_active(steps: list[Step], most: int) -> list[Step]:
    def activity(step: Step) -> tuple[bool, bool]:
        return bool(step.running or step.states[State.HELD]), step.states[State.SUCCEEDED] < step.total

    kept = {id(step) for step in sorted(steps, key=activity, reverse=True)[:most]}
    return [step for step in steps if id(step) in kept]


def _table(steps: list[Step], now: float, width: int) -> list[Text]:
    rows: list[tuple[str, ...]] = [("Step", "", *_STATES, "Fail", "Later", "All", "Left", "Peak/request MB", "Age")]
    has_workflows = len({step.workflow for step in steps}) > 1
    has_owners = len({step.kind.owner for step in steps}) > 1
    for step in steps:
        counts = (*(step.states[state] for state in _STATES.values()), _failed(step), step.pending, step.total)
        left, age = step.seconds_left(now), _age(step, now)
        time_left = duration(left) if left is not None else "?" if step.running or step.to_start else "-"
        figures = (*(f"{count:,}" if count else "-" for count in counts), time_left, _memory(step))
        rows.append(
            (_name(step, has_workflows, has_owners), _bar(step), *figures, "-" if age is None else duration(age))
        )
    lines = [Text(line) for line in table_lines(rows, range(2, len(rows[0])), width, gap=1)]
    lines[0].stylize("bold")
    for line in lines[1:]:
        line.highlight_regex(r" (?=[#x.]{10} )(?P<green>#*)(?P<red>x*)(?P<dim>\.*)")
    return lines


def _name(step: Step, with_workflow: bool, with_owner: bool) -> str:
    name = step.workflow if step.kind.attribute == "Cmd" else step.kind.step
    if with_workflow and name != step.workflow:
        name = f"{step.workflow}: {name}"
    return shortened(visible(f"{step.kind.owner}: {name}" if with_owner else name), 60)


def _bar(step: Step) -> str:
    """Of plain characters, so that it reads the same in a pipe."""
    done = _BAR_WIDTH * step.states[State.SUCCEEDED] // step.total
    over = _BAR_WIDTH * (step.states[State.SUCCEEDED] + _failed(step)) // step.total
    return "#" * done + "x" * (over - done) + "." * (_BAR_WIDTH - over)


def _failed(step: Step) -> int:
    return step.states[State.FAILED] + step.states[State.REMOVED]


def _memory(step: Step) -> str:
    peak = f"{'' if step.is_peak_exact else '>='}{step.peak_mb:.0f}" if step.peak_mb else "-"
    return f"{peak}/{step.request_mb:.0f}" if step.request_mb else peak


def _age(step: Step, now: float) -> float | None:
    """Of the oldest figure of its running jobs."""
    return max((round(now - figures.peak_mb.at) for figures in step.running if figures.peak_mb), default=None)


def _line(concern: Concern) -> Text:
    job = concern.job
    return Text(visible(f"  {job_id(job.id)} on {job.machine or 'its machine'} {concern.detail}."))
