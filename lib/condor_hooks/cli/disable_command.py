"""`condor-hooks disable`."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from ..admin.enabling import disable
from ..admin.snippets import SNIPPETS
from .arguments import add_command, add_config_dir, add_snippet_names

if TYPE_CHECKING:
    from .arguments import Commands


def add_to(commands: Commands) -> None:
    command = add_command(commands, "disable", _disable, "switch snippets off", "Run condor_reconfig afterwards.")
    add_snippet_names(command, tuple(SNIPPETS))
    add_config_dir(command)


def _disable(options: argparse.Namespace) -> None:
    disable(options.names, options.config_dir)
