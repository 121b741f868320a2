"""HTCondor's message hides a script's CRLF line ends, so the script itself is looked at."""

from __future__ import annotations

from functools import lru_cache

from ...causes.executable import for_crlf
from ..files import has_crlf_first_line, to_unix_line_ends
from ..finding import Finding
from ..job import Job

_has_crlf = lru_cache(maxsize=1024)(has_crlf_first_line)


def crlf_script(job: Job) -> str | None:
    path = job.path("Cmd")
    return path if _has_crlf(path, job.run.kind.owner) else None


def look_at_script(finding: Finding, jobs: list[Job]) -> None:
    if script := crlf_script(jobs[0]):
        finding.clause, finding.fix = for_crlf(script)
        finding.commands = [to_unix_line_ends(script)]
