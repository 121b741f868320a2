"""Lets a long-lived meter drop the pages of the interpreter that only its start needed."""

from __future__ import annotations

from ..usage import procfs

_MADV_DONTNEED = 4


def unmap_clean_file_pages() -> None:
    """They stay in the page cache, which all meters share, and come back when they are touched."""
    try:
        import _ctypes  # ctypes itself would cost 0.6 MB of our own

        word = type("word", (_ctypes._SimpleCData,), {"_type_": "P"})
        signature = {"_flags_": _ctypes.FUNCFLAG_CDECL, "_argtypes_": (word, word, word), "_restype_": None}
        program = _ctypes.dlopen(None)  # type: ignore[arg-type]
        madvise = type("function", (_ctypes.CFuncPtr,), signature)(_ctypes.dlsym(program, "madvise"))
    except (ImportError, AttributeError, OSError, TypeError):
        return
    for start, end in _clean_file_mappings(procfs.read("/proc/self/smaps")):
        madvise(start, end - start, _MADV_DONTNEED)


def _clean_file_mappings(smaps: bytes) -> list[tuple[int, int]]:
    """Read-only, and with no page that the loader has changed: such a change would be lost."""
    found, header, changed_kb = [], [b""], 0
    for line in smaps.splitlines():
        words = line.split()
        if not words[0].endswith(b":"):
            header, changed_kb = words, 0
        elif words[0] in (b"Anonymous:", b"Swap:"):
            changed_kb += int(words[1])
        elif words[0] == b"VmFlags:" and header[1] in (b"r--p", b"r-xp") and header[4] != b"0" and not changed_kb:
            start, _, end = header[0].partition(b"-")
            found.append((int(start, 16), int(end, 16)))
    return found
