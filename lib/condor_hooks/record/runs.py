"""The record of a run: a flat dict, in which what is not known is left out. docs/records.md has the schema."""

from __future__ import annotations

from _json import encode_basestring_ascii  # json itself would double a hook's start-up time

from .figures import FIGURES, JOIN, MAX, MEAN, SUM, WITH_PEAK
from .timeline import joined

TYPE_CHECKING = False
if TYPE_CHECKING:
    Record = dict[str, object]

SCHEMA = 1
SIGKILL = 9
_FLAGS = {
    "peak_rss_kb": "peak_rss_is_lower_bound",
    "peak_disk_kb": "peak_disk_is_lower_bound",
    "cpu_seconds": "cpu_seconds_is_lower_bound",
}


def figure(record: Record, name: str) -> float:
    value = record.get(name)
    return value if isinstance(value, (int, float)) else 0


def mark_lower_bound(record: Record) -> None:
    record.update({flag: True for field, flag in _FLAGS.items() if field in record})


def add_earlier_part(record: Record, earlier: Record) -> None:
    """Fold in the figures from before the program restarted itself."""
    # A part that lacks a figure leaves it in doubt too.
    flags = {flag: any(part.get(flag, True) for part in (record, earlier)) for flag in _FLAGS.values()}
    had_the_peak = figure(earlier, "peak_rss_kb") > figure(record, "peak_rss_kb")
    rules = {"wall_seconds": SUM, **{field: row.combine for row in FIGURES for field in row.fields}}
    share = figure(earlier, "wall_seconds") / (figure(earlier, "wall_seconds") + figure(record, "wall_seconds") or 1)
    for name in rules.keys() - earlier.keys() if had_the_peak else ():
        if rules[name] == WITH_PEAK:
            record.pop(name, None)
    for name in earlier.keys() & rules:
        if rules[name] == SUM:
            record[name] = round(figure(record, name) + figure(earlier, name), 3)
        elif rules[name] == MAX:
            record[name] = max(figure(record, name), figure(earlier, name))
        elif rules[name] == MEAN:
            record[name] = round(share * figure(earlier, name) + (1 - share) * figure(record, name), 3)
        elif rules[name] == JOIN:
            record[name] = joined(earlier[name], record.get(name)) or earlier[name]
        elif rules[name] == WITH_PEAK and had_the_peak:
            record[name] = earlier[name]
    record.update({flag: is_set for flag, is_set in flags.items() if flag in record or flag in earlier})


def set_end(record: Record, exit_code: int | None, exit_signal: int | None, was_evicted: bool) -> None:
    if exit_signal is not None:
        record["exit_signal"] = exit_signal
    elif exit_code is not None:
        record["exit_code"] = exit_code
    if record.get("oom_kills") and exit_signal == SIGKILL:
        record["end"] = "oom"
    else:
        record["end"] = "evict" if was_evicted else "exit" if exit_signal is None else "signal"


def to_json(value: object) -> str:
    if isinstance(value, str):
        return encode_basestring_ascii(value)
    if isinstance(value, dict):
        return "{" + ",".join(f"{to_json(name)}:{to_json(item)}" for name, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(to_json, value)) + "]"
    return str(value).lower() if isinstance(value, (int, float)) else "null"
