"""The health probe: the checks' verdicts become NODE_IS_HEALTHY and NODE_STATUS."""

from __future__ import annotations

import contextlib
import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..classads import clean_text
from ..htcondor.settings import Settings
from ..system.layout import write_atomically
from . import isolation
from .catalog import HEALTH_SKIP, PROBES
from .runner import Check, run_checks, timeout_of
from .verdicts import FAILED, UNKNOWN, WARNING, Checks, HealthCheck, Verdict

if TYPE_CHECKING:
    from .runner import Values

_REMEMBERED_RUNS = 10


class _IsolatedHealthCheck(Check):
    def __init__(self, name: str, check: HealthCheck, was_failing: bool, timeout: float) -> None:
        super().__init__(name, timeout)
        self._check = check
        self._was_failing = was_failing
        self.verdict: Verdict | None = None

    def run(self) -> None:
        try:
            isolation.emit(self._check(self._was_failing))
        except (ImportError, NameError, AttributeError, TypeError) as error:
            isolation.emit((UNKNOWN, isolation.describe_error(error)))

    def found(self, value: Verdict) -> Values:
        self.verdict = value
        return {}

    def ended(self, problem: str | None) -> Values:
        if problem:
            self.verdict = FAILED, problem
        return {}


def reports(settings: Settings, state_folder: str | None) -> Iterator[Values]:
    """The node's state, at the end and also earlier if there is bad news while a check still runs."""
    memo = Path(state_folder, "checks.json") if state_folder else None
    before = _recall(memo)
    timeout = timeout_of(settings)
    checks = [
        _IsolatedHealthCheck(name, check, before["checks"].get(name, {}).get("is_failing", False), timeout)
        for name, check in _configured(settings).items()
    ]
    for _, is_complete in run_checks(checks, state_folder):
        failures, warnings = _at_level(checks, FAILED), _at_level(checks, WARNING)
        unchecked = _at_level(checks, UNKNOWN)
        pasts = {check.name: before["checks"].get(check.name, {}).get("runs", "") for check in checks}
        runs = {name: (past + ("x" if name in failures else "."))[-_REMEMBERED_RUNS:] for name, past in pasts.items()}
        failures.update({name: "it passes now, but is flapping" for name in runs if _is_flapping(runs[name])})
        since = (before["unhealthy_since"] or int(time.time())) if failures else None
        if is_complete and memo:
            # The metrics read this, and must not show a check that could not run as one that passed.
            judged = [name for name in runs if name in failures or name not in unchecked]
            states = {name: {"runs": runs[name], "is_failing": name in failures} for name in judged}
            with contextlib.suppress(OSError):  # a full disk is what we are here to report
                write_atomically(memo, json.dumps({"unhealthy_since": since, "checks": states}).encode())
        if failures or is_complete:
            settings.problems += (f"{name} was not checked: {why}" for name, why in unchecked.items())
            # The gate reads the second as well, for where the site publishes the first.
            report: Values = dict.fromkeys(("NODE_IS_HEALTHY", "CondorHooksIsHealthy"), not failures)
            report["NODE_STATUS"] = _summary(failures) or "All_OK"
            extras = {"NODE_WARNINGS": _summary(warnings), "CondorHooksUnhealthySince": since}
            yield {**report, **{name: value for name, value in extras.items() if value}}


def _is_flapping(runs: str) -> bool:
    """It has recovered twice in the runs that are remembered, so this pass may not last either."""
    return runs.endswith(".") and runs.count("x.") >= 2


def _recall(memo: Path | None) -> dict[str, Any]:
    with contextlib.suppress(OSError, ValueError):
        if memo:
            return dict(json.loads(memo.read_bytes()))
    return {"unhealthy_since": None, "checks": {}}


def _configured(settings: Settings) -> Checks:
    with contextlib.suppress(ImportError):
        import psutil  # noqa: F401 (once, and not in each check's process)
    modules = PROBES["health"].modules()
    found: Checks = {name: check for module in modules for name, check in module.checks(settings).items()}
    skipped = {name.lower() for name in settings.names(HEALTH_SKIP)}
    words = {name: set(name.lower().split()) for name in found}
    kinds = (module.__name__.rpartition(".")[2] for module in modules)
    for unknown in sorted(skipped.difference(kinds, *words.values())):
        settings.problems.append(f"{HEALTH_SKIP.macro} names {unknown}, which is no check")
    return {name: check for name, check in found.items() if not words[name] & skipped}


def _at_level(checks: list[_IsolatedHealthCheck], level: int) -> dict[str, str]:
    return {check.name: check.verdict[1] for check in checks if check.verdict and check.verdict[0] == level}


def _summary(texts: dict[str, str]) -> str:
    return "; ".join(clean_text(f"{name}: {text}", 200) for name, text in texts.items())
