"""Readers for /proc. A process can vanish at any moment, so each returns nothing instead of raising."""

from __future__ import annotations

import os
import time

STARTER = b"condor_starter"
OUR_NAME = b"condor-hooks"
_PF_EXITING = 4
PAGE_KB = os.sysconf("SC_PAGE_SIZE") // 1024
TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")


def read(path: str) -> bytes:
    """A kernel file's content, or b"" if it cannot be read."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            data = b""
            while chunk := os.read(descriptor, 1 << 14):
                data += chunk
            return data
        finally:
            os.close(descriptor)
    except OSError:
        return b""


def number(text: bytes, key: bytes) -> int | None:
    """The number after `key` in a file of "key number" lines. `key` ends with its separator."""
    start = 0 if text.startswith(key) else text.find(b"\n" + key) + 1
    if not text.startswith(key, start):
        return None
    start += len(key)
    words = text[start : start + 32].split(None, 1)
    return int(words[0]) if words and words[0].isdigit() else None


class Stat:
    """The fields of /proc/PID/stat that the meter uses."""

    def __init__(self, text: bytes) -> None:
        head, _, tail = text.rpartition(b") ")  # the command's name may hold anything
        fields = tail.split()
        self.command = head.partition(b" (")[2]
        # A process whose first thread has ended shows as a zombie while the others run.
        self.is_zombie = fields[0] in (b"Z", b"X") and int(fields[17]) <= 1
        self.parent = int(fields[1])
        self.group = int(fields[2])
        self.session = int(fields[3])
        self.is_exiting = bool(int(fields[6]) & _PF_EXITING)
        self.reaped_faults = int(fields[8])  # grows with each child that it has waited for
        self.cpu_seconds = sum(map(int, fields[11:15])) / TICKS_PER_SECOND
        self.reaped_cpu_seconds = (int(fields[13]) + int(fields[14])) / TICKS_PER_SECOND
        self.started = int(fields[19])

    def age(self) -> float:
        """The seconds since the process started."""
        return time.clock_gettime(time.CLOCK_BOOTTIME) - self.started / TICKS_PER_SECOND


def stat(pid: int) -> Stat | None:
    try:
        return Stat(read(f"/proc/{pid}/stat"))
    except (IndexError, ValueError):
        return None


class Memory:
    """A process's resident memory. `held` leaves out mapped files, and `high_water` does not."""

    def __init__(self, status: bytes) -> None:
        self.held = (number(status, b"RssAnon:") or 0) + (number(status, b"RssShmem:") or 0)
        self.files = number(status, b"RssFile:") or 0
        self.high_water = number(status, b"VmHWM:") or 0
        self.parent = number(status, b"PPid:")


def memory(pid: int) -> Memory | None:
    status = read(f"/proc/{pid}/status")
    if b"\nVmHWM:" not in status:  # gone, a zombie, or only its first thread has ended
        status = read(f"/proc/{pid}/task/{max(numbered(f'/proc/{pid}/task'), default=pid)}/status")
    return Memory(status) if b"\nVmHWM:" in status else None


def proportional_kb(pid: int, mapped_files_kb: int) -> int | None:
    """Like `Memory.held`, with each shared page divided among those who map it."""
    rollup = read(f"/proc/{pid}/smaps_rollup")
    anonymous, total = number(rollup, b"Pss_Anon:"), number(rollup, b"Pss:")
    if anonymous is not None:
        return anonymous + (number(rollup, b"Pss_Shmem:") or 0)
    return None if total is None else max(total - mapped_files_kb, 0)  # before Linux 5.3


def environment(pid: int | str) -> dict[bytes, bytes]:
    """The environment that a process was started with."""
    pairs = (entry.partition(b"=") for entry in read(f"/proc/{pid}/environ").split(b"\0"))
    return {name: value for name, equals, value in pairs if name and equals}


def arguments(pid: int) -> list[bytes]:
    return read(f"/proc/{pid}/cmdline").split(b"\0")[:-1]


def owner(pid: int) -> int | None:
    return number(read(f"/proc/{pid}/status"), b"Uid:")


def all_pids() -> list[int]:
    return numbered("/proc")


def last_pid() -> bytes:
    """A value that changes whenever a process or thread starts on this machine."""
    return read("/proc/loadavg").rpartition(b" ")[2]


def listed_children(pid: int) -> list[int]:
    """The children of a process's first thread, zombies too, if the kernel lists them."""
    return [int(child) for child in read(f"/proc/{pid}/task/{pid}/children").split()]


def children(pid: int) -> list[int]:
    """The children of a process with one thread."""
    listed = listed_children(pid)
    if listed or os.access(f"/proc/{pid}/task/{pid}/children", os.R_OK):
        return listed
    # With hidepid, another user's process is hidden, but our own that are its children are not.
    return [other for other in all_pids() if (found := stat(other)) and found.parent == pid]


def rename_self() -> None:
    """So that a job's `killall python3` does not find us."""
    try:
        with open("/proc/self/comm", "wb", buffering=0) as name:
            name.write(OUR_NAME)
    except OSError:
        pass


def pid_namespace_depth(pid: int) -> int:
    return len(read(f"/proc/{pid}/status").partition(b"\nNSpid:")[2].partition(b"\n")[0].split())


def numbered(folder: str) -> list[int]:
    try:
        return [int(name) for name in os.listdir(folder) if name.isdigit()]
    except OSError:
        return []
