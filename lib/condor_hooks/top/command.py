"""`condor-hooks top`: from its options to its output."""

from __future__ import annotations

import json
import os
import select
import sys
import termios
import time
import tty
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.text import Text

from ..report.opening import warn_of
from ..system.errors import UserError
from ..text import visible
from ..why.command import nothing_found, start
from .view import as_json, picture
from .watch import Look, Watch

_PIPE_WIDTH = 200
_PAUSE_AFTER_ERROR = 20


def top(options: Namespace) -> int:
    selection, since, schedd = start(options)
    watch = Watch(selection, since, schedd)
    look = watch.look()
    warn_of(schedd.problems)
    is_live = watch.is_live and sys.stdout.isatty() and not (options.once or options.json)
    console = Console(width=None if sys.stdout.isatty() else _PIPE_WIDTH, highlight=False, markup=False, emoji=False)
    now = time.time()
    if options.json:
        print(json.dumps(as_json(look, now)))
    elif is_live and (look.steps or look.workflows or not selection.words):
        _follow(watch, look, selection.name, console)
        return 0
    elif look.steps or look.workflows:
        console.print(picture(look, selection.name, now, console.width))
    if not look.steps and not look.workflows:
        print(f"condor-hooks: {nothing_found(selection)}", file=sys.stderr)
        return 1
    return 0


def _follow(watch: Watch, look: Look, title: str, console: Console) -> None:
    """Until the workflow has ended, or q or Ctrl-C is pressed."""
    due, trouble = time.monotonic() + look.pause, ""
    with Live(console=console, auto_refresh=False) as live, _keys() as next_key:
        try:
            while True:
                live.update(_screen(look, title, trouble, console), refresh=True)
                if look.is_over or next_key(1) in (b"q", b"Q"):
                    return
                if time.monotonic() < due:
                    continue
                try:
                    look, trouble = watch.look(), ""
                except UserError as error:  # as while the schedd restarts
                    trouble = str(error)
                due = time.monotonic() + max(look.pause, _PAUSE_AFTER_ERROR if trouble else 0)
        except KeyboardInterrupt:
            return


@contextmanager
def _keys() -> Iterator[Callable[[float], bytes]]:
    """Gives a function that waits so many seconds for a key. The terminal is left as it was."""
    is_ours = os.isatty(0) and _is_in_the_foreground()
    settings = termios.tcgetattr(0) if is_ours else None

    def next_key(seconds: float) -> bytes:
        return os.read(0, 1) if select.select([0] if is_ours else [], [], [], seconds)[0] else b""

    try:
        if is_ours:
            tty.setcbreak(0)
        yield next_key
    finally:
        if settings:
            termios.tcsetattr(0, termios.TCSADRAIN, settings)


def _is_in_the_foreground() -> bool:
    """A job in the background would be stopped for touching the terminal."""
    try:
        return os.tcgetpgrp(0) == os.getpgrp()
    except OSError:  # it is not our controlling terminal, which stops nobody
        return True


def _screen(look: Look, title: str, trouble: str, console: Console) -> RenderableType:
    shown = picture(look, title, time.time(), console.width, console.height)
    return Group(Text(visible(f"The last look failed: {trouble}"), style="red"), shown) if trouble else shown
