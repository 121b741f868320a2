"""A tmpfs file that is written and deleted between two samples of a cgroup.

It takes no page faults, and an earlier high-water mark hides it. But it is no larger than what the job wrote meanwhile.
"""

from __future__ import annotations

from ..sources import tmpfs
from ..sources.writes import Writes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ..sources.cgroup import MemorySample


class BriefFiles:
    """`ceiling_kb` is the most that the job can have held with such files."""

    def __init__(self, folders: list[str], pids_now: Callable[[], list[int]]) -> None:
        self.ceiling_kb = 0
        self._folders = folders
        self._pids_now = pids_now
        self._changed_at = tmpfs.changed_at(folders)
        self._held_something = False
        self._written_kb = self._shared_kb = self._private_kb = 0

    def add(self, now: MemorySample, thorough: bool) -> None:
        private_before, self._private_kb = self._private_kb, now.held - now.shared
        changed_before, self._changed_at = self._changed_at, tmpfs.changed_at(self._folders)
        names_have_changed = changed_before != self._changed_at
        if not names_have_changed and not thorough:  # asking every process what it wrote is the costly part
            return
        written_kb = Writes.of_job(self._pids_now()).elsewhere_kb
        # A file that is already there, or one in a subfolder, can grow and shrink with no change of these names.
        if names_have_changed or self._held_something:
            in_files_kb = self._shared_kb + written_kb - self._written_kb
            ceiling_kb = max(private_before, self._private_kb) + in_files_kb
            self.ceiling_kb = max(self.ceiling_kb, min(ceiling_kb, now.peak or ceiling_kb))
        self._written_kb, self._shared_kb = written_kb, now.shared
        self._held_something = tmpfs.hold_something(self._folders)
