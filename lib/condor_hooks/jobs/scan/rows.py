"""Which of a block's lines belong to which job, and what in it is damaged."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from .lines import DAMAGED, FIRST_NAME, PADDING, SEPARATOR, Indices, Lines

_TRANSFER_NAMES = (
    "epochadtype",
    "transferclass",
    "transferprotocol",
    "inputpluginresultlist",
    "outputpluginresultlist",
)


class Rows:
    """The job ads in a block, as rows, and the line on which each has an attribute.

    `problems` holds (line from 0, what is wrong).
    """

    def __init__(self, text: bytes, may_be_cut_off: bool) -> None:
        self.lines = lines = Lines(text)
        self.problems: list[tuple[int, str]] = []
        self._columns: dict[str, Indices] = {}
        self._separators = lines.of_kind(SEPARATOR)
        sizes = np.diff(self._separators, prepend=-1) - 1  # of the sections: what lies between separators
        sections = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes + 1)
        is_job = np.zeros(len(sizes), bool)
        is_job[sections[lines.that_set("clusterid")]] = True
        self._leave_out_damage(is_job, sizes, may_be_cut_off)
        is_transfer = np.zeros(len(sizes), bool)  # the epoch history has ads of those too
        for name in _TRANSFER_NAMES:
            is_transfer[sections[lines.that_set(name)]] = True
        is_transfer[sections[lines.that_set("jobstatus")]] = False
        is_job &= ~is_transfer
        self.count = int(is_job.sum())
        self._ends, self._sizes = self._separators[is_job], sizes[is_job]
        self._sections, self._rows = sections, np.where(is_job, np.cumsum(is_job) - 1, -1)

        ids = lines.that_set("globaljobid")
        for index in np.flatnonzero(np.diff(sections[ids]) == 0).tolist():
            if len({text.strip() for text in lines.value_texts(ids[index : index + 2])}) > 1:
                self.problems.append((ids[index], "this job runs into the next with no separator, and is left out"))

    def _leave_out_damage(self, is_job: NDArray[np.bool_], sizes: Indices, may_be_cut_off: bool) -> None:
        first_lines = self._separators - sizes
        damaged = self.lines.of_kind(DAMAGED)
        if may_be_cut_off and sizes.any() and self._is_cut_off(last := np.flatnonzero(sizes)[-1], sizes[is_job]):
            self.problems.append((first_lines[last], "the last ad is cut off, and is left out"))
            is_job[last], sizes[last], damaged = False, 0, damaged[damaged < first_lines[last]]
        for line in damaged.tolist():
            self.problems.append((line, f"a damaged line: {self.lines.whole(line)[:40]!r}"))
        for section in np.flatnonzero(~is_job & (sizes > 0)).tolist():
            if (self.lines.kinds[first_lines[section] : self._separators[section]] >= FIRST_NAME).any():
                self.problems.append((first_lines[section], "this ad has no ClusterId, and is left out"))

    def _is_cut_off(self, last: np.intp, job_sizes: Indices) -> bool:
        """Its source ends with no separator. An editor may have trimmed that, so compare it with the other ads."""
        if b" ClusterId = " in self.lines.whole(self._separators[0]):
            return True  # in a history file every ad has its banner
        kinds, end = self.lines.kinds, self._separators[last]
        if len(job_sizes) < 2:
            return bool(kinds[end - 1] == DAMAGED)
        size = end - (self._separators[last - 1] + 1 if last else 0)
        ends_mid_line = self.lines.text[-len(PADDING) - 1] != ord("\n")
        usual_last_names = kinds[self._separators[:last] - 1]
        return bool(size < 0.9 * job_sizes[:-1].min() or (ends_mid_line and kinds[end - 1] not in usual_last_names))

    def column(self, name: str) -> Indices:
        """For each row, the line of the attribute's last mention, or -1: the last line, which is empty."""
        name = name.lower()
        if name not in self._columns:
            lines = self.lines.that_set(name)
            column = np.full(self.count + 1, -1, np.intp)  # the extra place takes the lines that are in no job
            column[self._rows.take(self._sections.take(lines))] = lines  # of repeats, numpy assigns the last
            self._columns[name] = column[:-1]
        return self._columns[name]

    def has(self, name: str) -> bool:
        """Whether any line of the block sets it."""
        return bool(len(self.lines.that_set(name.lower())))

    def printed(self) -> list[bytes]:
        """Each row's whole text."""
        return self.lines.between(self._ends - self._sizes, self._ends)
