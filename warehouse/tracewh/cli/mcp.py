"""The command `mcp`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

import tracewh
from tracewh.cli.common import WarehouseOption


def mcp(
    warehouse: WarehouseOption = None,
    profiles: Annotated[
        list[Path] | None,
        typer.Option(metavar="DIR", help="Let the agent read the profiles in this folder. You can repeat it."),
    ] = None,
) -> None:
    """Serve the warehouse to a coding agent, over MCP on standard input and output.

    The agent can only read. The server opens no port and calls no model. It needs the extra `mcp`.

    \b
    Example:
      tracewh mcp -w traces.wh --profiles profiles/
    """
    tracewh.open(warehouse).mcp(profiles=profiles or ())
