"""Options that several commands share."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Sequence
from enum import StrEnum
from typing import Annotated

import typer

from tracewh.errors import UsageError
from tracewh.report.text import inert


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"
    markdown = "markdown"


class StepSource(StrEnum):
    auto = "auto"
    marked = "marked"


StepsOption = Annotated[
    StepSource | None,
    typer.Option(
        "--steps",
        help="With auto, steps are inferred from repeating GPU work if the profile marks none. "
        "With marked, only marked steps count.",
    ),
]
WarehouseOption = Annotated[
    str | None,
    typer.Option(
        "-w",
        "--warehouse",
        metavar="DIR",
        help="The warehouse: a folder, or a URL such as s3://bucket/prefix.  "
        "[default: $TRACEWH_WAREHOUSE, or else ./traces.wh]",
    ),
]
FormatOption = Annotated[
    Format | None, typer.Option("--format", help="The format of the result.  [default: table]", case_sensitive=False)
]
RunsOption = Annotated[
    list[str] | None, typer.Option("--run", metavar="RUN", help="Use only this run. Repeat it to use several.")
]
WhereOption = Annotated[
    list[str] | None,
    typer.Option(
        "--where",
        metavar="KEY=VALUE",
        help="Use only the runs that have this label. If you repeat it, a run must have all the labels.",
    ),
]
SchedulerOption = Annotated[
    str | None, typer.Option(metavar="tcp://HOST:PORT", help="Spread the work over the workers of this Dask scheduler.")
]


def say(message: str) -> None:
    print(inert(message), file=sys.stderr)


def key_values(pairs: Sequence[str] | None) -> dict[str, str]:
    found: dict[str, str] = {}
    for pair in pairs or []:
        key, equals, value = pair.partition("=")
        if not key or not equals:
            raise UsageError(f"{pair!r} is not a label; write it as KEY=VALUE, such as branch=main")
        if found.setdefault(key, value) != value:
            raise UsageError(f"the label {key} is given two values, {found[key]!r} and {value!r}; give only one")
    return found


def filters(pairs: Sequence[str] | None) -> dict[str, str]:
    """Of `--where`. A run has one value for each key, so a second one could only overrule the first."""
    for key, count in Counter(pair.partition("=")[0] for pair in pairs or ()).items():
        if count > 1:
            raise UsageError(f"--where names {key} twice: a run must match every --where, so give each key once")
    return key_values(pairs)
