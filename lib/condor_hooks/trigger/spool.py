"""The trigger's folders. A record is always in at least one of them, whenever the process is killed.

incoming/       the schedd's PER_JOB_HISTORY_DIR: one ad per finished job
queues/NAME/    batches of JSON lines that the trigger NAME has yet to take, and its last error
rejected/       files from incoming/ that hold no job
"""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Backlog:
    trigger: str | None  # None for what has not been collected yet
    records: int
    since: float
    problem: str = ""


def records_in(batch: Path) -> int:
    return int(batch.stem.partition("-")[2])


class Spool:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.incoming = folder / "incoming"
        self.rejected = folder / "rejected"
        self._queues = folder / "queues"

    def queue(self, trigger: str) -> Path:
        return self._queues / trigger

    def error_file(self, trigger: str) -> Path:
        return self.queue(trigger) / "last-error"

    def arrivals(self, most: int | None = None) -> list[Path]:
        found: dict[str, Path] = {}  # by name, as a listing can repeat an entry while files arrive
        with os.scandir(self.incoming) as entries:
            for entry in entries:
                if entry.name.startswith("history."):  # the schedd is still writing .history.*.tmp
                    found[entry.name] = Path(entry.path)
                    if len(found) == most:
                        break
        return list(found.values())

    def batches(self, trigger: str) -> list[Path]:
        """Oldest first."""
        return sorted(self.queue(trigger).glob("*-*.jsonl"))

    def add_batch(self, lines: Sequence[bytes], triggers: Sequence[str]) -> None:
        """Once this returns, the batch survives a power cut."""
        name = f"{time.time_ns():020d}-{len(lines)}.jsonl"
        draft = self.folder / "draft"
        draft.unlink(missing_ok=True)  # after a kill it may still be linked into a queue
        with draft.open("wb") as file:
            file.writelines(lines)
            file.flush()
            os.fsync(file.fileno())
        for trigger in triggers:
            self.queue(trigger).mkdir(parents=True, exist_ok=True)
            os.link(draft, self.queue(trigger) / name)
            descriptor = os.open(self.queue(trigger), os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
        draft.unlink()

    def oldest_batch(self) -> Path | None:
        return min(self._queues.glob("*/*-*.jsonl"), key=lambda batch: batch.name, default=None)

    def backlogs(self) -> Iterator[Backlog]:
        times = []
        for path in self.arrivals() if self.incoming.exists() else ():
            with contextlib.suppress(FileNotFoundError):
                times.append(path.stat().st_mtime)
        if times:
            yield Backlog(None, len(times), min(times))
        for queue in sorted(self._queues.glob("*")):
            if batches := self.batches(queue.name):
                problem = ""
                with contextlib.suppress(FileNotFoundError):
                    problem = self.error_file(queue.name).read_text(errors="replace")
                since = int(batches[0].stem.partition("-")[0]) / 1e9
                yield Backlog(queue.name, sum(map(records_in, batches)), since, problem)
