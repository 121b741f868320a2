"""A job, as the diagnosis keeps it."""

from __future__ import annotations

import os
from typing import Any, NamedTuple

from .. import selection
from ..dags.dag import Dag
from ..htcondor import codes
from ..jobs.ad import Ad, Attributes
from ..jobs.holds import Cause, Stop
from ..jobs.outcome import State
from ..sizing import run
from ..sizing.run import JobId, Run, run_of
from ..system.rights import uid_of
from ..workflows.plain import SUBMIT_FILE
from .site_causes import SiteCause, cause_of

_KEPT_OF_ALL = Attributes(
    numbers=("DAGManJobId", "JobUniverse"),
    times=("EnteredCurrentStatus",),
    texts=("DAGNodeName", "DAGManNodesLog", "LastRemoteHost", "Iwd", "Err"),
)
_KEPT_UNLESS_SUCCEEDED = Attributes(
    numbers=(
        *("ExitCode", "ExitBySignal", "ExitSignal", "VacateReasonCode", "VacateReasonSubCode"),
        *("NumShadowStarts", "NumJobStarts", "NumJobCompletions", "NumJobReconnects", "NumHolds"),
        *("MemoryProvisioned", "DiskProvisioned", "RemoteUserCpu", "RemoteSysCpu", "CPUsUsage"),
        *("AllowedExecuteDuration", "AllowedJobDuration", "MaxRuntime", "BatchRuntime"),
        *("JobStatus", "TransferringInput", "WantDocker", "ChirpUsageRunStart"),
        *("DAG_NodesTotal", "DAG_NodesReady", "DAG_NodesUnready", "DAG_NodesPrerun", "DAG_NodesFutile"),
    ),
    times=("JobCurrentStartExecutingDate", "StatsLastUpdateTimeStarter", "DAG_AdUpdateTime"),
    texts=(
        *("Cmd", "Arguments", "RemoteHost", "VacateReason", "LastShadowException", "ChirpTimeline"),
        *("AutoSizeReason", "AutoSizeTried", "x509userproxy", "ContainerImage", "DockerImage"),
        *("JobFlavour", "JobDurationCategory", "JobSubmitFile", "TransferInput", "TransferOutput"),
    ),
    values=("NumVacatesByReason", "NumHoldsByReason"),
)
ATTRIBUTES = run.ATTRIBUTES + selection.ATTRIBUTES + _KEPT_OF_ALL + _KEPT_UNLESS_SUCCEEDED
_NAMES_OF_ALL, _ALL_NAMES = _KEPT_OF_ALL.names, (_KEPT_OF_ALL + _KEPT_UNLESS_SUCCEEDED).names


class _SparseAd(dict[str, Any]):
    """A whole ad takes 5 KB, and most of its values are None."""

    def __missing__(self, name: str) -> None:
        if name not in _ALL_NAMES:
            raise KeyError(name)


class Job(NamedTuple):
    run: Run
    ad: Ad  # the attributes that this module keeps
    workflow: str  # its DAG, its batch, its program or its manager
    is_in_queue: bool  # of the schedd that was asked, so that a command can reach it
    site_cause: SiteCause | None = None

    # What its workflow knows of it.
    is_past: bool = False  # a later try or run has taken its place, or it only ended with its workflow
    dag: Dag | None = None
    files_uid: int | None = None
    own_log: str | None = None  # a file that says more than its standard error
    meant_mb: int | None = None  # the memory that its author asked the workflow manager for, in vain

    @property
    def uid(self) -> int:
        """Whose rights its files are read with. An event log does not name a job's owner."""
        of_workflow = self.dag.uid if self.dag else self.files_uid
        return uid_of(self.run.kind.owner) if self.run.kind.owner or of_workflow is None else of_workflow

    @property
    def id(self) -> JobId:
        return self.run.id

    @property
    def state(self) -> State:
        return self.run.outcome.state

    @property
    def is_dagman(self) -> bool:
        return self.ad["JobUniverse"] == codes.SCHEDULER and (self.ad["Cmd"] or "").endswith("condor_dagman")

    @property
    def node(self) -> tuple[int, str] | None:
        """Its DAG's cluster, and its name there."""
        return (int(self.ad["DAGManJobId"] or 0), self.ad["DAGNodeName"]) if self.ad["DAGNodeName"] else None

    @property
    def machine(self) -> str | None:
        """Of its last run."""
        slot = self.ad["RemoteHost"] or self.ad["LastRemoteHost"]
        return slot.rpartition("@")[2] if slot else None

    @property
    def stop(self) -> Stop:
        return self.run.outcome.told or Stop(Cause.OTHER)

    @property
    def can_be_released(self) -> bool:
        return self.is_in_queue and self.state is State.HELD

    def path(self, attribute: str) -> str | None:
        name = self.ad[attribute]
        path = os.path.join(self.ad["Iwd"] or "", name) if name else ""
        return path if os.path.isabs(path) and path != os.devnull else None


def job_of(ad: Ad, is_in_queue: bool, causes: tuple[SiteCause, ...] = ()) -> Job:
    judged = run_of(ad)
    needs_little = judged.outcome.state is State.SUCCEEDED and ad["JobUniverse"] != codes.SCHEDULER
    kept = _SparseAd(
        (name, ad[name]) for name in (_NAMES_OF_ALL if needs_little else _ALL_NAMES) if ad[name] is not None
    )
    return Job(judged, kept, workflow_of(ad, judged), is_in_queue, cause_of(ad, causes))


def workflow_of(ad: Ad, judged: Run) -> str:
    if ad["DAGManJobId"] is not None:
        return str(ad["JobBatchName"] or f"DAG {ad['DAGManJobId']:.0f}")
    if ad["JobUniverse"] == codes.SCHEDULER and ad["JobBatchName"]:  # DAGMan goes with its nodes
        return str(ad["JobBatchName"])
    if judged.kind.manager != SUBMIT_FILE.name:
        return judged.kind.manager
    return os.path.basename(judged.kind.step) if judged.kind.attribute == "Cmd" else judged.kind.step
