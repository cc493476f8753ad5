"""The names that the last release's user docs show, which every later release must keep.

Run this file when you make a release. It adds the commands, flags, views and columns, whose pages are generated.
Add by hand a Python name or a helper macro that the manual has begun to teach.
"""

import dataclasses
import inspect
from pathlib import Path

import typer

import tracewh
from tracewh import catalog
from tracewh.cli import app
from tracewh.compare.results import Cause, ChangePoint, Check, Diff, Trend
from tracewh.ingest.report import IngestReport, LeftOut
from tracewh.ingestors.base.api import Rows, TraceInfo
from tracewh.replay.results import Prediction, WhatIf

NAMES = Path(__file__).parents[1] / "tests" / "fixtures" / "public_names.txt"
CLASSES = (
    tracewh.Warehouse,
    IngestReport,
    LeftOut,
    Cause,
    ChangePoint,
    Check,
    Diff,
    Prediction,
    WhatIf,
    Rows,
    TraceInfo,
)


def promised_names():
    return set(NAMES.read_text().splitlines())


def existing_names():
    return {*_command_names(), *_python_names(), *_sql_names(catalog.load().relations.values())}


def _command_names():
    for name, command in typer.main.get_command(app).commands.items():
        yield f"command {name}"
        yield from (f"command {name} {flag}" for option in command.params for flag in option.opts if flag[0] == "-")


def _python_names():
    members = {f"tracewh.{name}": getattr(tracewh, name) for name in tracewh.__all__}
    members |= {f"Trend.{name}": member for name, member in vars(Trend([])).items()}
    for kind in CLASSES:
        members |= {f"{kind.__name__}.{name}": getattr(kind, name) for name in dir(kind)}
        if dataclasses.is_dataclass(kind):
            members |= {f"{kind.__name__}.{field.name}": None for field in dataclasses.fields(kind)}
    for name, member in members.items():
        yield f"python {name}"
        parameters = inspect.signature(member).parameters.values() if inspect.isfunction(member) else []
        for position, p in enumerate(parameters):
            yield f"python {name} {p.name}" + f" at {position}" * (p.kind == p.POSITIONAL_OR_KEYWORD)


def _sql_names(relations):
    for relation in relations:
        yield f"sql {relation.name}" + f"({', '.join(relation.parameters)})" * (relation.kind == "macro")
        yield from (f"sql {relation.name}.{column.name}" for column in relation.columns)


if __name__ == "__main__":
    views = [relation for relation in catalog.load().relations.values() if relation.is_listed and relation.columns]
    names = {*promised_names(), *_command_names(), *_sql_names(views)}
    NAMES.write_text("".join(f"{name}\n" for name in sorted(names)))
