"""Runs a probe's checks in isolation, and leaves no process behind."""

from __future__ import annotations

import time

from ..htcondor.settings import Setting, Settings
from ..system.scripts import adopt_orphans, end_children
from . import isolation

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from typing import Any

    Values = dict[str, object]

QUIET_SECONDS = 2.0  # with no news for this long, what is known goes out without the rest
TIMEOUT = Setting("PROBE_TIMEOUT", "30", "Seconds for each check of any probe, 240 at most")


def timeout_of(settings: Settings) -> float:
    return settings.number(TIMEOUT, 240) or float(TIMEOUT.default)


class Check:
    """One thing to find out. `run` is called in a process of its own, and the other methods in the probe's."""

    def __init__(self, name: str, timeout: float) -> None:
        self.name = name
        self.timeout = timeout

    def run(self) -> None:
        """Do the work, and pass what was found to `isolation.emit`."""
        raise NotImplementedError

    def found(self, value: Any) -> Values:
        """The values that follow from something that `run` emitted."""
        raise NotImplementedError

    def ended(self, problem: str | None) -> Values:
        """The values that follow from the end. `problem` says why, if it raised, crashed or hung."""
        raise NotImplementedError


def run_checks(checks: Sequence[Check], lock_folder: str | None) -> Iterator[tuple[Values, bool]]:
    """Yield (new values, whether all checks have ended): once if a straggler holds things up, and at the end."""
    by_name = {check.name: check for check in checks}
    values: Values = {}
    last_news: float | None = time.monotonic()
    adopt_orphans()
    try:
        tasks = [(check.name, check.run, check.timeout) for check in checks]
        for name, kind, value in isolation.run_tasks(tasks, lock_folder):
            if kind != isolation.IDLE:
                values.update(by_name[name].found(value) if kind == isolation.VALUE else by_name[name].ended(value))
                last_news = last_news and time.monotonic()
            elif last_news and time.monotonic() > last_news + QUIET_SECONDS:
                yield values, False
                values, last_news = {}, None
    finally:
        end_children()
    yield values, True
