"""The JSON record of a finished job. See docs/records.md."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from ..classads import Ad, Expression
from ..classads.evaluating import evaluate_attribute
from ..jobs.ad import AT_SUBMISSION, SUBMITTED
from ..jobs.outcome import is_metered
from ..jobs.sources.records import JOB_FIELDS, STATUSES
from ..record.figures import ATTRIBUTES as FIGURES
from ..record.figures import as_fields
from ..record.runs import SCHEMA, mark_lower_bound
from ..resources.usage import request_of_run
from ..sizing.run import ATTRIBUTES as READ_BY_THE_REPORT

_TIMES = [field for field, name in JOB_FIELDS.items() if name.endswith(("Date", "CurrentStatus"))]
_IN_A_FIELD = {
    *("ClusterId", "ProcId", "JobStatus", "ExitCode", "ExitBySignal", "ChirpUsageRunStart"),
    *(*JOB_FIELDS.values(), *FIGURES.values(), *SUBMITTED),
}
_THE_REST = [name for name in READ_BY_THE_REPORT.names if name not in _IN_A_FIELD]


def job_record(ad: Ad, extra_attributes: Sequence[str] = ()) -> dict[str, object]:
    cluster, process = ad.integer("ClusterId"), ad.integer("ProcId")
    if cluster is None or process is None:
        raise ValueError("it has no ClusterId and ProcId")
    exit_field, exit_attribute = (
        ("exit_signal", "ExitSignal") if ad.boolean("ExitBySignal") else ("exit_code", "ExitCode")
    )
    status = STATUSES.get(ad.integer("JobStatus") or 0)
    record = {
        "schema": SCHEMA,
        "id": _value(ad, "GlobalJobId") or f"#{cluster}.{process}#{_value(ad, 'QDate')}",
        "job_id": f"{cluster}.{process}",
        "status": status,
        exit_field: _value(ad, exit_attribute) if status == "completed" else None,
        **{field: _value(ad, attribute) for field, attribute in JOB_FIELDS.items()},
        "original_request_memory_mb": _value(ad, "AutoSizeOriginalMemory", AT_SUBMISSION),
    }
    submitted = {name: _submitted(ad, sources) for name, sources in SUBMITTED.items()}
    if isinstance(ad.get("RequestMemory"), Expression) and (request := _number(record["request_memory_mb"])):
        slot = _number(record["slot_memory_mb"])
        record["request_memory_mb"] = request_of_run(request, submitted["SubmittedRequestMemory"], slot)
    if not isinstance(ad.get("RequestDisk"), (int, float)):  # the default follows the usage
        record["request_disk_kb"] = None
    if is_metered({name: _value(ad, name) for name in ("ChirpUsageRunStart", "JobCurrentStartDate")}):
        record.update(as_fields({attribute: _value(ad, attribute) for attribute in FIGURES.values()}))
        if record.get("is_final") is False:
            mark_lower_bound(record)
    for field in _TIMES:  # HTCondor writes 0 or -1 for never
        if (_number(record[field]) or 0) <= 0:
            record[field] = None
    record["ad"] = _known({**{name: _value(ad, name) for name in _THE_REST}, **submitted})
    record["attributes"] = _known({name: _value(ad, name) for name in extra_attributes}) or None
    return _known(record)


def _value(ad: Ad, name: str, instead: Mapping[str, str] = {}) -> object:
    found = ad.get(name)
    return _for_json(evaluate_attribute(ad, name, instead) if isinstance(found, Expression) else found)


def _submitted(ad: Ad, sources: Sequence[str]) -> float | None:
    for name in sources:
        if name in ad:
            return _number(_value(ad, name, AT_SUBMISSION)) or 0
    return None


def _known(values: Mapping[str, object]) -> dict[str, object]:
    return {name: value for name, value in values.items() if value is not None}


def _number(value: object) -> float | None:
    return value if isinstance(value, (int, float)) else None


def _for_json(value: object) -> object:
    if isinstance(value, str):
        return value.encode("utf-8", "surrogateescape").decode("utf-8", "replace")
    if isinstance(value, list):
        return [_for_json(item) for item in value]
    if isinstance(value, dict):
        return {name: _for_json(item) for name, item in value.items()}
    return value if isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)) else None
