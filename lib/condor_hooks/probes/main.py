"""The three probes as the startd runs them. Whatever happens, each prints a whole, valid ad."""

from __future__ import annotations

import os
import stat
import sys
import time

from .. import __version__
from ..classads import clean_text, format_ad
from ..htcondor.settings import Settings
from ..system.pipes import unread_bytes
from . import catalog
from .catalog import PROBES, SITE_ATTRIBUTES, STARTD_ATTRS
from .isolation import describe_error
from .names import Names, absent
from .runner import run_checks
from .software import python

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from .runner import Values

    Outputs = Iterator[tuple[str, Values]]  # an ad replaces the last one with the same tag

_LATE = "late"


def _has_numpy(settings: Settings, state_folder: str | None) -> Outputs:
    batches = run_checks(python.numpy_checks(settings, state_folder), state_folder)
    yield "", {name: value for values, _ in batches for name, value in values.items()}


def _software(settings: Settings, state_folder: str | None) -> Outputs:
    """Slow checks go in an ad of their own, so that the others need not wait for them."""
    names = Names(settings.problems)
    modules = PROBES["software"].modules()
    checks = [check for module in modules for check in module.checks(settings, names, state_folder)]
    batches = run_checks(checks, state_folder)
    yield "", next(batches)[0]
    yield _LATE, {name: value for values, _ in batches for name, value in values.items()}


def _health(settings: Settings, state_folder: str | None) -> Outputs:
    from .health_report import reports

    return (("", report) for report in reports(settings, state_folder))


def _after_crash(probe: str, reason: str) -> list[tuple[str, Values]]:
    if probe == "health":  # our failure says nothing about the node, so it gives no verdict
        # The startd would go on judging jobs by a verdict that was merely left out.
        no_verdict = dict.fromkeys(("NODE_IS_HEALTHY", "CondorHooksIsHealthy"))
        return [("", {**no_verdict, "NODE_STATUS": clean_text(f"unknown: the probe failed: {reason}")})]
    return [("", absent("numpy", reason))] if probe == "has_numpy" else [("", {}), (_LATE, {})]


def _without_the_sites(values: Values, settings: Settings) -> Values:
    taken = {name.lower() for setting in (STARTD_ATTRS, SITE_ATTRIBUTES) for name in settings.names(setting)}
    for name in values:
        if name.lower() in taken:
            settings.problems.append(f"{name} is left to the site, which publishes it too")
    return {name: value for name, value in values.items() if name.lower() not in taken}


def main(probe: str, arguments: Sequence[str]) -> int:
    started = time.monotonic()
    settings = Settings(arguments, PROBES[probe].settings())
    prefix = PROBES[probe].prefix

    def publish(tag: str, values: Values) -> None:
        values = _without_the_sites(values, settings)
        status: Values = {}
        condition = ""
        if tag and (claims := [name for name, value in values.items() if value is True]):
            # A tagged ad is merged after those of the site's cron jobs, and must not undo a "no" of theirs.
            condition = f"SlotMergeConstraint = {' && '.join(f'TARGET.{name} =!= false' for name in claims)}\n"
        if not tag:
            status["CondorHooksVersion"] = __version__
            status[f"{prefix}LastRun"] = int(time.time())
            if settings.problems:
                status[f"{prefix}Errors"] = clean_text("; ".join(dict.fromkeys(settings.problems)), 2000)
        if tag or probe != "software":
            status[f"{prefix}Seconds"] = round(time.monotonic() - started, 2)
        separator = " ".join(filter(None, ("-", tag, "update:true")))
        sys.stdout.buffer.write(format_ad({**values, **status}) + f"{condition}{separator}\n".encode())
        sys.stdout.buffer.flush()

    try:
        outputs = {"has_numpy": _has_numpy, "software": _software, "health": _health}[probe]
        for tag, values in outputs(settings, catalog.state_folder(settings, probe)):
            publish(tag, values)
    except Exception as error:
        settings.problems.append(f"the probe failed: {describe_error(error)}")
        for tag, values in _after_crash(probe, describe_error(error)):
            publish(tag, values)
    _wait_until_read()
    return 0


def _wait_until_read() -> None:
    """The startd reads only some 9 KB more once a probe has exited."""
    deadline = time.monotonic() + 20
    while stat.S_ISFIFO(os.fstat(1).st_mode) and unread_bytes(1) >= 4096 and time.monotonic() < deadline:
        time.sleep(0.02)
