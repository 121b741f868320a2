"""The suite's own JSON records, as the ads that they stand for. docs/records.md describes them."""

from __future__ import annotations

from collections.abc import Mapping

from ...htcondor import codes
from ...record.figures import as_attributes
from ..ad import unix_time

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
STATUSES = {codes.REMOVED: "removed", codes.COMPLETED: "completed"}
_STATUS_CODES = {name: code for code, name in STATUSES.items()}


def attributes_of_record(record: Mapping[str, object]) -> dict[str, object]:
    """A job's record, or a run's from syslog or `condor-hooks run`, as the attributes that it stands for."""
    attributes: dict[str, object] = {}
    for more in (record.get("attributes"), record.get("ad")):
        attributes.update(more if isinstance(more, dict) else {})
    attributes.update({attribute: record.get(field) for field, attribute in JOB_FIELDS.items()})
    attributes.update(as_attributes(dict(record)))
    has_signal = record.get("exit_signal") not in (None, "")
    cluster, _, process = str(record.get("job_id", "0.0")).partition(".")
    attributes.update(ClusterId=int(cluster), ProcId=int(process), ExitBySignal=has_signal)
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
        attributes["NumJobStarts"] = 1
        attributes["GlobalJobId"] = f"{record['global_job_id']}#{start}" if "global_job_id" in record else None
        attributes.update(JobCurrentStartDate=start, ChirpUsageRunStart=start)
        if seconds is not None:
            attributes["CompletionDate"] = unix_time(float(str(start))) + float(str(seconds))
        if record.get("end") == "oom":
            attributes.update(LastHoldReasonCode=codes.OUT_OF_RESOURCES, LastJobStatus=codes.HELD)
    return {name: value for name, value in attributes.items() if value is not None}
