"""One look at how much disk a job's scratch folder takes."""

from __future__ import annotations

import os
import stat
import time

from ...system import procfs

MOST_ENTRIES, LONGEST_SCAN = 200_000, 2.0


class Scan:
    """The blocks in use under a folder, and in files that were deleted there but are still open."""

    def __init__(self, scratch: str, pids: list[int]) -> None:
        self.kb = 0
        self.is_whole = True
        self._counted: set[tuple[int, int]] = set()
        self._entries = 0
        self._deadline = time.monotonic() + LONGEST_SCAN
        top = os.stat(scratch)
        self._device = top.st_dev
        self.folders_changed_at = top.st_ctime_ns  # when a name last came or went
        self._walk([scratch])
        # The starter mounts folders of the scratch folder over these two.
        private = (folder for folder in ("/tmp", "/var/tmp") if os.path.isdir(scratch + folder))
        prefixes = tuple(f"{folder}/" for folder in (scratch, *private))
        for pid in pids:
            self._add_deleted(pid, prefixes)

    def _has_time(self) -> bool:
        self._entries += 1
        self.is_whole &= (has_time := self._entries <= MOST_ENTRIES and time.monotonic() < self._deadline)
        return has_time

    def _add(self, status: os.stat_result) -> bool:
        """False for what was counted under another name, and for a mount. On an overlay only folders tell that."""
        identity = status.st_dev, status.st_ino
        if (stat.S_ISDIR(status.st_mode) and status.st_dev != self._device) or identity in self._counted:
            return False
        if status.st_nlink != 1:
            self._counted.add(identity)
        if stat.S_ISDIR(status.st_mode):
            self.folders_changed_at = max(self.folders_changed_at, status.st_ctime_ns)
        self.kb += status.st_blocks // 2
        return True

    def _walk(self, folders: list[str]) -> None:
        while folders and self._has_time():
            try:
                with os.scandir(folders.pop()) as entries:
                    for entry in entries:
                        if not self._has_time():
                            return
                        try:
                            if self._add(entry.stat(follow_symlinks=False)) and entry.is_dir(follow_symlinks=False):
                                folders.append(entry.path)
                        except FileNotFoundError:
                            continue
            except FileNotFoundError:
                continue
            except OSError:
                self.is_whole = False

    def _add_deleted(self, pid: int, prefixes: tuple[str, ...]) -> None:
        for descriptor in procfs.numbered(f"/proc/{pid}/fd"):
            if not self._has_time():
                return
            try:
                # By its name first: a stat could hang on a file elsewhere.
                name = os.readlink(path := f"/proc/{pid}/fd/{descriptor}")
                if name.endswith(" (deleted)") and name.startswith(prefixes) and not (status := os.stat(path)).st_nlink:
                    self._add(status)
            except OSError:
                continue
