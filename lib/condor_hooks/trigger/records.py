"""The JSON record of a finished job, and how records and ads turn into each other. See docs/records.md."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from ..classads import Ad, Expression
from ..classads.evaluating import evaluate_attribute
from ..htcondor import codes
from ..record.figures import ATTRIBUTES, as_attributes, as_fields
from ..record.runs import SCHEMA, mark_lower_bound
from ..sizing import trust

JOB_FIELDS = {
    "global_job_id": "GlobalJobId",
    "owner": "Owner",
    "executable": "Cmd",
    "batch_name": "JobBatchName",
    "bps_job_label": "bps_job_label",
    "bps_run": "bps_run",
    "dag_cluster": "DAGManJobId",
    "slot": "LastRemoteHost",
    "starts": "NumJobStarts",
    "holds_by_reason": "NumHoldsByReason",
    "last_hold_code": "LastHoldReasonCode",
    "last_hold_subcode": "LastHoldReasonSubCode",
    "last_hold_reason": "LastHoldReason",
    "holds": "NumHolds",
    "vacates_by_reason": "NumVacatesByReason",
    "remove_reason": "RemoveReason",
    "success_exit_code": "JobSuccessExitCode",
    "checkpoint_exit_code": "SuccessCheckpointExitCode",
    "shadow_starts": "NumShadowStarts",
    "universe": "JobUniverse",
    "dag_node": "DAGNodeName",
    "submit_file": "JobSubmitFile",
    "bps_job_quanta": "bps_job_quanta",
    "pegasus_transformation": "pegasus_wf_xformation",
    "last_run_seconds": "LastRemoteWallClockTime",
    "original_request_memory_mb": "AutoSizeOriginalMemory",
    "request_disk_kb": "RequestDisk",
    "request_memory_mb": "RequestMemory",
    "request_cpus": "RequestCpus",
    "slot_memory_mb": "MemoryProvisioned",
    "sampled_rss_kb": "ResidentSetSize_RAW",
    "rounded_rss_kb": "ResidentSetSize",
    "memory_usage_mb": "MemoryUsage",
    "user_cpu_seconds": "RemoteUserCpu",
    "system_cpu_seconds": "RemoteSysCpu",
    "submitted": "QDate",
    "first_start": "JobStartDate",
    "run_start": "JobCurrentStartDate",
    "input_start": "JobCurrentStartTransferInputDate",
    "input_end": "JobCurrentFinishTransferInputDate",
    "execution_start": "JobCurrentStartExecutingDate",
    "output_start": "JobCurrentStartTransferOutputDate",
    "output_end": "JobCurrentFinishTransferOutputDate",
    "completed": "CompletionDate",
    "left_queue": "EnteredCurrentStatus",
}
_TIMES = [field for field, name in JOB_FIELDS.items() if name.endswith(("Date", "CurrentStatus"))]
STATUSES = {codes.REMOVED: "removed", codes.COMPLETED: "completed"}
_STATUS_CODES = {name: code for code, name in STATUSES.items()}


def job_record(ad: Ad, extra_attributes: Sequence[str] = ()) -> dict[str, object]:
    def value(name: str) -> object:
        found = ad.get(name)
        return _for_json(evaluate_attribute(ad, name) if isinstance(found, Expression) else found)

    cluster, process = ad.integer("ClusterId"), ad.integer("ProcId")
    if cluster is None or process is None:
        raise ValueError("it has no ClusterId and ProcId")
    exit_field, exit_attribute = (
        ("exit_signal", "ExitSignal") if ad.boolean("ExitBySignal") else ("exit_code", "ExitCode")
    )
    status = STATUSES.get(ad.integer("JobStatus") or 0)
    record = {
        "schema": SCHEMA,
        "id": value("GlobalJobId") or f"#{cluster}.{process}#{value('QDate')}",
        "job_id": f"{cluster}.{process}",
        "status": status,
        exit_field: value(exit_attribute) if status == "completed" else None,
        **{field: value(attribute) for field, attribute in JOB_FIELDS.items()},
    }
    request, slot = _number(record["request_memory_mb"]), _number(record["slot_memory_mb"])
    if isinstance(ad.get("RequestMemory"), Expression) and request > 0:
        record["request_memory_mb"] = trust.request_of_run(request, slot)
    if not isinstance(ad.get("RequestDisk"), (int, float)):  # the default follows the usage
        record["request_disk_kb"] = None
    if trust.are_this_runs(_number(value("ChirpUsageRunStart")), _number(record["run_start"])):
        record.update(as_fields({attribute: value(attribute) for attribute in ATTRIBUTES.values()}))
        if record.get("is_final") is False:
            mark_lower_bound(record)
    for field in _TIMES:  # HTCondor writes 0 or -1 for never
        if not (isinstance(time := record[field], (int, float)) and time > 0):
            record[field] = None
    record["attributes"] = {name: found for name in extra_attributes if (found := value(name)) is not None} or None
    return {field: found for field, found in record.items() if found is not None}


def _number(value: object) -> float:
    return value if isinstance(value, (int, float)) else math.nan


def _for_json(value: object) -> object:
    if isinstance(value, str):
        return value.encode("utf-8", "surrogateescape").decode("utf-8", "replace")
    if isinstance(value, list):
        return [_for_json(item) for item in value]
    if isinstance(value, dict):
        return {name: _for_json(item) for name, item in value.items()}
    return value if isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)) else None


def attributes_of_record(record: Mapping[str, object]) -> dict[str, object]:
    """A job's record, or a run's from syslog or `condor-hooks run`, as the attributes that it stands for."""
    extra = record.get("attributes")
    attributes = dict(extra) if isinstance(extra, dict) else {}
    attributes.update({attribute: record.get(field) for field, attribute in JOB_FIELDS.items()})
    attributes.update(as_attributes(dict(record)))
    cluster, _, process = str(record.get("job_id", "0.0")).partition(".")
    attributes.update(ClusterId=int(cluster), ProcId=int(process), ExitBySignal="exit_signal" in record)
    attributes.update(ExitCode=record.get("exit_code"), ExitSignal=record.get("exit_signal"))
    if "id" in record:
        has_ended = any(record.get(field) not in (None, "") for field in ("exit_code", "exit_signal", "completed"))
        status = str(record.get("status") or "").strip().lower() or ("completed" if has_ended else "removed")
        if status not in _STATUS_CODES:
            raise ValueError(f"its status is {status[:20]!r}, not completed or removed")
        attributes.update(GlobalJobId=record["id"], JobStatus=_STATUS_CODES[status])
    else:
        start, seconds = record.get("run_start", 1), record.get("wall_seconds")
        is_over = record.get("end") in ("exit", "signal")
        attributes["JobStatus"] = codes.COMPLETED if is_over else codes.REMOVED
        attributes["GlobalJobId"] = f"{record['global_job_id']}#{start}" if "global_job_id" in record else None
        attributes.update(JobCurrentStartDate=start, ChirpUsageRunStart=start)
        if isinstance(start, (int, float)) and isinstance(seconds, (int, float)):
            attributes["CompletionDate"] = start + seconds
        if record.get("end") == "oom":
            attributes["LastHoldReasonCode"] = codes.OUT_OF_RESOURCES
    return {name: value for name, value in attributes.items() if value is not None}
