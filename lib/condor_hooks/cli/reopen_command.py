"""`condor-hooks reopen`."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from ..htcondor.site import Site
from ..probes.black_hole.watcher import FOLDER, REOPEN
from ..system.errors import UserError
from ..system.rights import as_owner_of
from .arguments import add_command

if TYPE_CHECKING:
    from .arguments import Commands


def add_to(commands: Commands) -> None:
    add_command(commands, "reopen", _reopen, "reopen this node, if it was closed as a black hole")


def _reopen(options: argparse.Namespace) -> None:
    folder = Path(Site().get("SPOOL", "STARTD"), FOLDER)
    try:
        with as_owner_of(folder.parent):
            (folder / REOPEN).touch()
    except FileNotFoundError as error:
        raise UserError("black-hole has never run here. See NODE_STATUS for why the node is closed.") from error
    except OSError as error:
        raise UserError(f"cannot write in {folder}: {error.strerror}. Run this as root.") from error
    print("The node reopens within a second, unless a health check fails.")
