"""`condor-hooks enable`."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from ..admin.enabling import enable
from ..admin.snippets import SNIPPETS
from .arguments import add_command, add_config_dir, add_prefix, add_snippet_names, layout_of

if TYPE_CHECKING:
    from .arguments import Commands


def add_to(commands: Commands) -> None:
    command = add_command(
        commands,
        "enable",
        _enable,
        "switch snippets on",
        "Run condor_reconfig afterwards.",
        "condor-hooks enable has_numpy job-usage",
    )
    add_snippet_names(command, tuple(SNIPPETS))
    command.add_argument("--only", action="store_true", help="also disable every other snippet")
    add_prefix(command)
    add_config_dir(command)
    command.add_argument(
        "--force", action="store_true", help="enable memory-usage although a policy looks at MemoryUsage"
    )


def _enable(options: argparse.Namespace) -> None:
    enable(options.names, layout_of(options), options.config_dir, options.force, options.only)
