"""The peak RSS of a cgroup, including what happened between samples.

Three witnesses can tell of a spike that no sample saw, and each can mislead:

- The cgroup's high-water mark less its cache. Cache that came and went looks like a spike,
  unless the kernel counted it coming (version 1), and an earlier, higher mark hides one.
- A process's high-water mark less its mapped files. It dies with the process, and a file
  mapped for a moment looks like a spike.
- The count of page faults. Memory cannot grow by more than was faulted in, but it may be far less.

So the faults veto what the other two claim, and a claim is confirmed when two witnesses agree.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..sources.cgroup import MemorySample


def tolerance_kb(size_kb: int) -> int:
    """The error that a figure may have without a flag."""
    return max(size_kb * 3 // 100, 5 * 1024)


def _exceeds(size_kb: int, other_kb: int) -> bool:
    return size_kb > other_kb + tolerance_kb(other_kb)


class CgroupPeak:
    def __init__(self, first: MemorySample, before_job: bool) -> None:
        self.kb = self._kb_without_claim = self._confirmed = self._ceiling = first.held
        self._last = first
        self._vanished_file = 0
        self._claimed_by_cgroup = 0
        if not before_job and first.peak is not None:
            # The mark so far is from the job's first moments, or from an earlier job in this cgroup.
            self._ceiling = max(first.held, first.peak - first.other)

    @property
    def is_lower_bound(self) -> bool:
        return _exceeds(max(self._ceiling, self._vanished_file), self.kb)

    @property
    def may_include_files(self) -> bool:
        return _exceeds(self.kb, self._confirmed)

    def add(self, now: MemorySample) -> bool:
        """Take in a sample. True means that it left a doubt which the processes' marks might settle."""
        last, self._last = self._last, now
        self.kb = self._kb_without_claim = max(self.kb, now.held)
        self._confirmed = max(self._confirmed, now.held)
        new_shared = max(now.shared - last.shared, 0)
        by_faults = last.held + now.faulted - last.faulted + new_shared
        ceiling = by_faults
        if now.peak is not None and last.peak is not None:
            ceiling = min(by_faults, now.peak - min(last.other, now.other))
            claim = now.peak - max(last.other, now.other)
            if now.peak > last.peak and _exceeds(claim, by_faults):
                self._vanished_file = max(self._vanished_file, claim)  # cache, or RSS if it was in tmpfs
            elif now.peak > last.peak:
                claim = min(claim, now.peak - last.other - (now.cached - last.cached - new_shared))
                self._claimed_by_cgroup = max(self._claimed_by_cgroup, min(claim, by_faults))
                self.kb = max(self.kb, self._claimed_by_cgroup)
                if not _exceeds(by_faults, claim):
                    self._confirmed = max(self._confirmed, min(claim, by_faults))
        self._ceiling = max(self._ceiling, ceiling)
        return _exceeds(ceiling, self._confirmed)

    def add_process_high_water(self, size_kb: int) -> None:
        """Take in the largest process's mark, less the mapped files that it was seen to have."""
        # Twice the tolerance, as the mark may hold program text that was never seen.
        if size_kb > self._ceiling + 2 * tolerance_kb(self._ceiling):
            return
        size_kb = min(size_kb, self._ceiling)
        if size_kb > self.kb:
            self.kb = size_kb
            if not _exceeds(self._ceiling, size_kb):
                self._confirmed = size_kb
        self._confirmed = max(self._confirmed, min(size_kb, self._claimed_by_cgroup))

    def limit_last_claim(self, size_kb: int) -> None:
        """Take in that the processes were the same all through the last interval, and their marks add up to this."""
        allowed = 0 if _exceeds(self.kb, size_kb) else min(self.kb, size_kb)
        self.kb = max(self._kb_without_claim, self._confirmed, allowed)
        self._claimed_by_cgroup = min(self._claimed_by_cgroup, self.kb)

    def limit_ceiling(self, size_kb: int) -> None:
        """Take in the certainty that the processes' peak was no higher than this."""
        self._ceiling = min(self._ceiling, size_kb)
