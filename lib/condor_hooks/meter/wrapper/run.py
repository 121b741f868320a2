"""`condor-hooks run`: the wrapper for people."""

from __future__ import annotations

import os
import sys

from ...record.drawing import sparklines
from ...record.figures import FIGURES
from ...record.runs import figure, to_json
from ...record.timeline import Timeline
from ...system.errors import UserError
from ...system.scripts import adopt_orphans
from ...system.units import format_duration, format_size
from ..supervisor import Child, Launch
from . import supervise
from .parent_meter import ParentMeter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

    from ...record.runs import Record


def run(command: list[str], as_json: bool, output_path: str | None, scratch: str | None) -> NoReturn:
    """The record goes to stderr or a file, since stdout is the command's."""
    if not command:
        raise UserError("name the command to run, as in: condor-hooks run -- python3 analysis.py")
    try:
        output = open(output_path, "w", encoding="utf-8") if output_path else sys.stderr  # noqa: SIM115
    except OSError as error:
        raise UserError(f"cannot write {output_path}: {error.strerror}. Name another file with --output.") from error
    launch = Launch.from_command_line(command)
    if scratch and not os.path.isdir(scratch):
        raise UserError(f"--scratch: there is no folder {scratch}. Make it first.")
    meter = ParentMeter.for_command(launch)
    if scratch:
        meter.environment[b"_CONDOR_SCRATCH_DIR"] = os.fsencode(os.path.abspath(scratch))
    adopt_orphans()
    child = Child(launch)
    status = supervise(child, meter)
    try:
        if meter.record is None:
            print("condor-hooks: the meter failed, so there is no record; see syslog", file=sys.stderr, flush=True)
        else:
            print(
                to_json(meter.record) if as_json else describe(meter.record, output.encoding.lower().startswith("utf")),
                file=output,
                flush=True,
            )
    finally:
        child.end_alike(status)


def describe(record: Record, output_is_unicode: bool = True) -> str:
    peak = "not measured: the command was too brief and too small"
    if "peak_rss_kb" in record:
        bound = "at least " if record["peak_rss_is_lower_bound"] else ""
        files = ", may include mapped files" if record["peak_rss_may_include_files"] else ""
        peak = f"{bound}{format_size(figure(record, 'peak_rss_kb'))} (from {record['peak_rss_source']}{files})"
    ended = f"signal {record['exit_signal']}" if "exit_signal" in record else f"exit code {record.get('exit_code')}"
    rows = [("Ended", ended + (" (out of memory)" if record.get("end") == "oom" else ""))]
    if "exec_errno" not in record:
        rows.append(("Peak memory", peak))
    labels = {"wall_seconds": "Wall time", **{row.field: row.label for row in FIGURES if row.label}}
    rows += ((label, _shown(record, field)) for field, label in labels.items() if field in record)
    if (timeline := Timeline.decode(record.get("timeline"))) and timeline.seconds >= 2:
        rows += zip(("Memory", "CPU"), sparklines(timeline, 0, 1, output_is_unicode))
    return "\n".join(f"{label:<12} {text}" for label, text in rows)


def _shown(record: Record, field: str) -> str:
    formats = {"kb": format_size, "seconds": format_duration}
    unit = field.rpartition("_")[2]
    text = formats[unit](figure(record, field)) if unit in formats else str(record[field])
    return f"at least {text}" if record.get(field.replace("_kb", "") + "_is_lower_bound") else text
