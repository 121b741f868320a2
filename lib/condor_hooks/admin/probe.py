"""`condor-hooks probe`: run the probes as the startd would, and show what they say."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile

from ..classads import format_ad, format_value, parse_ad
from ..errors import UserError
from .layout import PACKAGE, Layout, shipped
from .site import Site, as_user, has_htcondor

CRON_NAMES = {"has_numpy": "CONDOR_HOOKS_NUMPY", "software": "CONDOR_HOOKS_SOFTWARE", "health": "CONDOR_HOOKS_HEALTH"}
_START = (
    "import sys; sys.path.insert(0, sys.argv[1]); from condor_hooks.probes.main import main; "
    "main(sys.argv[2], sys.argv[3:])"
)


def run_probe(name: str, site: Site | None) -> dict[str, object]:
    """An enabled probe runs as configured. Another runs as it would once it is enabled."""
    macro = f"STARTD_CRON_{CRON_NAMES[name]}"
    executable = site.get(f"{macro}_EXECUTABLE", "STARTD") if site else ""
    command = [executable] if executable else [sys.executable, "-I", "-c", _START, str(PACKAGE.parent), name]
    if site and executable:
        command += site.get(f"{macro}_ARGS", "STARTD").split()
    elif site:
        snippet = (shipped("condor_config.d") / f"{name}.conf").read_text().replace("\\\n", " ")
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


def show(names: list[str], output_format: str) -> None:
    for name in names:
        if name not in CRON_NAMES:
            raise UserError(f"there is no probe {name!r}. Choose from: {', '.join(CRON_NAMES)}.")
    site = Site() if has_htcondor() else None
    names = names or [name for name in CRON_NAMES if site and name in site.enabled] or list(CRON_NAMES)
    values = {key: value for name in names for key, value in run_probe(name, site).items()}
    if output_format == "json":
        print(json.dumps(values, indent=2))
    elif output_format == "ad":
        sys.stdout.buffer.write(format_ad(values))
    else:
        width = max(map(len, values), default=0)
        # An attribute stands with the others about the same thing, and has_<name> comes first.
        for key in sorted(values, key=lambda key: (key.startswith("CondorHooks"), key.lower().removeprefix("has_"))):
            value = values[key]
            print(f"{key:<{width}}  {value if isinstance(value, str) else format_value(value).decode()}")
