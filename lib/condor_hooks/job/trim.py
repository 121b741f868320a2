"""Keeps a long-lived meter small. Only for a process that will start no other."""

from __future__ import annotations

from ..usage import procfs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_MADV_DONTNEED = 4
_PR_SET_THP_DISABLE = 41


def trim_memory() -> None:
    try:
        prctl, madvise = _c_function("prctl", 5), _c_function("madvise", 3)
    except (ImportError, AttributeError, OSError, TypeError):
        return
    prctl(_PR_SET_THP_DISABLE, 1, 0, 0, 0)  # or the kernel sooner or later rounds our heap up to whole huge pages
    # Most of the interpreter's pages were needed only to start. They stay in the page cache, and return if touched.
    for start, end in _clean_file_mappings(procfs.read("/proc/self/smaps")):
        madvise(start, end - start, _MADV_DONTNEED)


def _c_function(name: str, argument_count: int) -> Callable[..., None]:
    import _ctypes  # ctypes itself would cost 0.6 MB of our own

    word = type("word", (_ctypes._SimpleCData,), {"_type_": "P"})
    signature = {"_flags_": _ctypes.FUNCFLAG_CDECL, "_argtypes_": (word,) * argument_count, "_restype_": None}
    address = _ctypes.dlsym(_ctypes.dlopen(None), name)  # type: ignore[arg-type]
    function: Callable[..., None] = type("function", (_ctypes.CFuncPtr,), signature)(address)
    return function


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
