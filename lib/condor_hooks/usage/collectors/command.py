"""The name of the process that held the most memory at the peak."""

from __future__ import annotations

from ...system import procfs
from ..collector import Collector, Subject

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..memory.gauge import Ending

_LOOK_AGAIN = 1.1  # when the peak has grown by this
_AT_PEAK = 0.8


def safe_name(name: bytes) -> str:
    """A process names itself, and a backslash, a line break or `$$(` in a string harms the job."""
    text = name.decode("utf-8", "replace")
    return "".join(char if char.isprintable() and char not in '\\"$' else "?" for char in text)


class Command(Collector):
    def __init__(self, job: Subject) -> None:
        super().__init__(job)
        self._looked_at_kb = 0
        self._named_at_kb = 0

    def sample(self, thorough: bool) -> None:
        gauge = self.job.gauge
        peak_kb = (gauge.peak() or (0,))[0]
        is_rising = peak_kb > self._looked_at_kb
        if peak_kb > _LOOK_AGAIN * self._looked_at_kb or (is_rising and (thorough or not gauge.is_climbing)):
            self._looked_at_kb = peak_kb
            self._look(peak_kb)

    def finish(self, ending: Ending | None) -> None:
        is_alone = ending and not ending.had_children and self.job.gauge.most_processes <= 1
        if not (is_alone and self._named_at_kb > 1024):  # or it is the same program, at a peak that no sample saw
            self.sample(thorough=True)

    def _look(self, peak_kb: int) -> None:
        processes = {pid: memory for pid in self.job.pids_now() if (memory := procfs.memory(pid))}
        if (self.job.gauge.rss_kb or 0) >= _AT_PEAK * peak_kb:
            sizes = {pid: memory.held for pid, memory in processes.items()}
        else:  # the peak is over, and only a process that held most of it can be told by its mark
            sizes = {
                pid: memory.high_water for pid, memory in processes.items() if memory.high_water >= _AT_PEAK * peak_kb
            }
        if sizes and (found := procfs.stat(max(sizes, key=sizes.__getitem__))) and found.command:
            self.figures["peak_command"], self._named_at_kb = safe_name(found.command), peak_kb
        elif peak_kb > 2 * self._named_at_kb:
            self.figures.pop("peak_command", None)


COLLECTOR = Command
