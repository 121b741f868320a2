"""`condor-hooks doctor`."""

from __future__ import annotations

import argparse
import json
from dataclasses import asdict
from typing import TYPE_CHECKING

from ..admin.doctor import examine, notes
from .arguments import add_command, add_json

if TYPE_CHECKING:
    from .arguments import Commands


def add_to(commands: Commands) -> None:
    add_json(
        add_command(
            commands,
            "doctor",
            _doctor,
            "say what is wrong with this machine's set-up",
            "Exit status: 0 all is well, 1 warnings, 2 errors, 3 could not tell.",
        )
    )


def _doctor(options: argparse.Namespace) -> int:
    findings = examine()
    if options.json:
        print(json.dumps([asdict(finding) for finding in findings], indent=2))
    else:
        levels = [finding.level for finding in findings]
        print(", ".join(f"{levels.count(level)} {level}" for level in dict.fromkeys(levels)) or "OK: nothing is wrong.")
        for finding in findings:
            print(f"\n{finding.level.upper()} [{finding.check}] {finding.problem}\n  Fix: {finding.fix}")
        for note in notes():
            print(f"\nNOTE {note}")
    return {"warning": 1, "error": 2, "unknown": 3}[findings[0].level] if findings else 0  # as Nagios has them
