"""What the job's own processes use of its GPUs.

NVML is called in a process of its own, sources/nvml.py: a thread that hung in the driver would keep the job's
wrapper from ending. Nothing here waits for it.
"""

from __future__ import annotations

import os
import sys

from ..collector import Collector, Subject, starters_ad

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..memory.gauge import Ending

READER = [sys.executable, "-I", os.path.join(os.path.dirname(os.path.dirname(__file__)), "sources", "nvml.py")]
_FIRST_PID_NAMESPACE = "pid:[4026531836]"
_NO_GPU = "10000"  # what HTCondor gives a job without a GPU, on a node that has some
_ENOUGH_SECONDS = 10  # to say that a GPU was not used
_SILENCE_SECONDS = 30
_SIGKILL = 9


def assigned_gpus(environment: dict[bytes, bytes]) -> str:
    """Outside HTCondor, all that the machine has."""
    if b"_CONDOR_SCRATCH_DIR" not in environment or b"_CONDOR_JOB_AD" not in environment:
        return "all" if os.path.exists("/dev/nvidiactl") else ""
    assigned = os.fsdecode(environment.get(b"_CONDOR_AssignedGPUs", b""))
    if assigned in ("", _NO_GPU):
        return ""
    # A site may choose its own word for no GPU, so the slot's ad decides.
    slot = starters_ad(environment, b"_CONDOR_MACHINE_AD", ("Name", "AssignedGPUs"))
    return assigned if slot.string("AssignedGPUs") or "Name" not in slot else ""


def sees_the_drivers_pids() -> bool:
    return os.readlink("/proc/self/ns/pid") == _FIRST_PID_NAMESPACE


class Gpu(Collector):
    def __init__(self, job: Subject) -> None:
        super().__init__(job)
        self._pipe: int | None = None
        self._buffer = b""
        self._job_pids: set[int] = set()
        self._seconds = self._busy_seconds = 0.0
        self._peak_kb = 0
        self._unknown: set[str] = set()
        if (gpus := assigned_gpus(job.environment)) and sees_the_drivers_pids():
            self._start(gpus)

    def _start(self, gpus: str) -> None:
        self._pipe, writer = os.pipe()
        os.set_blocking(self._pipe, False)
        streams = [
            (os.POSIX_SPAWN_DUP2, writer, 1),
            (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDWR, 0),
            (os.POSIX_SPAWN_DUP2, 0, 2),
        ]
        try:
            self._pid = os.posix_spawn(READER[0], [*READER, gpus], {}, file_actions=streams, setpgroup=0, setsigmask=())
        finally:
            os.close(writer)
        self.job.gauge.helpers.add(self._pid)
        self.job.tree.leave_out(self._pid)

    def sample(self, thorough: bool) -> None:
        if self._pipe is None:
            return
        self._job_pids.update(self.job.gauge.pids)
        try:
            *rounds, self._buffer = (self._buffer + os.read(self._pipe, 1 << 16)).split(b"\n")
        except BlockingIOError:
            return
        if rounds:
            self._job_pids.update(self.job.pids_now())
        for line in rounds:
            self._add(*line.decode().split(" "))

    def _add(self, seconds: str, *processes: str) -> None:
        """Each process is `pid:KiB:percent`, with `-` for what the driver does not know, and pid 0 for the device."""
        if seconds == "error":
            raise OSError(f"no GPU figures: {' '.join(processes)}")
        ours = [
            words for process in processes if int((words := process.split(":"))[0]) in self._job_pids or words[0] == "0"
        ]
        self._unknown.update(
            field for _, *values in ours for field, value in zip(("memory", "usage"), values) if value == "-"
        )
        self._peak_kb = max(self._peak_kb, sum(int(size) for _, size, _ in ours if size != "-"))
        self._seconds += float(seconds)
        self._busy_seconds += float(seconds) * sum(float(percent) for *_, percent in ours if percent != "-") / 100

    def finish(self, ending: Ending | None) -> None:
        if self._pipe is None:
            return
        try:
            self.sample(thorough=True)
        finally:
            os.close(self._pipe)
            self._stop_reader()
        # If the driver fell silent, what it said until then is not the whole.
        if self._seconds < self.job.age() - _SILENCE_SECONDS or self.job.missed_start:
            raise TimeoutError("no GPU figures: the driver did not answer for the whole run")
        if self._peak_kb or self._seconds >= _ENOUGH_SECONDS:
            known = {
                "memory": ("peak_gpu_memory_kb", self._peak_kb),
                "usage": ("gpu_usage", round(self._busy_seconds / max(self._seconds, 1), 3)),
            }
            self.figures.update(pair for name, pair in known.items() if name not in self._unknown)

    def _stop_reader(self) -> None:
        try:
            if os.waitpid(self._pid, os.WNOHANG) == (0, 0):  # still our child, so the number is still its own
                os.kill(self._pid, _SIGKILL)
        except OSError:
            pass


COLLECTOR = Gpu
