"""The man page and the bash completion, both made from the command's parser."""

from __future__ import annotations

import argparse
from collections.abc import Iterator

from .. import __version__
from . import build_parser


def commands_of(
    parser: argparse.ArgumentParser, words: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], argparse.ArgumentParser]]:
    yield words, parser
    for action in parser._actions:  # argparse has no public way to walk a parser
        if isinstance(action, argparse._SubParsersAction):
            for name, command in action.choices.items():
                yield from commands_of(command, (*words, name))


def _roff(text: str) -> str:
    lines = text.replace("\\", "\\e").replace("-", "\\-").replace("%%", "%").splitlines()
    return "\n".join(f"\\&{line}" for line in lines)


def man_page() -> str:
    top = build_parser()
    lines = [
        f'.TH CONDOR-HOOKS 1 "" "condor-hooks {__version__}"',
        ".SH NAME",
        f"condor\\-hooks \\- {_roff(top.description or '')}",
    ]
    for words, parser in commands_of(top):
        lines += [
            f'.SH "{" ".join(words).upper() or "SYNOPSIS"}"',
            ".nf",
            _roff(parser.format_usage().removeprefix("usage: ")),
            ".fi",
        ]
        if words:
            lines += [".PP", _roff(parser.description or "")]
        for action in parser._actions:
            if action.help and action.help != argparse.SUPPRESS and action.dest != "help":
                name = ", ".join(action.option_strings) or str(action.metavar or action.dest)
                lines += [".TP", f"\\fB{_roff(name)}\\fR", _roff(action.help)]
        if parser.epilog:
            lines += [".PP", ".nf", _roff(parser.epilog), ".fi"]
    return "\n".join(lines) + "\n"


def bash_completion() -> str:
    cases = []
    for words, parser in reversed(list(commands_of(build_parser()))):  # the longest match first
        path = "".join(f"{word} " for word in words)
        offered = list(parser.get_default("completions") or ())
        for action in parser._actions:
            if action.help == argparse.SUPPRESS:
                continue
            offered += action.option_strings
            if action.choices and action.option_strings:
                cases.append(f'    "{path}"*"{action.option_strings[-1]} ") words="{" ".join(action.choices)}" ;;')
            elif action.choices:
                offered += action.choices
        cases.append(f'    "{path}"*) words="{" ".join(offered)}" ;;')
    body = "\n".join(cases)
    return f"""_condor_hooks() {{
  local words
  case "${{COMP_WORDS[*]:1:COMP_CWORD-1}} " in
{body}
  esac
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "${{COMP_WORDS[COMP_CWORD]}}")
}}
complete -o default -F _condor_hooks condor-hooks
"""
