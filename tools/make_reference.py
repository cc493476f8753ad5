"""Write the pages of `docs/` that follow from the SQL files and the commands."""

import itertools
from pathlib import Path

from typer.testing import CliRunner

from tracewh import catalog
from tracewh.cli import COMMANDS, app
from tracewh.report.text import markdown_text
from tracewh.report.views import signature

LISTED = {name: relation for name, relation in catalog.load().relations.items() if relation.is_listed}
DOCS = Path(__file__).parents[1] / "docs"
COMMANDS_INTRODUCTION = """# Commands

`make docs` writes this page from each command's `--help`.

Results go to standard output, and progress and messages to standard error. `tracewh --install-completion` sets up \
shell completion, and `NO_COLOR` turns styling off.

Most commands share these options. Where one has a special meaning, as `--run` has for `ingest`, the \
command's help says so.

| Option | Meaning |
|---|---|
| `-w DIR` | The warehouse to use. |
| `--run RUN`, `--where KEY=VALUE` | Use only some of the runs, chosen by name or by label. A view that compares runs, \
such as `run_baselines`, then compares only those. |
| `--format` | Print the result as a table, or as CSV, JSON or Markdown. |
| `-o FILE` | Write the result to a file, in the format that its suffix names. It never replaces a \
profile that the warehouse was read from. |

Options that contradict each other are an error, and so is a second value for an option that takes only one.

Each command's help ends with its exit codes. In general, they are:

| Exit code | Meaning |
|---|---|
| 0 | The command succeeded. |
| 1 | The command failed, a file was refused, the warehouse is damaged, or `check` found a regression. |
| 2 | The command line was wrong. |
| 3 | `check` could not reach a verdict, or `whatif` could not make a prediction. |
"""
REFERENCE_INTRODUCTION = """# Reference

`make docs` writes this page from `schema/` and `queries/`. `tracewh views NAME` prints the same with the source, \
and a `duckdb` shell has it in `duckdb_views()` and `duckdb_columns()`. [Concepts](concepts.md) defines the terms.
"""


def commands_page():
    helps = {c.__name__: CliRunner().invoke(app, [c.__name__, "--help"], prog_name="tracewh").output for c in COMMANDS}
    index = ["| Command | What it does |", "|---|---|"]
    index += [f"| {_link(command.__name__)} | {command.__doc__.splitlines()[0]} |" for command in COMMANDS]
    sections = (f"## {name}\n\n```text\n{text}```\n" for name, text in helps.items())
    return "\n".join([COMMANDS_INTRODUCTION, *index, "", *sections])


def _section(relation):
    if relation.kind == "table":
        return 0, "Tables"
    return (1, f"Views: {relation.topic}") if relation.columns else (2, "Functions")


def reference_page():
    relations = sorted(LISTED.values(), key=lambda relation: (_section(relation), relation.name))
    topics = {title: list(members) for (_, title), members in itertools.groupby(relations, _section)}
    lines = [REFERENCE_INTRODUCTION, "| Topic | Names |", "|---|---|"]
    lines += [f"| {title} | {', '.join(_link(r.name) for r in members)} |" for title, members in topics.items()]
    for title, members in topics.items():
        lines += ["", f"## {title}", *itertools.chain.from_iterable(map(_entry, members))]
    return "\n".join(lines) + "\n"


def _link(name):
    return f"[`{name}`](#{name})"


def _entry(relation):
    sources = [name for name in relation.depends_on if name in LISTED and LISTED[name].columns]
    optional = {
        f"Macro: `{signature(relation)}`.": relation.kind == "macro",
        f"One row per {', '.join(f'`{name}`' for name in relation.grain)}.": relation.grain,
        f"Builds on {', '.join(map(_link, sources))}.": sources,
        "Computed at ingest.": relation.storage == "summary",
    }
    facts = [sentence for sentence, applies in optional.items() if applies]
    yield from ("", f"### {relation.name}", "", markdown_text(relation.description.replace("\n", " ")))
    yield from ["", " ".join(facts)] if facts else []
    if relation.columns:
        yield from ("", "| Column | Type | Meaning |", "|---|---|---|")
        yield from (f"| `{c.name}` | {c.type} | {markdown_text(c.description)} |" for c in relation.columns)


PAGES = {"commands.md": commands_page, "reference.md": reference_page}

if __name__ == "__main__":
    for name, page in PAGES.items():
        (DOCS / name).write_text(page(), encoding="utf-8")
