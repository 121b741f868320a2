"""The command line of `condor-hooks`. The man page and the bash completion are made from it."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from . import __version__
from .admin.layout import SNIPPETS

if TYPE_CHECKING:
    Commands = argparse._SubParsersAction[argparse.ArgumentParser]

_EXAMPLES = """\
condor-hooks enable has_numpy job-usage job-pid && condor_reconfig
condor-hooks doctor
condor-hooks run -- python3 analysis.py
condor-hooks report --owner alice --since 7d
condor-hooks report 123.4"""


def _examples(text: str) -> str | None:
    return "examples:\n" + "\n".join(f"  {line}" for line in text.splitlines()) if text else None


def _command(
    commands: Commands, name: str, summary: str, more: str = "", examples: str = ""
) -> argparse.ArgumentParser:
    description = f"{summary[0].upper()}{summary[1:]}.\n{more}".strip()
    formatter = argparse.RawDescriptionHelpFormatter
    return commands.add_parser(
        name, help=summary, description=description, epilog=_examples(examples), formatter_class=formatter
    )


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 up")
    return int(text)


def _seconds(text: str) -> float:
    if not text.replace(".", "", 1).isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds")
    return float(text)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="condor-hooks",
        description="Startd probes, job hooks and reports for HTCondor.",
        epilog=_examples(_EXAMPLES),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"condor-hooks {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    _add_setup(commands)
    _add_inspection(commands)
    _add_report(commands)
    _add_group(commands)
    return parser


def _add_setup(commands: Commands) -> None:
    install = _command(
        commands,
        "install",
        "install the hooks, the library and the snippets",
        "It enables nothing.",
        "condor-hooks install --prefix ~/condor",
    )
    uninstall = _command(commands, "uninstall", "disable every snippet, and remove what install wrote")
    enable = _command(
        commands,
        "enable",
        "switch snippets on",
        "Run condor_reconfig afterwards.",
        "condor-hooks enable has_numpy job-usage",
    )
    disable = _command(commands, "disable", "switch snippets off", "Run condor_reconfig afterwards.")
    listing = _command(commands, "list", "show the snippets, and which are on")
    for command in (install, uninstall, enable):
        command.add_argument(
            "--prefix",
            type=Path,
            metavar="DIR",
            help="where the suite is installed (default: /usr, or where this command is)",
        )
    for command in (install, uninstall):
        command.add_argument(
            "--destdir", type=Path, metavar="DIR", help="stage the files under this folder, for a package"
        )
    install.add_argument(
        "--python", default=sys.executable, metavar="PATH", help="the hooks' interpreter (default: this one)"
    )
    uninstall.add_argument(
        "--keep-files", action="store_true", help="only disable: a package manager removes the files"
    )
    for command in (enable, disable):
        command.add_argument("names", nargs="+", metavar="SNIPPET", help=", ".join(SNIPPETS))
        command.set_defaults(completions=tuple(SNIPPETS))
    for command in (enable, disable, listing):
        command.add_argument(
            "--config-dir",
            type=Path,
            metavar="DIR",
            help="HTCondor's config folder (default: the last LOCAL_CONFIG_DIR)",
        )
    enable.add_argument(
        "--force", action="store_true", help="enable memory-usage although a policy looks at MemoryUsage"
    )


def _add_inspection(commands: Commands) -> None:
    probe = _command(
        commands, "probe", "run the probes as the startd would", examples="condor-hooks probe software --json"
    )
    probe.add_argument(
        "names", nargs="*", metavar="NAME", help="has_numpy, software or health (default: those enabled, or all)"
    )
    probe.add_argument("--format", choices=("table", "ad", "json"), default="table", help="how to show the attributes")
    probe.add_argument("--json", dest="format", action="store_const", const="json", help="the same as --format json")
    probe.add_argument("--raw", dest="format", action="store_const", const="ad", help="the same as --format ad")
    probe.set_defaults(completions=("has_numpy", "software", "health"))
    doctor = _command(
        commands,
        "doctor",
        "say what is wrong with this machine's set-up",
        "Exit status: 0 all is well, 1 warnings, 2 errors, 3 could not tell.",
    )
    ps = _command(commands, "ps", "list this worker's jobs with their memory", examples="condor-hooks ps --pid 4242")
    ps.add_argument(
        "--pid", type=_positive, metavar="N", help="show only the job that this process belongs to; exit 1 if none"
    )
    run = _command(
        commands,
        "run",
        "run a command and show what it used",
        "The record goes to standard error, and the exit status is the command's.\nInside a job, the "
        "figures also go to the job's ad.",
        "condor-hooks run -- python3 analysis.py\ncondor-hooks run --json --output usage.json -- make -j8",
    )
    for command in (doctor, ps, run):
        command.add_argument("--json", action="store_true", help="print JSON")
    run.add_argument("--output", "-o", metavar="FILE", help="write the record to this file")
    run.add_argument("program", nargs=argparse.REMAINDER, metavar="-- COMMAND", help="the command and its arguments")


def _add_report(commands: Commands) -> None:
    report = _command(
        commands,
        "report",
        "show what finished jobs needed, and suggest request_memory",
        "It reads this access point's history, unless it is given files or standard input.",
        "condor-hooks report --bps-run u_alice_20260101T000000Z --format bps > memory.yaml\n"
        "condor-hooks report history.gz --by Owner --format html > report.html\n"
        "condor_history -name ap2 -long | condor-hooks report\ncondor-hooks report 123.4",
    )
    report.add_argument(
        "sources",
        nargs="*",
        metavar="FILE|FOLDER|JOB",
        help="history to read, - for standard input, or a job id such as 123.4 to explain",
    )
    report.add_argument(
        "--by",
        action="append",
        metavar="ATTRIBUTES",
        help="group by these (default: bps_job_label, else the batch name, else the executable)",
    )
    report.add_argument("--owner", action="append", metavar="USER", help="only this user's jobs")
    report.add_argument(
        "--cluster", action="append", type=_positive, metavar="N", help="only this cluster, or this DAG's nodes"
    )
    report.add_argument("--batch", action="append", metavar="NAME", help="only jobs with this batch name")
    report.add_argument("--bps-run", action="append", metavar="RUN", help="only jobs with this bps_run")
    report.add_argument(
        "--since", metavar="TIME", help="only jobs that ended since then: 7d, 12h, 2026-01-31 or 2026-01-31T08:00"
    )
    report.add_argument("--until", metavar="TIME", help="only jobs that ended before then")
    report.add_argument(
        "--constraint", metavar="EXPRESSION", help="only jobs for which this ClassAd expression is true"
    )
    report.add_argument(
        "--format", choices=("table", "csv", "json", "bps", "html"), default="table", help="the output's form"
    )
    report.add_argument("--output", "-o", type=Path, metavar="FILE", help="write to this file")
    report.add_argument("--timings", action="store_true", help="print the time of each stage on standard error")


def _add_group(commands: Commands) -> None:
    group = _command(commands, "group", "let a manager and its helper jobs find each other")
    actions = group.add_subparsers(dest="action", metavar="ACTION", required=True)
    serve = _command(
        actions,
        "serve",
        "publish a manager's address, and report on its helpers",
        "It prints one JSON event a line, reads `release MEMBER` lines, and ends when its input closes.",
        "condor-hooks group serve chain-7 --address node3:41234",
    )
    join = _command(
        actions,
        "join",
        "run a helper, and warn the manager before it is preempted",
        examples="condor-hooks group join chain-7 -- java Helper",
    )
    lookup = _command(actions, "lookup", "print the manager's address", "Exit status 1 if no manager is running.")
    status = _command(actions, "status", "list a group's members", "Exit status 1 if no manager is running.")
    add = _command(
        actions,
        "add",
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
        "--port", type=_positive, metavar="N", help="the port for notices, on the same host (default: any free one)"
    )
    serve.add_argument(
        "--heartbeat",
        type=_seconds,
        default=5.0,
        metavar="SECONDS",
        help="a member that misses three is lost (default: 5)",
    )
    for command in (join, add):
        command.add_argument(
            "--timeout",
            type=_seconds,
            default=600.0,
            metavar="SECONDS",
            help="how long a helper waits for the manager (default: 600)",
        )
    join.add_argument(
        "--grace",
        type=_seconds,
        metavar="SECONDS",
        help="time from the soft-kill signal to the hard one (default: from the ads, or 30)",
    )
    join.add_argument("program", nargs="+", metavar="COMMAND", help="the helper and its arguments, after --")
    status.add_argument("--json", action="store_true", help="print JSON")
    add.add_argument("-n", dest="count", type=_positive, default=1, metavar="N", help="how many helpers (default: 1)")
    add.add_argument(
        "--as-is", action="store_true", help="do not put the executable under `group join`: it calls that itself"
    )
    add.add_argument("submit_file", type=Path, metavar="FILE", help="a submit file for one helper")
