"""A call to the MCP server, beside the command that gives the same answer. Each call is a new question."""

import asyncio
import statistics
import time

from mcp import Client, StdioServerParameters

from benchmarks.many_runs import nightly
from benchmarks.measure import TRACEWH, against, heading, ingest, line, made, run
from samples.simulate import write_job

RUNS, CALLS = 100, 7
QUERY = "SELECT name, total_ns FROM kernel_summary WHERE run = '{}' ORDER BY total_ns DESC"
QUESTIONS = {
    "summary": lambda n: ({"run": f"{n:03}"}, [f"{n:03}"]),
    "sql": lambda n: ({"query": QUERY.format(f"{n:03}")}, [QUERY.format(f"{n:03}")]),
    "runs": lambda n: ({"offset": n}, []),
    "diff": lambda n: ({"before": "099", "after": f"{n:03}"}, ["099", f"{n:03}"]),
}


async def _calls(warehouse):
    """The median seconds of each tool, after its first call."""
    seconds = {}
    async with Client(StdioServerParameters(command=TRACEWH, args=["mcp", "-w", str(warehouse)])) as client:
        for tool, question in QUESTIONS.items():
            tries = []
            for number in range(CALLS + 1):
                began = time.perf_counter()
                result = await client.call_tool(tool, question(number)[0])
                assert not result.is_error, result.content
                tries.append(time.perf_counter() - began)
            seconds[tool] = statistics.median(tries[1:])
    return seconds


def mcp(bench):
    heading(f"The MCP server, on {RUNS} runs", ("tool", "call s", "command s", "result"))
    folder, _ = made(bench.work / "agent", lambda at: len([write_job(at / f"{n:03}", nightly(n)) for n in range(RUNS)]))
    ingest(folder, warehouse := bench.work / "agent.wh")
    for tool, seconds in asyncio.run(_calls(warehouse)).items():
        command = run(TRACEWH, tool, *QUESTIONS[tool](1)[1], "-w", warehouse, repeats=CALLS).wall
        share = f"{seconds / command:.0%} of the command's time"
        is_stored = tool != "diff"
        line(
            tool,
            f"{seconds:.3f}",
            f"{command:.2f}",
            against(share, "20%", 5 * seconds < command) if is_stored else share,
        )
