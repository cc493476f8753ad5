"""The command `mcp`."""

from __future__ import annotations

import importlib.util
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
    """Serve the warehouse to a coding agent over MCP.

    The server talks on standard input and output, so your editor starts it.
    It opens no port and calls no model, and the agent can only read.
    It needs the extra `mcp`.

    \b
    Example:
      tracewh mcp -w traces.wh --profiles profiles/
    """
    if not importlib.util.find_spec("mcp"):
        raise tracewh.TracewhError("the MCP server needs the extra `mcp`: run pip install '.[mcp]' in tracewh's folder")
    from tracewh.agents.server import serve

    serve(tracewh.open(warehouse).location, profiles or ())
