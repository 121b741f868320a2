"""The CONDOR_HOOKS_* macros, as a snippet hands them to a cron job.

A snippet writes `PYTHON: $(CONDOR_HOOKS_PYTHON) COMMANDS: $(CONDOR_HOOKS_COMMANDS)` with no quotes, and
HTCondor splits that at white space. So a value may be empty, or hold commas and quotes, and still arrive.
Each setting is declared beside the code that reads it. `make generated` puts it in the snippet and the docs.
"""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence


class Setting:
    def __init__(self, name: str, default: str, meaning: str) -> None:
        self.name = name
        self.macro = f"CONDOR_HOOKS_{name}"
        self.default = default
        self.meaning = meaning


class Macro(Setting):
    """A macro that the site sets for HTCondor, or that a snippet works out."""

    def __init__(self, macro: str) -> None:
        super().__init__(macro.removeprefix("CONDOR_HOOKS_"), "", "")
        self.macro = macro


SYSLOG_SOCKET = Setting("SYSLOG_SOCKET", "/dev/log", "The datagram socket for records and warnings")


class Settings:
    def __init__(self, arguments: Sequence[str], declared: Iterable[Setting]) -> None:
        self.problems: list[str] = []
        self._words: dict[str, list[str]] = {}
        labels = {f"{setting.name}:" for setting in declared}
        current: list[str] = []
        for word in arguments:
            if word in labels:
                current = self._words[word[:-1]] = []
            elif self._words:
                current.append(word)
            else:
                self.problems.append(f"the argument {word!r} follows no setting such as 'PYTHON:'")

    def raw(self, setting: Setting) -> str:
        return " ".join(self._words.get(setting.name, ()))

    def text(self, setting: Setting) -> str:
        """From the arguments, or else the environment, for a program that is run by hand."""
        text = self.raw(setting) or os.environ.get(f"CONDOR_HOOKS_{setting.name}", "")
        # HTCondor keeps a trailing comment and quotes in the value, though no admin means them so.
        return f" {text}".partition(" #")[0].strip().strip("\"'") or setting.default

    def names(self, setting: Setting) -> list[str]:
        """A list, however it was separated, without repeats."""
        text = self.text(setting).replace(" = ", "=").translate({ord(char): " " for char in ",;\"'[]"})
        return list(dict.fromkeys(text.split()))

    def number(self, setting: Setting, most: float = float("inf")) -> float:
        try:
            value = float(self.text(setting).removesuffix("%"))
        except ValueError:
            value = -1
        if not 0 <= value <= most:
            wanted = "a plain number" + (f" up to {most:g}" if most < float("inf") else "")
            self.problems.append(f"{setting.macro} = {self.text(setting)} is not {wanted}: using {setting.default}")
            return float(setting.default)
        return value
