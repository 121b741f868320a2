"""`condor-hooks`: hands the command line to the feature that it names, importing only that one."""

from __future__ import annotations

import os
import sys
from argparse import Namespace
from collections.abc import Sequence

from .admin.layout import Layout
from .errors import UserError
from .parser import build_parser


def main(arguments: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if arguments is None else arguments)
    # What follows `--` is a program's own, and argparse would drop a second `--` from it.
    cut = words.index("--") if "--" in words and (words[:1] == ["run"] or words[:2] == ["group", "join"]) else None
    options = build_parser().parse_args(words if cut is None else words[: cut + 2])
    if cut is not None and options.program[:1] in (["--"], words[cut + 1 : cut + 2]):
        options.program = words[cut + 1 :]
    elif cut is not None:
        options.program += words[cut + 2 :]
    try:
        status = _dispatch(options)
        sys.stdout.flush()
    except UserError as error:
        print(f"condor-hooks: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as with `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return status or 0


def _dispatch(options: Namespace) -> int | None:
    if options.command == "run":
        from .job.run import run

        run(options.program, options.json, options.output)
    if options.command == "report":
        from .dependencies import require

        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # or numpy starts a thread for each core, all unused
        require("numpy", "classad2", "rich")
        from .report.command import report

        return report(options)
    if options.command == "group":
        from .group.command import group

        return group(options)
    if options.command == "doctor":
        from .admin import doctor

        return doctor.show(options.json)
    if options.command == "ps":
        from .dependencies import require

        require("psutil")
        from .admin import ps

        return ps.show(options.pid, options.json)
    _set_up(options)
    return None


def _set_up(options: Namespace) -> None:
    from .admin import install, probe, snippets

    layout = Layout(options.prefix.absolute()) if getattr(options, "prefix", None) else Layout.in_use()
    if options.command == "install":
        install.install(layout, options.destdir, options.python)
    elif options.command == "uninstall" and options.keep_files:
        install.detach(layout)
    elif options.command == "uninstall":
        install.uninstall(layout, options.destdir)
    elif options.command == "enable":
        snippets.enable(options.names, layout, options.config_dir, options.force)
    elif options.command == "disable":
        snippets.disable(options.names, options.config_dir)
    elif options.command == "list":
        snippets.list_snippets(options.config_dir)
    else:
        probe.show(options.names, options.format)
