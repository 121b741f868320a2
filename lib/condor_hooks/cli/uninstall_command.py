"""`condor-hooks uninstall`."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from ..admin.install import detach, uninstall
from .arguments import add_command, add_prefix, layout_of

if TYPE_CHECKING:
    from .arguments import Commands


def add_to(commands: Commands) -> None:
    command = add_command(commands, "uninstall", _uninstall, "disable every snippet, and remove what install wrote")
    add_prefix(command, with_destdir=True)
    command.add_argument("--keep-files", action="store_true", help="only disable: a package manager removes the files")


def _uninstall(options: argparse.Namespace) -> None:
    if options.keep_files:
        detach(layout_of(options))
    else:
        uninstall(layout_of(options), options.destdir)
