"""The queue and the history, through condor_q and condor_history. They stream, where the bindings hold every ad."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO

from ...classads.expressions import references
from ...htcondor.site import output_of
from ...system.errors import UserError
from ..problems import Problems

_EXPRESSION = re.compile(rb' = (?![-\d.]+\n|"[^"\n]*"\n)([^\n]*)')
# What HTCondor's own expressions for requests and usage refer to. Asking for these at once spares a second query.
_OFTEN_USED = "ClusterId,ProcId,ImageSize,ResidentSetSize,MemoryUsage,DiskUsage,TransferInputSizeMB"
_NO_NAMES = {"true", "false", "undefined", "error", "my", "target"}
_LONGEST_PROJECTION = 100_000  # bytes, as an argument may have 128 KiB
_MOST_QUERIES = 4  # each finds the next link in a chain of attributes, and one job may have thousands


class Projection:
    """The attributes to ask for. It grows by those that the jobs' expressions turn out to use."""

    def __init__(self, names: Iterable[str] | None) -> None:
        """None asks for the whole ad."""
        self._is_whole = names is None
        self._names = {name.lower() for name in (*(names or ()), *_OFTEN_USED.split(","))} - _NO_NAMES

    def add(self, names: Iterable[str]) -> bool:
        """True if any was new."""
        new = {name.lower() for name in names} - self._names - _NO_NAMES
        self._names |= new
        return bool(new)

    def arguments(self) -> list[str]:
        """None at all, and so the whole ad, if the list has become too long."""
        names = ",".join(sorted(self._names))
        return [] if self._is_whole or len(names) > _LONGEST_PROJECTION else ["-attributes", names]


@dataclass(frozen=True)
class Tool:
    """A query, without the options that say how to print the answer."""

    command: tuple[str, ...]
    projection: Projection
    may_fail: bool = False  # its failure is then a problem, and not an error

    @property
    def name(self) -> str:
        return self.command[0]

    @contextmanager
    def output(self, problems: Problems) -> Iterator[IO[bytes]]:
        with tempfile.TemporaryFile() as file:
            try:
                self._save_whole_answer(file)
            except UserError as error:
                if not self.may_fail:
                    raise UserError(f"{error}. Run this on an access point, or name a history file.") from error
                problems.add(self.name, None, f"its jobs are left out ({error})")
                file.truncate(0)
            file.seek(0)
            yield file

    def _save_whole_answer(self, file: IO[bytes]) -> None:
        if not any(self._save_answer(file, self.projection.arguments()) for _ in range(_MOST_QUERIES)):
            self._save_answer(file, [])

    def _save_answer(self, file: IO[bytes], projection: list[str]) -> bool:
        """False if the ads use attributes that were not asked for, and so must be asked again."""
        file.seek(file.truncate(0))
        is_short_of_names = False
        with output_of(*self.command, "-long", *projection) as output:
            while chunk := output.read(1 << 20) + output.readline():
                file.write(chunk)
                for text in set(_EXPRESSION.findall(chunk)) if projection else ():
                    is_short_of_names |= self.projection.add(references(text.decode("latin-1")))
        return not is_short_of_names
