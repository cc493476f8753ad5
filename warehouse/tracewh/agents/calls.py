"""How a call gets from the protocol to a worker, and how it is refused, cancelled or ended."""

from __future__ import annotations

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import anyio
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import Tool

from tracewh.agents import answers
from tracewh.agents.workers import Worker
from tracewh.errors import TracewhError


class StrictServer(MCPServer[Any]):
    """The SDK drops an argument that a tool does not have. A misspelt budget would then turn a verdict into PASS."""

    async def list_tools(self) -> list[Tool]:
        tools = await super().list_tools()
        for tool in tools:
            tool.input_schema["additionalProperties"] = False
        return tools

    async def call_tool(self, name: str, arguments: dict[str, Any], context: Any = None) -> Any:
        for tool in (tool for tool in await self.list_tools() if tool.name == name):
            known = tool.input_schema.get("properties", {})
            if unknown := [key for key in arguments if key not in known]:
                raise ToolError(f"{name} has no argument {unknown[0][:80]!r}. It takes: {', '.join(known) or 'none'}.")
        return await super().call_tool(name, arguments, context)


class Queue:
    """Gives a worker one call at a time. If the client cancels the call at hand, the worker's process is ended."""

    def __init__(self, worker: Worker) -> None:
        self._worker, self._turn = worker, anyio.Lock()

    async def call(self, method: str, **arguments: Any) -> str:
        async with self._turn:
            try:
                work = partial(self._worker.call, method, **arguments)
                return await anyio.to_thread.run_sync(work, abandon_on_cancel=True)
            except TracewhError as error:
                raise ToolError(answers.failure(str(error))) from None
            except anyio.get_cancelled_exc_class():
                self._worker.interrupt()
                raise


@contextmanager
def running(*workers: Worker) -> Iterator[None]:
    """The SDK cannot unwind while it waits for input, so a signal ends the workers and then the process at once."""

    def close() -> None:
        for worker in workers:
            worker.interrupt()

    def end(number: int, _: object) -> None:
        close()
        os._exit(128 + number)

    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) != signal.SIG_IGN:
            signal.signal(ending, end)
    try:
        for worker in workers:
            worker.start()
        yield
    finally:
        close()
