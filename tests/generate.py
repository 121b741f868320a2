"""`make generated`: rewrites what follows from the declarations in the code. A test checks that it was run."""

import re
from pathlib import Path

from condor_hooks import __version__
from condor_hooks.admin import metrics
from condor_hooks.admin.snippets import SNIPPETS
from condor_hooks.autosize import settings as autosize
from condor_hooks.diagnosis.groups.fields import FIELDS
from condor_hooks.probes.black_hole import watcher
from condor_hooks.probes.catalog import PROBES, SHARED_SETTINGS
from condor_hooks.record.figures import FIGURES
from condor_hooks.trigger import trigger

PROJECT = Path(__file__).resolve().parents[1]
CRON_JOBS = {
    **{probe.cron_name: probe.settings() for probe in PROBES.values()},
    "CONDOR_HOOKS_FINISHED": trigger.SETTINGS,
    "CONDOR_HOOKS_BLACK_HOLE": watcher.SETTINGS,
}


def table(headings, rows):
    return "".join(f"| {' | '.join(row)} |\n" for row in (headings, ["---"] * len(headings), *rows))


def settings_table(settings):
    rows = [(f"`{each.macro}`", f"`{each.default}`" if each.default else "", each.meaning) for each in settings]
    return table(("Setting", "Default", "Meaning"), [row for row in rows if row[2]])


def own_settings(probe):
    return [setting for setting in PROBES[probe].settings() if setting not in SHARED_SETTINGS]


def snippet_row(snippet):
    also = "".join(f". Enables `{name}`" for name in snippet.needs)
    return f"`{snippet.name}`", snippet.where, snippet.gives.replace("<", "&lt;") + also


TABLES = {
    "figures": table(
        ("Attribute", "In records", "Meaning"),
        [(f"`{row.attribute}`", ", ".join(f"`{field}`" for field in row.fields), row.meaning) for row in FIGURES],
    ),
    "snippets": table(("Snippet", "Where", "Gives"), map(snippet_row, SNIPPETS.values())),
    "probe settings": settings_table(SHARED_SETTINGS),
    "software settings": settings_table(own_settings("software")),
    "health settings": settings_table(own_settings("health")),
    "black hole settings": settings_table(watcher.SETTINGS),
    "autosize settings": settings_table(autosize.SETTINGS),
    "autosize attributes": table(
        ("Attribute", "Meaning"), [(f"`{name}`", text) for name, text in autosize.ATTRIBUTES.items()]
    ),
    "metrics settings": settings_table(metrics.SETTINGS),
    "metrics": table(("`condor_hooks_…`", "Meaning"), [(f"`{name}`", text) for name, text in metrics.METRICS.items()]),
    "report fields": table(
        ("Field", "Definition"), [(f"`{row.name}`", row.meaning.replace(" * ", " &times; ")) for row in FIELDS]
    ),
    "trigger settings": settings_table(trigger.SETTINGS),
}


def arguments(found):
    return found[1] + "".join(f" \\\n  {each.name}: $({each.macro})" for each in CRON_JOBS[found[2]]) + "\n"


def regenerated(text):
    text = re.sub(r"(\w+_CRON_(CONDOR_HOOKS_\w+)_ARGS =)(?:.*\\\n)*.*\n", arguments, text)
    text = re.sub(r"(MAX_ATTRS:100\)\) \+ )\d+", rf"\g<1>{len(FIGURES)}", text)
    text = re.sub(r'(CondorHooksVersion = )".*"', rf'\1"{__version__}"', text)
    return re.sub(r"(<!-- generated: ([\w ]+) -->\n)(\|.*\n)*", lambda found: found[1] + TABLES[found[2]], text)


def outdated():
    paths = [*PROJECT.glob("condor_config.d/*"), *PROJECT.glob("docs/*.md")]
    return {path: new for path in paths if (new := regenerated(path.read_text())) != path.read_text()}


if __name__ == "__main__":
    for path, text in outdated().items():
        path.write_text(text)
        print("rewrote", path.relative_to(PROJECT))
