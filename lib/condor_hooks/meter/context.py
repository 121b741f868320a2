"""What HTCondor tells us about the job: its ad, the machine's, and the environment."""

from __future__ import annotations

import os
import stat

from ..classads import Ad, clean_text, read_ad
from ..htcondor.codes import LOCAL
from ..htcondor.hazards import parse_version
from ..record.figures import ATTRIBUTES
from ..record.runs import SCHEMA
from ..system import procfs
from ..system.syslog import Syslog

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping

    from ..htcondor.hazards import Version
    from ..record.runs import Record

_JOB_NAMES = (
    *ATTRIBUTES.values(),
    *("ClusterId", "ProcId", "GlobalJobId", "Owner", "JobCurrentStartDate", "JobUniverse", "JobPid"),
    *("WantIOProxy", "WantRemoteUpdates", "WantDocker", "DockerImage", "InteractiveJob", "PreCmd"),
    *("RequestMemory", "ExitBySignal", "ExitCode", "ExitSignal"),
    *("WantFTOnCheckpoint", "SuccessCheckpointExitCode", "SuccessCheckpointExitSignal"),
    *("OnExitRemove", "OnExitHold", "KillSig", "RemoveKillSig", "HoldKillSig", "JobMaxVacateTime"),
    *("CondorGroupDir", "CondorHooksStackSize"),
)
_MACHINE_NAMES = (
    *("Name", "Memory", "MachineMaxVacateTime", "CondorVersion"),
    *("CondorHooksRoute", "CondorHooksSyslogSocket"),
)
CONTAINER_PARENTS = (b"Apptainer runtime", b"Singularity runtime")
_CONTAINER_RUNTIMES = {b"apptainer": "apptainer", b"singularity": "apptainer", b"docker": "docker", b"podman": "docker"}


def read_ad_file(path: str | None, names: Iterable[str]) -> Ad:
    """An empty ad if the file cannot be read."""
    try:
        descriptor = os.open(path or "", os.O_RDONLY | os.O_NONBLOCK)
        try:
            return read_ad(descriptor, names) if stat.S_ISREG(os.fstat(descriptor).st_mode) else Ad()
        finally:
            os.close(descriptor)
    except OSError:
        return Ad()


def other_job_is_running(job_pids: bytes) -> bool:
    """Whether `_CONDOR_JOB_PIDS` names a living job, as it does for condor_ssh_to_job."""
    return any(pid.isdigit() and procfs.stat(int(pid)) for pid in job_pids.split())


def read_hook_input() -> Ad:
    return read_ad(0, _JOB_NAMES)


class Job:
    """A job as seen from an environment that the starter made. Outside HTCondor all is empty."""

    def __init__(self, environment: Mapping[bytes, bytes], ad: Ad | None = None) -> None:
        self._environment = environment
        self.scratch = self._variable(b"_CONDOR_SCRATCH_DIR")
        self.ad = read_ad_file(self.starter_file(b"_CONDOR_JOB_AD", ".job.ad"), _JOB_NAMES) if ad is None else ad
        self.machine = read_ad_file(self.starter_file(b"_CONDOR_MACHINE_AD", ".machine.ad"), _MACHINE_NAMES)
        self.chirp_config = self.starter_file(b"_CONDOR_CHIRP_CONFIG", ".chirp.config")
        cluster, process = self.ad.integer("ClusterId"), self.ad.integer("ProcId")
        self.id = None if cluster is None or process is None else f"{cluster}.{process}"
        self.log = Syslog(f"job {self.id or 'in ' + str(self.scratch)}", self.machine.string("CondorHooksSyslogSocket"))

    @property
    def htcondor_version(self) -> Version | None:
        return parse_version(self.machine.string("CondorVersion") or "")

    @property
    def is_local(self) -> bool:
        return self.ad.integer("JobUniverse") == LOCAL

    @property
    def is_ssh_session(self) -> bool:
        """For condor_ssh_to_job the starter runs an sshd beside the job, under the job's wrapper."""
        return other_job_is_running(self._environment.get(b"_CONDOR_JOB_PIDS", b""))

    @property
    def is_measurable(self) -> bool:
        """The local universe has no chirp, Docker's processes are not the starter's, and a shell is no job."""
        is_docker = self.ad.boolean("WantDocker") or self.ad.string("DockerImage")
        return not (self.is_local or is_docker or self.ad.boolean("InteractiveJob"))

    @property
    def takes_immediate_updates(self) -> bool:
        name = "WantRemoteUpdates" if "WantRemoteUpdates" in self.ad else "WantIOProxy"
        return self.ad.get(name) not in (None, False)  # an expression is worth a try

    @property
    def restarts_itself(self) -> bool:
        """After a checkpoint the starter runs the program again, within the same run."""
        return bool(self.ad.boolean("WantFTOnCheckpoint"))

    @property
    def may_retry(self) -> bool:
        return self.ad.get("OnExitRemove") not in (None, True) or self.ad.get("OnExitHold") not in (None, False)

    @property
    def marker(self) -> tuple[bytes, bytes] | None:
        """A variable by which to know the job's orphans."""
        return (b"_CONDOR_SCRATCH_DIR", os.fsencode(self.scratch)) if self.scratch else None

    def new_record(self, route: str) -> Record:
        fields = {
            "schema": SCHEMA,
            "job_id": self.id,
            "global_job_id": self.ad.string("GlobalJobId"),
            "owner": self.ad.string("Owner"),
            "host": os.uname().nodename,
            "slot": self.machine.string("Name"),
            "slot_memory_mb": self.machine.integer("Memory"),
            "run_start": self.ad.integer("JobCurrentStartDate"),
            "route": route,
            "is_final": False,
        }
        known = {name: value for name, value in fields.items() if value is not None}
        return {name: clean_text(value, 200) if isinstance(value, str) else value for name, value in known.items()}

    def container_runtime(self, program: bytes) -> str | None:
        """The runtime that `program`, the job's top process, is."""
        by_name = _CONTAINER_RUNTIMES.get(os.path.basename(program))
        return by_name or ("apptainer" if program.startswith(CONTAINER_PARENTS) else None)

    def starter_file(self, variable: bytes, name: str) -> str | None:
        """A file that the starter wrote. The variable may be unset as yet, or name the path inside a container."""
        places = [self._variable(variable)]
        if self.scratch:
            places += (f"{self.scratch}/{folder}{name}" for folder in ("../htcondor/", "../user/", ""))
        return next((place for place in places if place and os.path.exists(place)), None)

    def _variable(self, name: bytes) -> str | None:
        return os.fsdecode(self._environment.get(name, b"")) or None
