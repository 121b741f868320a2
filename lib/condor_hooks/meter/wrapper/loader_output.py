"""The loader obeys the job's variables as it starts env and bash. What it writes then is not the job's output."""

from __future__ import annotations

import os

_COMPLAINTS = (b"ERROR: ld.so: ", b"/bin/bash: ", b"warning: debug option ")
_OUR_PROGRAMS = 2  # env and bash
_MOST_BYTES = 1 << 14
_MOST_DEBUG_BYTES = 1 << 24  # LD_DEBUG=all writes a few MB for the two


def take_back(environment: dict[bytes, bytes], pids: tuple[int, ...]) -> None:
    """`pids` are those of our shell. What went into a stream has left already."""
    for descriptor in (2, 1):
        try:
            _cut_end(descriptor, environment, pids)
        except OSError:
            continue
    if b"LD_DEBUG" in environment and (stem := environment.get(b"LD_DEBUG_OUTPUT")):
        try:
            os.unlink(b"%b.%d" % (stem, os.getpid()))
        except OSError:
            pass


def _cut_end(descriptor: int, environment: dict[bytes, bytes], pids: tuple[int, ...]) -> None:
    size = os.lseek(descriptor, 0, os.SEEK_CUR)  # fails for a stream
    if not 0 < size == os.fstat(descriptor).st_size:
        return
    most_bytes = _MOST_DEBUG_BYTES if b"LD_DEBUG" in environment else _MOST_BYTES
    with open(f"/proc/self/fd/{descriptor}", "rb") as file:
        file.seek(max(size - most_bytes, 0))
        lines = file.read(most_bytes).splitlines(keepends=True)
    if ours := our_bytes(lines, pids, b"LD_SHOW_AUXV" in environment):
        os.ftruncate(descriptor, size - ours)
        os.lseek(descriptor, size - ours, os.SEEK_SET)


def our_bytes(lines: list[bytes], pids: tuple[int, ...], shows_vector: bool) -> int:
    """How many bytes at the end are ours. After a checkpoint, the job's earlier output comes before them."""
    debug_marks = tuple(b"%d:" % pid for pid in pids)
    vector_names: list[bytes] = []
    seen = certain = 0
    for line in reversed(lines):
        seen += len(line)
        name = line.partition(b":")[0]
        if shows_vector and line.startswith(b"AT_") and vector_names.count(name) < _OUR_PROGRAMS:
            vector_names.append(name)
            certain = seen
        elif line.lstrip().startswith(debug_marks):
            certain = seen
        elif not line.startswith(_COMPLAINTS):
            return certain  # a complaint does not say whose it is, so it counts only where the job has written nothing
    return seen
