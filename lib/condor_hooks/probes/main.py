"""The three probes as the startd runs them. Whatever happens, each prints a whole, valid ad."""

from __future__ import annotations

import os
import stat
import sys
import time

from ..classads import clean_text, format_ad
from ..pipes import unread_bytes
from ..settings import Settings
from . import commands, cvmfs, python
from .isolation import describe_error
from .runner import run_checks
from .software import Names, absent

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from .runner import Values

    Outputs = Iterator[tuple[str, Values]]  # an ad replaces the last one with the same tag

STATUS_PREFIXES = {"has_numpy": "CondorHooksNumpy", "software": "CondorHooksSoftware", "health": "CondorHooksHealth"}
_SOFTWARE_MODULES = (python, commands, cvmfs)
_LATE = "late"


def _has_numpy(settings: Settings, state_folder: str | None) -> Outputs:
    batches = run_checks(python.numpy_checks(settings, state_folder), state_folder)
    yield "", {name: value for values, _ in batches for name, value in values.items()}


def _software(settings: Settings, state_folder: str | None) -> Outputs:
    """Slow checks go in an ad of their own, so that the others need not wait for them."""
    names = Names(settings.problems)
    checks = [check for module in _SOFTWARE_MODULES for check in module.checks(settings, names, state_folder)]
    batches = run_checks(checks, state_folder)
    yield "", next(batches)[0]
    yield _LATE, {name: value for values, _ in batches for name, value in values.items()}


def _health(settings: Settings, state_folder: str | None) -> Outputs:
    from .health import reports  # the only probe that needs psutil

    return (("", report) for report in reports(settings, state_folder))


def _after_crash(probe: str, reason: str) -> list[tuple[str, Values]]:
    if probe == "health":
        return [("", {"NODE_IS_HEALTHY": False, "NODE_STATUS": clean_text(f"probe: {reason}")})]
    return [("", absent("numpy", reason))] if probe == "has_numpy" else [("", {}), (_LATE, {})]


def main(probe: str, arguments: Sequence[str]) -> int:
    started = time.monotonic()
    settings = Settings(arguments)
    prefix = STATUS_PREFIXES[probe]

    def publish(tag: str, values: Values) -> None:
        status: Values = {}
        if not tag:
            status[f"{prefix}LastRun"] = int(time.time())
            if settings.problems:
                status[f"{prefix}Errors"] = clean_text("; ".join(dict.fromkeys(settings.problems)), 2000)
        if tag or probe != "software":
            status[f"{prefix}Seconds"] = round(time.monotonic() - started, 2)
        separator = " ".join(filter(None, ("-", tag, "update:true")))
        sys.stdout.buffer.write(format_ad({**values, **status}) + separator.encode() + b"\n")
        sys.stdout.buffer.flush()

    try:
        outputs = {"has_numpy": _has_numpy, "software": _software, "health": _health}[probe]
        for tag, values in outputs(settings, settings.state_folder(probe)):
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
