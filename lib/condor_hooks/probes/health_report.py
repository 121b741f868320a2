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
from .catalog import HEALTH_SKIP, MOST_CLOSED, PROBES
from .runner import Check, run_checks, timeout_of
from .verdicts import FAILED, UNKNOWN, WARNING, Checks, HealthCheck, Verdict

if TYPE_CHECKING:
    from .runner import Values

_REMEMBERED_RUNS = 10
_FAILING = "CondorHooksFailingChecks"  # by which the nodes compare notes
_BREAK_JOBS = ("mount", "gpu")  # and a failed write in EXECUTE
_SHARED_SECONDS = 600  # for which a fault counts as shared, before the collector is asked again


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
        failing = list(failures)
        shared = _shared_faults(failing, before.get("shared", {}), settings) if failing else {}
        warnings.update({name: f"{failures.pop(name)}, as on most nodes, so this one stays open" for name in shared})
        since = (before["unhealthy_since"] or int(time.time())) if failures else None
        if is_complete and memo:
            # The metrics read this, and must not show a check that could not run as one that passed.
            judged = [name for name in runs if name in failing or name not in unchecked]
            states = {name: {"runs": runs[name], "is_failing": name in failing} for name in judged}
            with contextlib.suppress(OSError):  # a full disk is what we are here to report
                write_atomically(
                    memo, json.dumps({"unhealthy_since": since, "checks": states, "shared": shared}).encode()
                )
        if failures or is_complete:
            settings.problems += (f"{name} was not checked: {why}" for name, why in unchecked.items())
            # The gate reads the second as well, for where the site publishes the first.
            report: Values = dict.fromkeys(("NODE_IS_HEALTHY", "CondorHooksIsHealthy"), not failures)
            report["NODE_STATUS"] = _summary(failures) or "All_OK"
            report[_FAILING] = clean_text(";".join(failing), 2000)
            extras = {"NODE_WARNINGS": _summary(warnings), "CondorHooksUnhealthySince": since}
            yield {**report, **{name: value for name, value in extras.items() if value}}


def _shared_faults(failing: list[str], known: dict[str, int], settings: Settings) -> dict[str, int]:
    """Those that most nodes have and that need not break a job, each with the time at which that was seen."""
    from . import pool_wide  # a healthy node does without it
    from .health.folders import EXECUTE

    now = int(time.time())
    mild = [name for name in failing if name.split()[0] not in _BREAK_JOBS and name != f"write {settings.raw(EXECUTE)}"]
    shared = {name: known[name] for name in mild if known.get(name, 0) > now - _SHARED_SECONDS}
    if len(shared) < len(mild) and settings.raw(pool_wide.BIN):
        nodes = [text.split(";") for text in pool_wide.by_machine(settings, _FAILING)]
        for name in mild:
            if pool_wide.is_common_fault(
                sum(name in node for node in nodes), len(nodes), settings.number(MOST_CLOSED, 100)
            ):
                shared[name] = now
    return shared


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
