"""The config snippets. Each file says in its first lines what it gives and needs."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..htcondor.site import Site
from ..system.errors import UserError
from ..system.layout import TOOLS_SNIPPETS, Layout, require_tools, shipped
from .interpreter import interpreter_of, interpreter_problem

_SUBSYSTEMS = {"worker": "STARTD", "access point": "SCHEDD"}


@dataclass(frozen=True)
class Snippet:
    name: str
    where: str
    gives: str
    text: str

    @classmethod
    def read(cls, path: Path) -> Snippet:
        text = path.read_text()
        where, gives = re.findall(r"\A# \S+ \((.*?)\): (.*)", text)[0]
        return cls(path.stem, where, gives, text)

    def header(self, key: str) -> list[str]:
        return [word for line in re.findall(rf"^# {key}: (.*)", self.text, re.MULTILINE) for word in line.split()]

    @property
    def needs(self) -> list[str]:
        return self.header("Needs")

    def faults(self, site: Site, layout: Layout) -> Iterator[tuple[str, str]]:
        """Why it would not work though HTCondor reads it, as (problem, fix)."""
        for macro, before, after in re.findall(r"^(\w+) = ([\w ]*)\$\(\1\)([\w -]*)$", self.text, re.MULTILINE):
            subsystem = "MASTER" if macro == "DAEMON_LIST" else _SUBSYSTEMS.get(self.where, "TOOL")
            if set((before + after).split()).difference(site.names(macro, subsystem)):
                problem = f"{macro} is overwritten in {site.where(macro, subsystem)}, which undoes {self.name}."
                yield problem, f"Add to the list there: {macro} = $({macro}) ..."
        python, _ = interpreter_of(str(layout.libexec / "probe_health")) or (None, None)
        for module in self.header("Imports"):
            if python and (reason := interpreter_problem(python, f"import {module}", with_site_packages=True)):
                yield f"{self.name} needs {module} in {python} ({reason}).", "Install it: see docs/installing.md."


SNIPPETS = {
    path.stem: Snippet.read(path)
    for path in sorted(shipped("condor_config.d").glob("*.conf"), key=lambda path: path.stem)
}


def known(names: Sequence[str]) -> list[str]:
    """The snippets meant by what the admin typed."""
    by_spelling = {name.replace("_", "-"): name for name in SNIPPETS}
    words = [word for name in names for word in name.split(",") if word]
    for word in words:
        if word.lower().replace("_", "-") in TOOLS_SNIPPETS:
            require_tools(word)
        if word.lower().replace("_", "-") not in by_spelling:
            raise UserError(f"there is no snippet {word!r}. Choose from: {', '.join(SNIPPETS)}.")
    return [by_spelling[word.lower().replace("_", "-")] for word in words]
