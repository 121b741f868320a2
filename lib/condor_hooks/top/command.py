"""`condor-hooks top`: from its options to its output."""

from __future__ import annotations

import json
import sys
import time
from argparse import Namespace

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
    elif is_live and (look.steps or not selection.words):
        _follow(watch, look, selection.name, console)
        return 0
    elif look.steps:
        console.print(picture(look, selection.name, now, console.width))
    if not look.steps:
        print(f"condor-hooks: {nothing_found(selection)}", file=sys.stderr)
        return 1
    return 0


def _follow(watch: Watch, look: Look, title: str, console: Console) -> None:
    """Until Ctrl-C: an empty queue is no end, as some managers leave it so between two steps."""
    due, trouble = time.monotonic() + look.pause, ""
    with Live(console=console, auto_refresh=False) as live:
        try:
            while True:
                live.update(_screen(look, title, trouble, console), refresh=True)
                time.sleep(1)
                if time.monotonic() < due:
                    continue
                try:
                    look, trouble = watch.look(), ""
                except UserError as error:  # as while the schedd restarts
                    trouble = str(error)
                due = time.monotonic() + max(look.pause, _PAUSE_AFTER_ERROR if trouble else 0)
        except KeyboardInterrupt:
            return


def _screen(look: Look, title: str, trouble: str, console: Console) -> RenderableType:
    shown = picture(look, title, time.time(), console.width, console.height)
    return Group(Text(visible(f"The last look failed: {trouble}"), style="red"), shown) if trouble else shown
