"""What has been learned of each owner's kinds of job, and how far the history has been read."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path

from ..sizing.columns import Rows
from ..sizing.kinds import KIND_ATTRIBUTES, kinds_of
from ..sizing.policy import Experience, Lesson, lessons_of
from ..sizing.runs import RUN_ATTRIBUTES, Runs
from ..system.layout import write_atomically
from .schedd import JobAd, JobId, Schedd, id_of
from .settings import TRIED, WRITTEN

Key = tuple[str, str, str]  # the owner, and the kind's attribute and name
FINISHED_ATTRIBUTES = (*RUN_ATTRIBUTES, *KIND_ATTRIBUTES, "ProcId", "Owner", TRIED, WRITTEN)
STATE_FILE = "condor-hooks-autosize.json"  # in SPOOL
_MOST_KINDS = 5000
_MOST_ADS_READ = 200_000
_SCHEMA = 1


@dataclass
class Account:
    """Of one kind's finished jobs."""

    experience: Experience = field(default_factory=Experience)
    finished: int = 0
    resized: int = 0
    rescued: int = 0
    saved_gib_hours: float = 0.0


def keys_of(ads: list[JobAd]) -> Iterator[Key]:
    return ((str(ad.get("owner")), kind.attribute, str(kind.name)) for ad, kind in zip(ads, kinds_of(Rows(ads))))


class Knowledge:
    def __init__(self, scope: str) -> None:
        self.accounts: dict[Key, Account] = {}  # the one used longest ago first
        self._scope = scope
        self._bookmark: str | None = None
        self._past_bookmark: set[JobId] = set()

    def learn(self, key: Key, lesson: Lesson) -> Account:
        account = self.accounts[key] = self.accounts.pop(key) if key in self.accounts else Account()
        account.experience.learn(lesson)
        if len(self.accounts) > _MOST_KINDS:
            del self.accounts[next(iter(self.accounts))]
        return account

    def read_history(self, schedd: Schedd) -> dict[JobId, Key]:
        """Learn from the jobs that have finished since the last call, and return them."""
        newest = schedd.newest_finished()
        if newest in (None, self._bookmark):
            return {}
        found: list[tuple[JobId, Key, Lesson, float, bool]] = []
        for ads in schedd.finished(self._bookmark, FINISHED_ATTRIBUTES, _MOST_ADS_READ):
            columns = Rows(ads)
            runs = Runs(columns)
            were_rescued = (TRIED.lower() in ad and ok for ad, ok in zip(ads, runs.succeeded.tolist()))
            found += zip(
                map(id_of, ads), keys_of(ads), lessons_of(columns, runs), columns.numbers(WRITTEN), were_rescued
            )
        new = {}
        for job, key, lesson, written_mb, was_rescued in reversed(found):
            if job not in self._past_bookmark:
                new[job], account = key, self.learn(key, lesson)
                account.finished += 1
                account.rescued += was_rescued
                if written_mb > 0:
                    account.resized += 1
                    account.saved_gib_hours += float(lesson.original_mb - written_mb) / 1024 * lesson.seconds / 3600
        # Jobs that finished between the two readings will come again.
        self._bookmark, self._past_bookmark = newest, {job for job, *_ in found[:1000]}
        return new

    def save(self, path: Path) -> None:
        accounts = [[key, asdict(account)] for key, account in self.accounts.items()]
        marks = {"scope": self._scope, "bookmark": self._bookmark, "past_bookmark": list(self._past_bookmark)}
        write_atomically(path, json.dumps({"schema": _SCHEMA, **marks, "accounts": accounts}).encode())

    @classmethod
    def load(cls, path: Path | None, scope: str | None = None) -> Knowledge:
        """The file only spares rereading the history, so one that is damaged or of another scope is passed over."""
        try:
            saved = json.loads(path.read_bytes()) if path else {}
            if saved["schema"] == _SCHEMA and scope in (None, saved["scope"]):
                knowledge = cls(saved["scope"])
                knowledge._bookmark, knowledge._past_bookmark = (
                    saved["bookmark"],
                    set(map(tuple, saved["past_bookmark"])),
                )
                for key, account in saved["accounts"]:
                    knowledge.accounts[tuple(key)] = Account(Experience(**account.pop("experience")), **account)
                return knowledge
        except (OSError, ValueError, KeyError, TypeError):
            pass
        return cls(scope or "")
