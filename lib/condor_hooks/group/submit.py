"""`group add`: submits a helper's submit file, with the settings that helpers need. HTCondor's parser reads it."""

from __future__ import annotations

import os
import re
import subprocess
from pathlib import Path
from typing import Any

from ..classads import ClassAdError, format_value
from ..htcondor.bindings import htcondor
from ..system.errors import UserError
from ..system.layout import Layout

_QUEUE = re.compile(r"^[ \t]*queue\b(?![ \t]*=).*", re.IGNORECASE | re.MULTILINE)
_MARK = "987654321"
_SAVED = "condor_hooks_"  # before the name of a command that we replace, for what the user wrote
_SPELLINGS = {
    "executable": ("cmd",),
    "arguments": ("args",),
    "batch_name": ("JobBatchName",),
    "transfer_executable": ("TransferExecutable",),
    "transfer_input_files": ("TransferInputFiles",),
    "should_transfer_files": ("ShouldTransferFiles",),
}


class _Commands:
    """What a submit file says by the time it queues."""

    def __init__(self, text: str) -> None:
        try:
            self.parsed: Any = htcondor().Submit(text)
        except (ValueError, RuntimeError) as error:
            raise UserError(f"HTCondor cannot read the submit file ({error}). Try condor_submit -dry-run -.") from error
        self.raw: dict[str, str] = {name.lower(): value for name, value in self.parsed.items()}

    def spelling(self, name: str) -> str:
        return next((each.lower() for each in (name, *_SPELLINGS.get(name, ())) if self.raw.get(each.lower())), name)

    def value(self, name: str) -> str:
        return str(self.parsed.expand(self.spelling(name))).strip() if self.spelling(name) in self.raw else ""


def _around_queue(text: str) -> tuple[str, str] | None:
    """The text before and after the queue statement. A line may look like one in a comment, a value or an `else`."""
    for line in _QUEUE.finditer(text):
        before, after = text[: line.start()], text[line.end() :]
        if _Commands(f"{before}queue {_MARK}{after}").parsed.getQArgs() == _MARK:
            return before, after
    return None


def helper_description(text: str, key: str, folder: str, count: int, timeout: float, as_is: bool) -> str:
    """The user's text, with our lines in place of its queue statement."""
    text = f"group_key = {key}\n{text}\n\n"
    commands = _Commands(text)
    before, after = _around_queue(text) or (text, "")
    if re.search(r"(^|\s)(in|from|matching)\b", commands.parsed.getQArgs(), re.I) or _around_queue(before + after):
        raise UserError("the submit file queues several jobs. Describe one helper, and give the number with -n.")
    try:
        quoted_folder = format_value(folder).decode("utf-8", "surrogateescape").replace("$", "$(DOLLAR)")
    except ClassAdError as error:
        raise UserError(f"the folder's name cannot stand in a job ad: {error}") from error
    added = {"want_io_proxy": "true", "want_graceful_removal": "true", "MY.CondorGroupDir": quoted_folder}
    added["MY.CondorGroupKey"] = '"$(group_key)"'  # a macro that nothing uses draws a warning
    if not commands.value("batch_name"):
        added["batch_name"] = f"{key}-helpers"
    if not as_is and not re.search(r"\bgroup\s+join\b", commands.value("arguments")):
        added.update(_keeping_references(commands, _under_join(commands, key, timeout)))
    lines = (f"{name} @=end\n{value}\n@end" if "\n" in value else f"{name} = {value}" for name, value in added.items())
    return before + "\n".join([*lines, f"queue {count}"]) + after


def _under_join(commands: _Commands, key: str, timeout: float) -> dict[str, str]:
    """Make `group join` the executable, and the user's its command."""
    program = commands.value("executable")
    if not program:
        raise UserError("the submit file names no executable. Add `executable = ...` for the helper's program.")
    if commands.value("universe").lower() not in ("", "vanilla"):
        raise UserError(
            "helpers run in the vanilla universe. For Java, use `executable = /usr/bin/java` and "
            "`transfer_executable = false`."
        )
    program = program if program.startswith("$") else os.path.abspath(program)
    added = {"executable": str(Layout.in_use().command), "transfer_executable": "false"}
    is_transferred = commands.value("transfer_executable").lower() not in ("false", "no", "f", "0")
    if is_transferred and commands.value("should_transfer_files").lower() != "no":
        inputs = [commands.raw.get(commands.spelling("transfer_input_files")), program]
        added.update(should_transfer_files="YES", transfer_input_files=", ".join(filter(None, inputs)))
        program = f"./{os.path.basename(program)}"
    added["arguments"] = _after(f"group join {key} --timeout {timeout:f} --", program, commands)
    return {commands.spelling(name): value for name, value in added.items()}


def _after(words: str, program: str, commands: _Commands) -> str:
    """The user's arguments stay in their own syntax and unexpanded, as $(Process) differs from job to job."""
    name = commands.spelling("arguments")
    written = commands.raw.get(name, "")
    start = f"\"{words} '" + program.replace("'", "''").replace('"', '""') + "' "
    if commands.value(name).startswith('"'):
        return start + (written[1:] if written.startswith('"') else f"$SUBSTR({name},1)")
    if not re.search(r'[\s"]', program):
        return f"{words} {program} {written}"
    return start + written.replace('\\"', '""').replace("'", "''''") + '"'  # the old syntax cannot hold this program


def _keeping_references(commands: _Commands, replaced: dict[str, str]) -> dict[str, str]:
    """A line such as `output = $Fn(executable).out` must still mean the user's executable."""
    reference = re.compile(rf"(\$\w*\()({'|'.join(replaced)})\b", re.IGNORECASE)
    lines = {**{name: value for name, value in commands.raw.items() if reference.search(value)}, **replaced}
    while missing := {found[1].lower() for value in lines.values() for found in reference.findall(value)}.difference(
        name.removeprefix(_SAVED) for name in lines if name.startswith(_SAVED)
    ):
        lines.update({_SAVED + name: commands.raw.get(name, "") for name in missing})
    as_written = {name.lower(): name for name, _ in commands.parsed.items()}
    return {as_written.get(name, name): reference.sub(rf"\1{_SAVED}\2", value) for name, value in lines.items()}


def add(key: str, folder: str, path: Path, count: int, timeout: float, as_is: bool) -> int:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text (byte {error.start}). Save it as UTF-8.") from error
    description = helper_description(text, key, folder, count, timeout, as_is).encode("utf-8", "surrogateescape")
    try:
        return subprocess.run(["condor_submit", "-terse", "-"], input=description, check=False).returncode
    except FileNotFoundError as error:
        raise UserError("condor_submit is not on the PATH. Run this on an access point.") from error
