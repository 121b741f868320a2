"""`condor-hooks install`."""

from __future__ import annotations

import argparse
import sys
from typing import TYPE_CHECKING

from ..admin.install import apply_upgrade, install
from .arguments import add_command, add_prefix, layout_of

if TYPE_CHECKING:
    from .arguments import Commands


def add_to(commands: Commands) -> None:
    command = add_command(
        commands,
        "install",
        _install,
        "install the hooks, the library and the snippets",
        "It enables nothing.",
        "condor-hooks install --prefix ~/condor",
    )
    add_prefix(command, with_destdir=True)
    command.add_argument(
        "--python", default=sys.executable, metavar="PATH", help="the hooks' interpreter (default: this one)"
    )
    command.add_argument("--half", choices=("worker",), help="only what runs on a worker, which needs no numpy")
    command.add_argument(
        "--keep-files", action="store_true", help="only tell HTCondor: a package manager has placed the files"
    )


def _install(options: argparse.Namespace) -> None:
    from .manual import bash_completion, man_page

    if options.keep_files:
        apply_upgrade(layout_of(options))
        return
    manuals = {
        "share/man/man1/condor-hooks.1": man_page(),
        "share/bash-completion/completions/condor-hooks": bash_completion(),
    }
    install(layout_of(options), options.destdir, options.python, manuals, with_tools=not options.half)
