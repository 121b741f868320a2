"""The manual leads where it says, and its worked examples are what the report gives."""

import json
import re

import pytest

from condor_hooks.cli import build_parser, main
from condor_hooks.cli.manual import commands_of
from harness.made_workflow import as_history, job
from harness.pool import PROJECT

PAGES = [*PROJECT.glob("*.md"), *PROJECT.glob("docs/*.md")]


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links():
    """Each as its page, the file that it leads to, and its anchor."""
    for page in PAGES:
        for target in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"]+)', page.read_text()):
            path, _, anchor = target.partition("#")
            yield page, (page.parent / path).resolve() if path else page, anchor


def test_every_link_leads_somewhere():
    broken = [
        f"{page.name}: {target.name}#{anchor}"
        for page, target, anchor in links()
        if not target.exists() or (anchor and anchor not in anchors_of(target))
    ]
    assert broken == []


def test_the_readme_leads_to_every_page():
    linked = {target for page, target, _ in links() if page.name == "README.md"}
    assert sorted(page.name for page in PROJECT.glob("docs/*.md") if page not in linked) == []


def test_every_command_is_in_the_manual():
    text = "".join(page.read_text() for page in PAGES)
    names = {words[0] for words, _ in commands_of(build_parser()) if words}
    assert "report" in names
    assert sorted(name for name in names if f"condor-hooks {name}" not in text) == []


@pytest.mark.parametrize(
    ("peaks", "words"),
    [([900] * 99 + [1000], "a largest of 1,000 so give"), ([1000, 1500, 2000, 3000], "2,000 and 3,000 give")],
)
def test_the_examples_of_a_suggestion(tmp_path, capsys, peaks, words):
    (tmp_path / "history").write_text(as_history(job(peak, 8192) for peak in peaks))
    assert main(["report", str(tmp_path / "history"), "--format", "json"]) == 0
    (group,) = json.loads(capsys.readouterr().out)["groups"]
    assert f"{words} {group['suggested_request_mb']:,}" in (PROJECT / "docs/report.md").read_text()
