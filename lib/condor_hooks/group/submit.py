"""`group add`: submits a helper's submit file, with the settings that helpers need."""

from __future__ import annotations

import codecs
import os
import re
import subprocess
from pathlib import Path

from ..admin.layout import Layout
from ..classads import ClassAdError, format_value
from ..errors import UserError

_QUEUE = re.compile(r"\s*queue(\s+\d+)?\s*", re.IGNORECASE)
_ANY_QUEUE = re.compile(r"\s*queue\s+[^=\s]", re.IGNORECASE)


def helper_description(text: str, key: str, folder: str, count: int, timeout: float, as_is: bool) -> str:
    """The user's text, followed by lines that override it."""
    lines = [
        line for line in re.sub(r"\\[ \t]*\n", "", text.replace("\r\n", "\n")).split("\n") if not _QUEUE.fullmatch(line)
    ]
    if any(map(_ANY_QUEUE.match, lines)):
        raise UserError("the submit file queues from a list. Describe one helper, and give the number with -n.")
    settings = {
        name.strip().lower(): value.strip() for name, equals, value in (line.partition("=") for line in lines) if equals
    }
    try:
        quoted_folder = format_value(folder).decode("utf-8", "surrogateescape").replace("$", "$(DOLLAR)")
    except ClassAdError as error:
        raise UserError(f"the folder's name cannot stand in a job ad: {error}") from error
    added = {
        "group_key": key,
        "want_io_proxy": "true",
        "want_graceful_removal": "true",
        "MY.CondorGroupDir": quoted_folder,
    }
    if "batch_name" not in settings:
        added["batch_name"] = f"{key}-helpers"
    if not as_is and not re.search(r"\bgroup\s+join\b", settings.get("arguments", "")):
        added.update(_under_join(settings, key, timeout))
    return "\n".join([*lines, *(f"{name} = {value}" for name, value in added.items()), f"queue {count}", ""])


def _under_join(settings: dict[str, str], key: str, timeout: float) -> dict[str, str]:
    """Make `group join` the executable, and the user's its command."""
    program = settings.get("executable")
    if not program:
        raise UserError("the submit file names no executable. Add `executable = ...` for the helper's program.")
    if settings.get("universe", "vanilla").lower() != "vanilla":
        raise UserError(
            "helpers run in the vanilla universe. For Java, use `executable = /usr/bin/java` and "
            "`transfer_executable = false`."
        )
    added = {"executable": str(Layout.in_use().command), "transfer_executable": "false"}
    is_transferred = settings.get("transfer_executable", "true").lower() not in ("false", "no", "f", "0")
    if is_transferred and settings.get("should_transfer_files", "").lower() != "no":
        inputs = [settings.get("transfer_input_files", ""), _absolute(program)]
        added.update(should_transfer_files="YES", transfer_input_files=", ".join(filter(None, inputs)))
        program = f"./{os.path.basename(program)}"
    else:
        program = _absolute(program)
    arguments = settings.get("arguments", "")
    if arguments.startswith('"') and arguments.endswith('"'):
        arguments = arguments[1:-1]
    else:  # the old form, in which only \" is special
        arguments = arguments.replace('\\"', '""').replace("'", "''''")
    quoted = program.replace("'", "''").replace('"', '""')
    return {**added, "arguments": f"\"group join {key} --timeout {timeout:f} -- '{quoted}' {arguments}\""}


def _absolute(program: str) -> str:
    return program if program.startswith("$") else os.path.abspath(program)


def add(key: str, folder: str, path: Path, count: int, timeout: float, as_is: bool) -> int:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}.") from error
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = data.decode("utf-16", "replace") if is_wide else data.decode("utf-8-sig", "surrogateescape")
    description = helper_description(text, key, folder, count, timeout, as_is).encode("utf-8", "surrogateescape")
    try:
        return subprocess.run(["condor_submit", "-terse", "-"], input=description, check=False).returncode
    except FileNotFoundError as error:
        raise UserError("condor_submit is not on the PATH. Run this on an access point.") from error
