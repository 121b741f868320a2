"""What HTCondor tells us about the job: its ad, the machine's, and the environment."""

from __future__ import annotations

import os
import stat

from ..classads import Ad, read_ad
from ..syslog import Syslog

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping

    from ..hazards import Version

# The record's fields as job attributes. There may be 20: the snippet adds that many delayed names.
ATTRIBUTES = {
    "run_start": "ChirpUsageRunStart",
    "pid": "ChirpJobPid",
    "pids": "ChirpJobPids",
    "rss_kb": "ChirpRssKb",
    "peak_rss_kb": "ChirpPeakRssKb",
    "peak_rss_source": "ChirpPeakRssSource",
    "peak_rss_is_lower_bound": "ChirpPeakRssIsLowerBound",
    "peak_rss_may_include_files": "ChirpPeakRssMayIncludeFiles",
    "cpu_seconds": "ChirpCpuSeconds",
    "read_kb": "ChirpReadKb",
    "written_kb": "ChirpWrittenKb",
    "peak_swap_kb": "ChirpPeakSwapKb",
    "peak_processes": "ChirpPeakProcesses",
    "oom_kills": "ChirpOomKills",
    "stall_seconds": "ChirpStallSeconds",
    "container_runtime": "ChirpContainerRuntime",
    "exec_errno": "ChirpExecErrno",
    "end": "ChirpRunEnd",
    "is_final": "ChirpUsageIsFinal",  # last, so that it is never true before the figures are in
}

_JOB_NAMES = (
    *ATTRIBUTES.values(),
    *("ClusterId", "ProcId", "GlobalJobId", "Owner", "JobCurrentStartDate", "JobUniverse", "JobPid"),
    *("WantIOProxy", "WantRemoteUpdates", "WantDocker", "DockerImage", "InteractiveJob", "PreCmd"),
    *("RequestMemory", "ExitBySignal", "ExitCode", "ExitSignal"),
    *("WantFTOnCheckpoint", "SuccessCheckpointExitCode", "SuccessCheckpointExitSignal"),
    *("OnExitRemove", "OnExitHold", "KillSig", "RemoveKillSig", "HoldKillSig", "JobMaxVacateTime"),
    "CondorGroupDir",
)
_MACHINE_NAMES = (
    *("Name", "Memory", "MachineMaxVacateTime", "CondorVersion"),
    *("CondorHooksRoute", "CondorHooksSyslogSocket"),
)
_LOCAL_UNIVERSE = 12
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
        """The worker's, from "$CondorVersion: 23.9.6 2024-08-08 $"."""
        try:
            major, minor, patch = map(int, (self.machine.string("CondorVersion") or "").split()[1].split("."))
        except (IndexError, ValueError):
            return None
        return major, minor, patch

    @property
    def is_local(self) -> bool:
        return self.ad.integer("JobUniverse") == _LOCAL_UNIVERSE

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

    def container_runtime(self, program: bytes) -> str | None:
        """The runtime that `program`, the job's top process, is."""
        by_name = _CONTAINER_RUNTIMES.get(os.path.basename(program))
        in_container = program.startswith((b"Apptainer runtime", b"Singularity runtime"))
        return by_name or ("apptainer" if in_container else None)

    def starter_file(self, variable: bytes, name: str) -> str | None:
        """A file that the starter wrote. The variable may be unset as yet, or name the path inside a container."""
        places = [self._variable(variable)]
        if self.scratch:
            places += (f"{self.scratch}/{folder}{name}" for folder in ("../htcondor/", "../user/", ""))
        return next((place for place in places if place and os.path.exists(place)), None)

    def _variable(self, name: bytes) -> str | None:
        return os.fsdecode(self._environment.get(name, b"")) or None
