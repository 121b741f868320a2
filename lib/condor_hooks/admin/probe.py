"""`condor-hooks probe`: run the probes as the startd would, and show what they say."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
import tempfile

from ..classads import parse_ad
from ..htcondor.site import Site, as_user, has_htcondor
from ..probes.catalog import PROBES
from ..system.errors import UserError
from ..system.layout import PACKAGE, Layout
from .snippets import SNIPPETS

_START = (
    "import sys; sys.path.insert(0, sys.argv[1]); from condor_hooks.probes.main import main; "
    "main(sys.argv[2], sys.argv[3:])"
)


def run_probe(name: str, site: Site | None) -> dict[str, object]:
    """An enabled probe runs as configured. Another runs as it would once it is enabled."""
    macro = f"STARTD_CRON_{PROBES[name].cron_name}"
    executable = site.get(f"{macro}_EXECUTABLE", "STARTD") if site else ""
    command = [executable] if executable else [sys.executable, "-I", "-c", _START, str(PACKAGE.parent), name]
    if site and executable:
        command += site.get(f"{macro}_ARGS", "STARTD").split()
    elif site:
        snippet = SNIPPETS[name].text.replace("\\\n", " ")
        command += site.expand(re.findall(rf"{macro}_ARGS =(.*)", snippet)[0], "STARTD").split()
    # From a checkout or a private environment, the condor account may not be able to read us.
    user = as_user("condor") if executable or Layout.in_use().lib == PACKAGE.parent else {}
    # A state folder of its own, so that it neither disturbs the startd's run nor is disturbed.
    with tempfile.TemporaryDirectory() as state:
        if user:
            shutil.chown(state, user["user"])
        environment = {
            key: value for key, value in os.environ.items() if not site or not key.startswith("CONDOR_HOOKS_")
        }
        try:
            done = subprocess.run(
                [*command, "STATE_DIR:", state], stdout=subprocess.PIPE, cwd="/", env=environment, check=False, **user
            )
        except OSError as error:
            raise UserError(f"cannot run {command[0]}: {error.strerror}. Run `condor-hooks doctor`.") from error
    return parse_ad(done.stdout).to_dict()


def run_probes(names: list[str]) -> dict[str, object]:
    """With no names, those that are enabled, or else all."""
    for name in names:
        if name not in PROBES:
            raise UserError(f"there is no probe {name!r}. Choose from: {', '.join(PROBES)}.")
    site = Site() if has_htcondor() else None
    names = names or [name for name in PROBES if site and name in site.enabled] or list(PROBES)
    values = {key: value for name in names for key, value in run_probe(name, site).items()}
    return {key: value for key, value in values.items() if key != "SlotMergeConstraint"}
