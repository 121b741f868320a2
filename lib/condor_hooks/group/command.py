"""`condor-hooks group`: from its options to each action."""

from __future__ import annotations

import json
import os
import sys
import time
from argparse import Namespace

from ..job.context import Job
from ..units import format_duration
from .folder import open_folder
from .protocol import check_key
from .rendezvous import GroupFile


def group(options: Namespace) -> int:
    job = Job(os.environb)
    key = check_key(options.key)
    file = GroupFile(open_folder(job, options.dir), key)
    if options.action == "serve":
        from .server import serve  # asyncio would count against every helper's memory

        serve(file, options.address, options.port, options.heartbeat)
        return 0
    if options.action == "join":
        from .helper import join

        join(file, job, options.program, options.timeout, options.grace)
    if options.action == "add":
        from .submit import add

        return add(key, file.folder.path, options.submit_file, options.count, options.timeout, options.as_is)
    return _show(file, options)


def _show(file: GroupFile, options: Namespace) -> int:
    """lookup and status. A dead manager's address is no answer."""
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
