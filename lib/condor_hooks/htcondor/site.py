"""This machine's HTCondor configuration, as condor_config_val gives it."""

from __future__ import annotations

import os
import pwd
import re
import shutil
import subprocess
import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import IO, Any

from ..classads import Ad, clean_text, parse_ad
from ..system.errors import UserError
from .hazards import Version, parse_version
from .settings import Setting, Settings

STARTER_HOOK = re.compile(r"(?:STARTER\.)?(\w+)_HOOK_(PREPARE_JOB(?:_BEFORE_TRANSFER)?|UPDATE_JOB_INFO|JOB_EXIT)")
_LONGEST_PROJECTION = 100_000  # bytes, as an argument may have 128 KiB
OUR_KEYWORD = "CONDOR_HOOKS"
_POLICY = re.compile(r"(\w+\.)?(SYSTEM_(PERIODIC|ON_EXIT)_(HOLD|REMOVE)(_\w+)?|WANT_HOLD|PREEMPT)")


def has_htcondor() -> bool:
    return shutil.which("condor_config_val") is not None


def _environment() -> dict[str, str]:
    """The caller's own ~/.condor/user_config is not what the daemons see."""
    return {**os.environ, "_CONDOR_USER_CONFIG_FILE": os.devnull}


@contextmanager
def output_of(*command: str) -> Iterator[IO[bytes]]:
    with tempfile.TemporaryFile() as errors:
        try:
            process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors, env=_environment()
            )
        except FileNotFoundError as error:
            raise UserError(f"{command[0]} is not on the PATH. Install HTCondor, or source its condor.sh.") from error
        with process:
            assert process.stdout
            yield process.stdout
        if process.returncode:
            errors.seek(0)
            raise UserError(f"{command[0]} failed: {clean_text(errors.read(2000).decode(errors='replace'))}")


def tool_lines(*command: str) -> Iterator[bytes]:
    """A tool's output as it comes."""
    with output_of(*command) as output:
        yield from output


def tool_ads(*command: str) -> Iterator[bytes]:
    """The text of each ad that a tool prints with `-long`, as it comes."""
    rest = b""
    with output_of(*command) as output:
        while piece := output.read(1 << 15):  # half of a pipe, so that the tool need not wait for us
            *ads, rest = (rest + piece).split(b"\n\n")
            yield from ads
    yield rest


def printed_slots(
    flags: Sequence[str] = (), constraint: str = "DynamicSlot =!= true", names: Collection[str] = ()
) -> Iterator[bytes]:
    """The text of each slot's ad. With no names, or more than an argument can hold, it is the whole ad."""
    listed = ",".join(sorted(names))
    projection = ("-attributes", listed) if 0 < len(listed) < _LONGEST_PROJECTION else ()
    ads = tool_ads("condor_status", *flags, "-long", *projection, "-constraint", constraint)
    return filter(None, map(bytes.strip, ads))


def condor_tool(*command: str, extra_environment: dict[str, str] | None = None) -> subprocess.CompletedProcess[str]:
    environment = {**_environment(), **(extra_environment or {})}
    try:
        return subprocess.run(
            command, capture_output=True, text=True, errors="replace", env=environment, timeout=60, check=False
        )
    except FileNotFoundError as error:
        raise UserError(f"{command[0]} is not on the PATH. Install HTCondor, or source its condor.sh.") from error
    except subprocess.TimeoutExpired as error:
        raise UserError(f"{command[0]} gave no answer in 60 s. Check that HTCondor is running.") from error


def as_user(name: str) -> dict[str, Any]:
    """Arguments for subprocess to run as that user, if we are root and the user exists."""
    try:
        entry = pwd.getpwnam(name)
    except KeyError:
        return {}
    return {"user": entry.pw_uid, "group": entry.pw_gid, "extra_groups": []} if os.geteuid() == 0 else {}


