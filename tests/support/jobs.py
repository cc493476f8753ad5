"""Warehouses of simulated jobs, and traces small enough to work out on paper."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

from samples.simulate import write_job
from support import ingested


def night(number):
    return datetime(2025, 1, 1, tzinfo=UTC) + timedelta(days=number)


def of_jobs(folder, **jobs):
    """Each keyword names a run."""
    return ingested(folder, *(write_job(Path(folder, "jobs", name), job) for name, job in jobs.items()))


def span(category, name, start, duration, pid=1, tid=1, **args):
    """Times are microseconds."""
    return {
        "ph": "X",
        "cat": category,
        "name": name,
        "pid": pid,
        "tid": tid,
        "ts": start,
        "dur": duration,
        "args": args,
    }


def launch(start, correlation, name="cudaLaunchKernel", duration=1, **where):
    return span("cuda_runtime", name, start, duration, correlation=correlation, **where)


def kernel(name, start, duration, correlation=0, **args):
    return span("kernel", name, start, duration, 0, 7, device=0, stream=7, correlation=correlation, **args)


def write_trace(path, *events, **keys):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({**keys, "traceEvents": events}))
    return path


def write_kernels(path, *durations, name="k"):
    return write_trace(path, *(kernel(name, 1000 * (i + 1), duration) for i, duration in enumerate(durations)))


def write_steps(path, kernels, number, blocks=8):
    """Three steps, in each of which these kernels follow one another for their microseconds, on that night."""
    events, now = [], 1000
    for step in range(3):
        events.append(span("user_annotation", f"ProfilerStep#{step}", now, sum(kernels.values())))
        for name, duration in kernels.items():
            correlation, sizes = len(events), {"grid": [blocks, 1, 1], "block": [128, 1, 1]}
            events += [launch(now, correlation), kernel(name, now, duration, correlation, **sizes)]
            now += duration
    return write_trace(path, *events, baseTimeNanoseconds=int(night(number).timestamp()) * 10**9)
