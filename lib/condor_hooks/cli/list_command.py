"""`condor-hooks list`."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from ..admin import switches
from ..admin.snippets import SNIPPETS
from ..htcondor.site import Site, has_htcondor
from .arguments import add_command, add_config_dir

if TYPE_CHECKING:
    from .arguments import Commands


def add_to(commands: Commands) -> None:
    add_config_dir(add_command(commands, "list", _list, "show the snippets, and which are on"))


def _list(options: argparse.Namespace) -> None:
    site = Site() if has_htcondor() and not options.config_dir else None
    enabled = switches.enabled(switches.config_folder(options.config_dir), site)
    for name, snippet in SNIPPETS.items():
        print(f"{name:<13} {'enabled' if name in enabled else 'off':<8} {snippet.where:<13} {snippet.gives}")