class Site:
    def __init__(self) -> None:
        self._dumps: dict[str, dict[str, str]] = {}

    def macros(self, subsystem: str = "TOOL") -> dict[str, str]:
        """Every macro that a config file sets, expanded, by its name in upper case."""
        if subsystem not in self._dumps:
            done = condor_tool("condor_config_val", "-subsystem", subsystem, "-dump", "-expand")
            if done.returncode:
                raise UserError(f"HTCondor cannot read its configuration. Fix this first:\n{done.stderr.strip()}")
            pairs = re.findall(r"^([\w.]+) =(.*)$", done.stdout, re.MULTILINE)
            self._dumps[subsystem] = {name.upper(): value.strip() for name, value in pairs}
        return self._dumps[subsystem]

    def get(self, name: str, subsystem: str = "TOOL") -> str:
        """The value that the subsystem's daemon sees, built-in defaults included. Empty if there is none."""
        done = condor_tool("condor_config_val", "-subsystem", subsystem, name)
        return "" if done.returncode else done.stdout.strip()

    def expand(self, text: str, subsystem: str) -> str:
        environment = {"_CONDOR_TEXT_TO_EXPAND": text}
        done = condor_tool(
            "condor_config_val", "-subsystem", subsystem, "TEXT_TO_EXPAND", extra_environment=environment
        )
        return done.stdout.strip()

    def is_off(self, name: str, subsystem: str) -> bool:
        return self.get(name, subsystem).lower() in ("false", "f", "no", "0")

    def where(self, name: str, subsystem: str = "TOOL") -> str:
        """The file and line that last set a macro."""
        done = condor_tool("condor_config_val", "-subsystem", subsystem, "-verbose", name)
        found = re.search(r"# at: (.*)", done.stdout)
        return found[1].strip() if found else "the configuration"

    @cached_property
    def version(self) -> Version:
        version = parse_version(condor_tool("condor_version").stdout)
        if version is None:
            raise UserError("condor_version printed no version. Check the HTCondor installation.")
        return version

    @property
    def enabled(self) -> list[str]:
        return self.macros().get("CONDOR_HOOKS_ENABLED", "").split()

    def runs(self, daemon: str) -> bool:
        return daemon in map(str.upper, self.names("DAEMON_LIST", "MASTER"))

    def names(self, name: str, subsystem: str = "TOOL") -> list[str]:
        return [word for word in re.split(r"[\s,]+", self.get(name, subsystem)) if word]

    def leave_root(self) -> None:
        """condor_master starts a daemon as root if it finds no user `condor`, as where CONDOR_IDS names another."""
        if os.geteuid() == 0:
            owner = os.stat(self.get("SPOOL"))
            os.setgroups([])
            os.setgid(owner.st_gid)
            os.setuid(owner.st_uid)

    def settings(self, *declared: Setting, subsystem: str = "TOOL") -> Settings:
        """For a program that no snippet hands its settings to."""
        words = [word for each in declared for word in (f"{each.name}:", *self.get(each.macro, subsystem).split())]
        return Settings(words, declared)

    def slot_ad(self) -> tuple[Ad, str]:
        """One of this machine's slots as the collector has it, and what condor_status complained of."""
        constraint = f'Machine == "{self.get("FULL_HOSTNAME")}" && !(DynamicSlot ?: false)'
        done = condor_tool("condor_status", "-long", "-limit", "1", "-constraint", constraint)
        return parse_ad(done.stdout.encode()), done.stderr

    def starter_hooks(self) -> dict[str, str]:
        """The starter's hooks under any keyword, as {macro: path}."""
        macros = self.macros("STARTER")
        return {
            name: path
            for name, path in macros.items()
            # The job router's hooks have some of the same names.
            if path and (found := STARTER_HOOK.fullmatch(name)) and f"{found[1]}_HOOK_TRANSLATE_JOB" not in macros
        }

    def own_hook_settings(self) -> list[str]:
        """The macros by which the site runs starter hooks of its own."""
        keywords = ("STARTER_JOB_HOOK_KEYWORD", "STARTER_DEFAULT_JOB_HOOK_KEYWORD")
        own = [name for name in keywords if self.get(name, "STARTER").upper() not in ("", OUR_KEYWORD)]
        return own + [name for name in self.starter_hooks() if not name.startswith(f"{OUR_KEYWORD}_HOOK_")]

    def overriding_wrappers(self) -> list[str]:
        """Wrappers set for the starter or a slot type, which cannot be chained."""
        return [
            name
            for name, path in self.macros().items()
            if re.fullmatch(r"(STARTER|SLOT\w+)\.USER_JOB_WRAPPER", name)
            and os.path.basename(path) not in ("", "job_wrapper")
        ]

    def memory_policies(self) -> list[str]:
        """The hold, remove and preempt policies that look at MemoryUsage."""
        return [
            name
            for name, value in self.macros().items()
            if _POLICY.fullmatch(name)
            and not name.endswith(("_REASON", "_SUBCODE"))
            and re.search(r"\bMemoryUsage\b", value, re.IGNORECASE)
        ]

    def ungated_starts(self) -> list[str]:
        """The START expressions in force that lack the health gate."""
        overrides = [name for name, value in self.macros().items() if value and re.fullmatch(r"SLOT\w+_START", name)]
        return [name for name in ("START", *overrides) if "CondorHooksHealthLastRun" not in self.get(name, "STARTD")]
