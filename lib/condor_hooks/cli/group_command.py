"""`condor-hooks group`."""

from __future__ import annotations

import argparse
import json
import os
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING

from ..group.folder import open_folder
from ..group.protocol import check_key
from ..group.rendezvous import GroupFile
from ..meter.context import Job
from ..system.units import format_duration
from .arguments import add_command, add_json, positive, seconds

if TYPE_CHECKING:
    from .arguments import Commands


def add_to(commands: Commands) -> None:
    group = add_command(commands, "group", None, "let a manager and its helper jobs find each other")
    actions = group.add_subparsers(dest="action", metavar="ACTION", required=True)
    serve = add_command(
        actions,
        "serve",
        _serve,
        "publish a manager's address, and report on its helpers",
        "It prints one JSON event a line, reads `release MEMBER` lines, and ends when its input closes.",
        "condor-hooks group serve chain-7 --address node3:41234",
    )
    join = add_command(
        actions,
        "join",
        _join,
        "run a helper, and warn the manager before it is preempted",
        examples="condor-hooks group join chain-7 -- java Helper",
    )
    lookup = add_command(
        actions, "lookup", _show, "print the manager's address", "Exit status 1 if no manager is running."
    )
    status = add_command(actions, "status", _show, "list a group's members", "Exit status 1 if no manager is running.")
    add = add_command(
        actions,
        "add",
        _add,
        "submit helper jobs, with the settings that they need",
        examples="condor-hooks group add chain-7 -n 8 helper.sub",
    )
    for command in (serve, join, lookup, status, add):
        command.add_argument(
            "key", metavar="KEY", help="the group's name: letters, digits, dots, dashes and underscores"
        )
        command.add_argument(
            "--dir",
            metavar="FOLDER",
            help="the folder with the group's file (default: the submit folder in a job, else this one)",
        )
    serve.add_argument(
        "--address", required=True, metavar="HOST:PORT", help="where the manager listens for its helpers"
    )
    serve.add_argument(
        "--port", type=positive, metavar="N", help="the port for notices, on the same host (default: any free one)"
    )
    serve.add_argument(
        "--heartbeat",
        type=seconds,
        default=5.0,
        metavar="SECONDS",
        help="a member that misses three is lost (default: 5)",
    )
    for command in (join, add):
        command.add_argument(
            "--timeout",
            type=seconds,
            default=600.0,
            metavar="SECONDS",
            help="how long a helper waits for the manager (default: 600)",
        )
    join.add_argument(
        "--grace",
        type=seconds,
        metavar="SECONDS",
        help="time from the soft-kill signal to the hard one (default: from the ads, or 30)",
    )
    join.add_argument("program", nargs="+", metavar="COMMAND", help="the helper and its arguments, after --")
    add_json(status)
    add.add_argument("-n", dest="count", type=positive, default=1, metavar="N", help="how many helpers (default: 1)")
    add.add_argument(
        "--as-is", action="store_true", help="do not put the executable under `group join`: it calls that itself"
    )
    add.add_argument("submit_file", type=Path, metavar="FILE", help="a submit file for one helper")


def _file(options: argparse.Namespace, job: Job | None = None) -> GroupFile:
    key = check_key(options.key)
    return GroupFile(open_folder(job or Job(os.environb), options.dir), key)


def _serve(options: argparse.Namespace) -> None:
    from ..group.server import serve  # asyncio would count against every helper's memory

    serve(_file(options), options.address, options.port, options.heartbeat)


def _join(options: argparse.Namespace) -> None:
    from ..group.helper import join

    job = Job(os.environb)
    join(_file(options, job), job, options.program, options.timeout, options.grace)


def _add(options: argparse.Namespace) -> int:
    from ..group.submit import add

    file = _file(options)
    return add(file.key, file.folder.path, options.submit_file, options.count, options.timeout, options.as_is)


def _show(options: argparse.Namespace) -> int:
    """lookup and status. A dead manager's address is no answer."""
    file = _file(options)
    try:
        manager = file.read()
        if manager is None:
            raise FileNotFoundError(f"there is no file for it in {file.folder.path}")
        connection = manager.ask("status" if options.action == "status" else "ping")
    except OSError as error:
        print(f"condor-hooks: {file.key} has no manager: {error}.", file=sys.stderr)
        return 1
    connection.close()
    members = connection.welcome["members"]
    if options.action == "lookup":
        print(manager.address)
    elif options.json:
        print(json.dumps({"key": file.key, "address": manager.address, "members": members}, indent=2))
    else:
        print(f"{file.key}: manager at {manager.address}, {len(members)} member{'s' * (len(members) != 1)}")
        for member in members:
            age = format_duration(int(time.time() - member["joined"]))
            print(f"{member['member']:<20} {member['state']:<11} {age:>9}  {member['host']}")
    return 0
