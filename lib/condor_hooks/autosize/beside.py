"""`autosize watch -- COMMAND`: autosize beside a workflow manager, for as long as that or its jobs run."""

from __future__ import annotations

import dataclasses
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence

from ..htcondor import codes
from ..htcondor.site import Site
from ..system.errors import UserError
from ..workflows import snakemake
from .scope import Scope
from .service import watch
from .settings import WAITS_UNTIL, WATCHER, Rules

_PASSED_ON = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2)


def watch_beside(command: Sequence[str], own_jobs: str, rules: Rules, say: Callable[[str], None], dry_run: bool) -> int:
    """Returns the command's exit status. Whatever goes wrong in autosize, the command runs on."""
    mark = f'"{os.getpid()}.{int(time.time())}"'
    try:
        process = subprocess.Popen(
            command,
            env={**os.environ, **_marking(mark, rules.wait if rules.lowers_all and not dry_run else 0)},
            close_fds=False,
        )
    except OSError as error:
        raise UserError(f"cannot run {command[0]}: {error.strerror}.") from error
    signals: list[int] = []

    def on_signal(number: int, _frame: object) -> None:
        signals.append(number)
        _pass_on(number, process)

    for number in _PASSED_ON:
        signal.signal(number, on_signal)
    try:
        scope = Scope(f"{own_jobs} && {WATCHER} =?= {mark}", own_jobs)
        rules = dataclasses.replace(rules, held_timeout=snakemake.held_timeout(command))
        # condor_submit_dag ends at once, and DAGMan's own job then keeps this going between the nodes.
        left = f"{own_jobs} && {WATCHER} =?= {mark} && !member(JobStatus, {{{codes.REMOVED}, {codes.COMPLETED}}})"

        def has_jobs() -> bool:
            return process.poll() is None or scope.schedd.has_jobs(left)

        def is_over() -> bool:
            return process.poll() is not None and bool(process.returncode or signals)

        watch(scope, rules, say, dry_run, has_jobs, is_over)
    except Exception as error:
        print(f"condor-hooks: autosize has stopped, and {command[0]} runs on without it: {error!r}", file=sys.stderr)
    status = process.wait()
    if status < 0:  # so that our caller sees the same death
        if -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    return status


def _marking(mark: str, wait: int) -> dict[str, str]:
    """Settings by which condor_submit and the bindings put our attributes into every job."""
    site, attributes, settings = Site(), {WATCHER: mark}, {}
    if wait:
        attributes[WAITS_UNTIL] = f"QDate + {wait}"
        # APPEND_REQ_VANILLA takes the place of APPEND_REQUIREMENTS, so whichever the site has must stay in it.
        sites = site.get("APPEND_REQ_VANILLA") or site.get("APPEND_REQUIREMENTS")
        clause = f"(time() > MY.{WAITS_UNTIL}) =!= false"
        settings["APPEND_REQ_VANILLA"] = f"({sites}) && {clause}" if sites else clause
    settings["SUBMIT_ATTRS"] = " ".join([*site.names("SUBMIT_ATTRS"), *attributes])
    return {f"_CONDOR_{name}": text for name, text in {**settings, **attributes}.items()}


def _pass_on(number: int, process: subprocess.Popen[bytes]) -> None:
    """A terminal sends Ctrl-C to the command too, and Snakemake takes a second one for "stop at once"."""
    if number in (signal.SIGINT, signal.SIGQUIT) and _is_in_the_foreground():
        return
    process.send_signal(number)


def _is_in_the_foreground() -> bool:
    try:
        with open("/dev/tty", "rb") as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
