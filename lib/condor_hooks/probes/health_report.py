"""The health probe: the checks' verdicts become NODE_IS_HEALTHY and NODE_STATUS."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from ..classads import clean_text
from ..htcondor.settings import Settings
from . import isolation
from .catalog import HEALTH_SKIP, PROBES
from .runner import Check, run_checks, timeout_of
from .verdicts import FAILED, UNKNOWN, WARNING, Checks, HealthCheck, Verdict

if TYPE_CHECKING:
    from .runner import Values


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
    memo = Path(state_folder, "failing") if state_folder else None
    failing = memo.read_text(errors="replace").splitlines() if memo and memo.exists() else []
    timeout = timeout_of(settings)
    checks = [
        _IsolatedHealthCheck(name, check, name in failing, timeout) for name, check in _configured(settings).items()
    ]
    for _, is_complete in run_checks(checks, state_folder):
        failures, warnings = _at_level(checks, FAILED), _at_level(checks, WARNING)
        if is_complete and memo:
            with contextlib.suppress(OSError):  # a full disk is what we are here to report
                memo.write_text("".join(f"{name}\n" for name in failures), errors="replace")
        if failures or is_complete:
            settings.problems += (f"{name} was not checked: {why}" for name, why in _at_level(checks, UNKNOWN).items())
            # The gate reads the second as well, for where the site publishes the first.
            report: Values = dict.fromkeys(("NODE_IS_HEALTHY", "CondorHooksIsHealthy"), not failures)
            report["NODE_STATUS"] = _summary(failures) or "All_OK"
            yield {**report, "NODE_WARNINGS": _summary(warnings)} if warnings else report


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
