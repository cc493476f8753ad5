"""A machine of hosts, queues and streams, which runs a small program and writes what Kineto would record of it.

It shares no code with the replay, whose answers it checks: run it again with the change. Waits between streams are
called, but what they wait for is not recorded. Times are microseconds.
"""

import itertools
import json
import random
from dataclasses import dataclass, field
from pathlib import Path

MAIN, AUTOGRAD, LOADER = 1, 2, 3
COMPUTE, SIDE, NETWORK = 7, 8, 9
CALL, LATENCY, GAP, RETURN, QUEUE = 4, 5, 1, 3, 1024


@dataclass(frozen=True)
class Change:
    kernels: dict = field(default_factory=dict)
    host: float = 1
    loading: float = 1
    syncs: bool = True
    slow_rank: int | None = None
    graphs: bool = False


def kernel(name, duration, stream=COMPUTE, thread=MAIN, host=10):
    return "kernel", name, duration, stream, thread, host


def wait(stream, other, thread=MAIN):
    return "wait", stream, other, thread


def repeated(times, *operations):
    return list(operations) * times


PROGRAMS = {
    "streams": (1, [
        *repeated(6, kernel("gemm", 300), wait(SIDE, COMPUTE), kernel("side", 260, SIDE),
                  kernel("gelu", 200), wait(COMPUTE, SIDE)),
        kernel("loss", 50), ("sync", MAIN),
    ]),
    "threads": (1, [
        ("load", 900), *repeated(12, kernel("gemm", 40, host=60)), ("sync", MAIN),
        *repeated(12, kernel("grad", 150, thread=AUTOGRAD, host=30)), ("sync", AUTOGRAD),
        *repeated(8, kernel("adam", 20, host=50)),
    ]),
    "queue": (1, repeated(700, kernel("gemm", 100, host=6))),
    "backlog": (1, repeated(20, kernel("gemm", 1000, host=6))),
    "polling": (1, repeated(3, *repeated(4, kernel("gemm", 600)), kernel("notify", 100), ("poll",))),
    "feeding": (1, [
        ("feed", 20), *repeated(10, kernel("gemm", 100)), *repeated(30, kernel("grad", 200, thread=AUTOGRAD)),
        *repeated(4, kernel("adam", 50)), ("sync", MAIN),
    ]),
    "frees": (1, [*repeated(2, kernel("gemm", 1500), ("free",), ("load", 700))]),
    "legacy": (1, [
        *repeated(4, kernel("gemm", 300), ("order", SIDE, COMPUTE), kernel("side", 400, SIDE),
                  ("order", COMPUTE, SIDE)),
        kernel("loss", 50), ("sync", MAIN),
    ]),
    "eager": (1, [("load", 1500), *repeated(100, kernel("gemm", 20, host=60)), ("sync", MAIN)]),
    "copies": (1, [("load", 500), ("copy", 400), *repeated(10, kernel("gemm", 200, host=20))]),
    "ranks": (3, [
        *repeated(4, kernel("gemm", 500), wait(NETWORK, COMPUTE), kernel("ncclDevKernel_AllReduce", 300, NETWORK)),
        wait(COMPUTE, NETWORK), kernel("adam", 200), ("sync", MAIN),
    ]),
}  # fmt: skip
UNRECORDED_STEPS = {"backlog": 55}
"""These run before the capture begins, and leave the queue full."""


class Rank:
    def __init__(self, number, change):
        self.number, self.change, self.events = number, change, []
        self.now, self.free, self.after, self.ends = 1000.0, {}, {}, []
        self.graph = None
        """The correlation of the graph that is being launched."""
        self.ids, self.random = itertools.count(1), random.Random(number)

    def record(self, category, name, start, end, thread, **args):
        times = {"ts": round(start + 5000 * self.number, 3), "dur": round(end - start, 3)}
        self.events.append({"ph": "X", "cat": category, "name": name, "pid": 1, "tid": thread, **times, "args": args})

    def call(self, name, thread, until=0):
        correlation, start = next(self.ids), self.now
        self.now = max(start + CALL * self.change.host, until)
        self.record("cuda_runtime", name, start, self.now, thread, correlation=correlation)
        return correlation

    def launch(self, stream, thread, host):
        if self.change.graphs:
            correlation = self.graph = self.graph or self.call("cudaGraphLaunch", thread)
        else:
            self.now += host * self.change.host * self.random.uniform(0.9, 1.1)
            correlation = self.call("cudaLaunchKernel", thread, self.ends[-QUEUE] if len(self.ends) >= QUEUE else 0)
        return correlation, max(self.now + LATENCY, self.free.get(stream, 0) + GAP, self.after.pop(stream, 0) + GAP)

    def duration(self, name, usual):
        slowness = 1.5 if self.number == self.change.slow_rank and "nccl" not in name else 1
        return usual * slowness * self.change.kernels.get(name, 1) * self.random.uniform(0.99, 1.01)

    def run(self, category, name, correlation, start, end, stream):
        self.record(category, name, start, end, stream, correlation=correlation, device=0, stream=stream)
        self.free[stream] = end
        self.ends.append(end)

    def do(self, what, *given):
        self.graph = None
        if what == "wait":
            self.call("cudaStreamWaitEvent", given[2])
            self.after[given[0]] = self.free[given[1]]
        elif what == "order":  # as the legacy default stream does, without a call
            self.after[given[0]] = self.free[given[1]]
        elif what == "poll":  # a flag in pinned memory, without a call
            self.now = max(self.now, self.free[COMPUTE]) + self.random.uniform(2, 20)
        elif what == "free":
            self.call("cudaFree", MAIN, max(self.free.values()) + RETURN)
        elif what == "feed":  # another thread queues copies, while the main one goes on
            for start in (self.now + 7 * nth for nth in range(given[0])):
                correlation, begins = next(self.ids), max(start + 9, self.free.get(SIDE, 0) + GAP)
                self.record("cuda_runtime", "cudaMemcpyAsync", start, start + 6, LOADER, correlation=correlation)
                self.run("gpu_memcpy", "Memcpy HtoD (Pinned -> Device)", correlation, begins, begins + 20, SIDE)
        elif what == "sync" and self.change.syncs:
            self.call("cudaStreamSynchronize", given[0], self.free[COMPUTE] + RETURN)
        elif what == "load":
            start, self.now = self.now, self.now + given[0] * self.change.loading * self.change.host
            self.record("user_annotation", "DataLoader", start, self.now, MAIN)
        elif what == "copy":  # from pageable memory: once the stream is empty, the host stages it and stays to its end
            start = max(self.now, self.free.get(COMPUTE, 0)) + 200
            correlation = self.call("cudaMemcpy", MAIN, start + given[0] + RETURN)
            self.run("gpu_memcpy", "Memcpy HtoD (Pageable -> Device)", correlation, start, start + given[0], COMPUTE)


