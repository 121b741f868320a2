"""The console scripts condor_has_numpy and so on: each runs the hook of that name with this interpreter.

They are for trying a hook from a pip environment. HTCondor should run the hooks that `condor-hooks
install` writes, which keep working when Python does not.
"""

from __future__ import annotations

import os
import sys
from typing import NoReturn

from ..meter.supervisor import Launch
from ..system.layout import PACKAGE, fit, shipped


def run_hook() -> NoReturn:
    name = os.path.basename(sys.argv[0]).removeprefix("condor_")
    text = fit((shipped("hooks") / name).read_text(), sys.executable, PACKAGE.parent, shipped("hooks"))
    if name == "job_wrapper":
        command = ["/usr/bin/env", "-S", text.partition("\n")[0].partition(" -S ")[2], "-c", text, name]
    elif text.startswith("#!/bin/sh"):
        command = ["/bin/sh", "-c", text, name]
    else:
        command = [sys.executable, "-I", "-c", text]
    Launch.from_command_line([*command, *sys.argv[1:]]).become()
