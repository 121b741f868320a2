"""The report in a terminal: what went wrong, what to change, and only then the figures."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Sequence
from typing import TextIO

from rich.console import Console
from rich.text import Text

from ...diagnosis.groups.fields import MEMORY
from ...diagnosis.groups.group import Group
from ...text import count_of, listed, visible
from ..build import Report
from ..overview import Card, Change, Overview, most_worth_showing, overview_of
from ..problems import HELD, Problem, problems_of
from .columns import SHELL, TERMS, heading, summary, tables
from .terminal_tables import table_of

MOST_SHOWN = 200  # groups, and as many problems and changes
_WIDTH_IN_A_FILE = 132
_PROBLEMS_FIRST, _ROWS_ON_A_SCREEN, _LINES_ON_A_SCREEN = 3, 8, 16
_NAMED = 3

Lines = list[Text]


def write_tables(report: Report, output: TextIO) -> None:
    """A terminal shows the end of what it is sent. So it gets the whole only if that leaves the advice in sight."""
    width = None if output.isatty() else _WIDTH_IN_A_FILE
    console = Console(file=output, width=width, highlight=False, markup=False, emoji=False)
    writer = _Writer(report, console, output.isatty())
    may_fit = not output.isatty() or len(report.groups) < console.height
    lines = writer.whole() if may_fit else []
    if not may_fit or (output.isatty() and len(lines) >= console.height):
        lines = writer.brief()
    with console:  # one write, so that `| head` does not cut a short report off with an error
        for line in lines:  # joined into one text, thousands of lines take rich over 100 MB
            console.print(line, soft_wrap=True)


class _Writer:
    def __init__(self, report: Report, console: Console, wraps: bool) -> None:
        self.report, self.console, self.wraps = report, console, wraps
        self.problems = problems_of(report.groups)
        self.overview = overview_of(report.groups)
        self.groups = most_worth_showing(report.groups, self.overview, MOST_SHOWN)
        self.arrow = "→" if console.encoding.startswith("utf") else "->"

    def whole(self) -> Lines:
        overview, problems = self.overview, self.problems[:MOST_SHOWN]
        lines = [*self._lead(overview.cards), *self._releasing(problems)]
        lines += _section("What else went wrong", self._problems(problems[_PROBLEMS_FIRST:], len(self.problems)))
        others = [line for card in overview.cards for change in card.others for line in self._change(change)]
        others += (line for card in overview.more[:MOST_SHOWN] for line in self._card(card))
        lines += _section("What else to change", others)
        lines += _section("Notes", list(self._notes(overview)))
        for title, columns in tables(self.groups).items():
            lines += _section(title, table_of(self.console, title, columns, self.groups))
        about = [*summary(self.report, len(self.groups)), *(f"{term}: {text}" for term, text in TERMS.items())]
        return lines + _section("About these figures", [line for text in about for line in self._wrapped(text)])

    def brief(self) -> Lines:
        cards = [_shortened(card) for card in self.overview.cards]
        lines = self._lead(cards)
        commands = self._releasing(self.problems[:_PROBLEMS_FIRST])
        left_out = ["every figure"]
        if len(commands) <= _LINES_ON_A_SCREEN:
            lines += commands
        else:
            left_out.insert(0, "the commands that release the held jobs")
        if count := self.overview.changes_left_out:
            left_out.insert(0, count_of(count, "more change"))
        groups = self.groups[:_ROWS_ON_A_SCREEN]
        table = _section(MEMORY, table_of(self.console, MEMORY, tables(groups)[MEMORY], groups))
        ending = [Text(), *self._wrapped(f"Add `| less` or `--format html -o report.html` for {listed(left_out)}.")]
        has_room = len(lines) + len(table) + len(ending) < self.console.height
        return [*lines, *table, *ending] if has_room else [*lines, *ending]

    def _lead(self, cards: Sequence[Card]) -> Lines:
        wrong = self._problems(self.problems[:_PROBLEMS_FIRST])
        if rest := self.problems[_PROBLEMS_FIRST:]:
            jobs = count_of(sum(problem.jobs for problem in rest), "more job")
            wrong += self._wrapped(f"- {jobs} went wrong in {count_of(len(rest), 'other way')}.")
        changes = [line for card in cards for line in self._card(card)]
        if not changes:
            changes = self._wrapped(self.overview.without_a_change)
        changes += (line for group, text in self.overview.notes for line in self._item(group.name, text))
        title = self._wrapped(heading(self.report))
        return [*title, *_section("What went wrong", wrong), *_section("What to change", changes)]

    def _problems(self, problems: Sequence[Problem], in_all: int = 0) -> Lines:
        lines = []
        for problem in problems:
            steps = listed([group.name for group in problem.groups[:_NAMED]], len(problem.parts))
            ids = f"{'Job' if problem.jobs == 1 else 'Jobs'} {listed(problem.ids(_NAMED), problem.jobs)}."
            lines += self._item(steps, f"{problem.sentence} {ids} {problem.fix}".strip())
        if in_all > MOST_SHOWN:
            lines += self._wrapped(f"- `condor-hooks why` lists {in_all - MOST_SHOWN:,} more.")
        return lines

    def _card(self, card: Card) -> Lines:
        lines = [line for change in card.changes for line in self._change(change)]
        if pasted := card.lines:
            lines += [*self._wrapped(f"  {card.caption}:"), *_to_paste(pasted)]
        return lines

    def _change(self, change: Change) -> Lines:
        headline = change.headline(self.arrow)
        sentences = (f"{headline}." if headline else "", change.reason, change.advice.gain)
        lines = self._item(change.group.name, " ".join(filter(None, sentences)))
        lines[0].highlight_words([headline] if headline else [], "bold")
        return lines

    def _releasing(self, problems: Sequence[Problem]) -> Lines:
        commands = [command for problem in problems if problem.urgency == HELD for command in problem.commands]
        lines = [*self._wrapped(f"  Run {SHELL}:"), *_to_paste(commands)]
        return _section("To release the held jobs with more", lines if commands else [])

    def _notes(self, overview: Overview) -> Iterator[Text]:
        """The advice that asks for no change."""
        told = {group for group, _ in overview.notes}
        for group in self.groups:
            topics_told = ("trouble", "memory") if group in told else ("trouble",)
            if notes := _notes_on(group, topics_told):
                yield from self._item(group.name, " ".join(notes))

    def _item(self, name: str, text: str) -> Lines:
        lines = self._wrapped(f"- {name}: {text}")
        lines[0].stylize("bold", 2, 2 + len(visible(name)))
        return lines

    def _wrapped(self, text: str) -> Lines:
        """Into a file or a pipe a sentence stays on one line, where grep finds it."""
        if not self.wraps:
            return [Text(visible(text))]
        wrapper = textwrap.TextWrapper(
            self.console.width, subsequent_indent="  ", break_on_hyphens=False, break_long_words=False
        )
        return [Text(line) for line in wrapper.wrap(visible(text))]


def _notes_on(group: Group, topics_told: Sequence[str]) -> list[str]:
    return [advice.sentence for advice in group.advice if not advice.weight and advice.topic not in topics_told]


def _shortened(card: Card) -> Card:
    return card if len(card.lines) <= _LINES_ON_A_SCREEN else Card(card.changes, [], card.owner)


def _to_paste(lines: Sequence[str]) -> Lines:
    """They are never wrapped. YAML is not indented either, as that would change its meaning."""
    indent = "" if any(line.startswith(" ") for line in lines) else "    "
    return [Text.assemble(indent, (visible(line), "green")) for line in lines]


def _section(title: str, lines: Lines) -> Lines:
    return [Text(), Text(title, "bold underline"), *lines] if lines else []