def _launch_on_all(ranks, name, usual, stream, thread, host):
    launches = [rank.launch(stream, thread, host) for rank in ranks]
    ends = [start + rank.duration(name, usual) for rank, (_, start) in zip(ranks, launches)]
    if "nccl" in name:
        ends = [max(start for _, start in launches) + usual * ranks[0].change.kernels.get(name, 1)] * len(ranks)
    for rank, (correlation, start), end in zip(ranks, launches, ends):
        rank.run("kernel", name, correlation, start, end, stream)


def run(program, change, steps=7):
    """Each rank's events, and the median wall time of a step in nanoseconds."""
    count, operations = PROGRAMS[program]
    ranks, ends = [Rank(number, change) for number in range(count)], []
    for step in range(-UNRECORDED_STEPS.get(program, 0), steps):
        starts = [rank.now for rank in ranks]
        if step == 0:
            for rank in ranks:
                rank.events = [event for event in rank.events if event["ts"] >= rank.now + 5000 * rank.number]
        for what, *given in operations:
            if what == "kernel":
                _launch_on_all(ranks, *given)
            else:
                for rank in ranks:
                    rank.do(what, *given)
        for rank, start in zip(ranks, starts):
            rank.record("user_annotation", f"ProfilerStep#{step}", start, rank.now, MAIN)
        ends.append(max(ranks[0].now, *ranks[0].free.values()))
    walls = sorted(later - earlier for earlier, later in itertools.pairwise(ends))
    return [rank.events for rank in ranks], 1000 * walls[len(walls) // 2]


def write(folder, program, change):
    traces = run(program, change)[0]
    Path(folder).mkdir(parents=True)
    for number, events in enumerate(traces):
        job = {"distributedInfo": {"rank": number, "world_size": len(traces)}} if len(traces) > 1 else {}
        Path(folder, f"rank{number}.json").write_text(json.dumps({**job, "traceEvents": events}))


SLOW = Change(slow_rank=1)
CASES = {
    "a kernel hidden behind another stream": ("streams", Change(), {"kernels": {"gelu": 0.3}}, Change({"gelu": 0.3})),
    "a wait that begins to count": ("streams", Change(), {"kernels": {"side": 2}}, Change({"side": 2})),
    "a wait that stops counting": ("streams", Change(), {"kernels": {"side": 0.5}}, Change({"side": 0.5})),
    "backward work on another thread": ("threads", Change(), {"kernels": {"grad": 0.5}}, Change({"grad": 0.5})),
    "a faster host": ("threads", Change(), {"host": 0.3}, Change(host=0.3)),
    "a slower kernel behind a slow host": ("threads", Change(), {"kernels": {"gemm": 3}}, Change({"gemm": 3})),
    "no syncs": ("threads", Change(), {"no_sync": "Synchronize"}, Change(syncs=False)),
    "a faster loader": ("threads", Change(), {"ranges": {"DataLoader": 0.1}}, Change(loading=0.1)),
    "a full queue": ("queue", Change(), {"kernels": {"gemm": 0.5}}, Change({"gemm": 0.5})),
    "a queue full of earlier work": ("backlog", Change(), {"kernels": {"gemm": 0.2}}, Change({"gemm": 0.2})),
    "a slower host behind a full queue": ("backlog", Change(), {"host": 10}, Change(host=10)),
    "a host that polls": ("polling", Change(), {"kernels": {"gemm": 0.5}}, Change({"gemm": 0.5})),
    "a loader's thread beside autograd's": ("feeding", Change(), {"kernels": {"grad": 0.5}}, Change({"grad": 0.5})),
    "a free that waits": ("frees", Change(), {"kernels": {"gemm": 0.5}}, Change({"gemm": 0.5})),
    "the default stream": ("legacy", Change(), {"kernels": {"side": 0.2}}, Change({"side": 0.2})),
    "a graph between a loader and a sync": ("eager", Change(), {"graphs": True}, Change(graphs=True)),
    "a copy that waits for the stream": ("copies", Change(), {"kernels": {"gemm": 0.5}}, Change({"gemm": 0.5})),
    "a slow rank mended": ("ranks", SLOW, {"fix_rank": 1}, Change()),
    "faster collectives": (
        "ranks", SLOW, {"classes": {"communication": 0.2}}, Change({"ncclDevKernel_AllReduce": 0.2}, slow_rank=1)
    ),
    "faster kernels on all ranks": ("ranks", SLOW, {"kernels": {"gemm": 0.7}}, Change({"gemm": 0.7}, slow_rank=1)),
}  # fmt: skip
"""The program, how it is recorded, the change as `whatif` takes it, and the same change for the machine."""
