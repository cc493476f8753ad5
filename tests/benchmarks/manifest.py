"""A million traces in the manifest. One run's files are real; the other entries are copies of its own."""

import shutil

from msgspec.structs import replace

from benchmarks.many_runs import nightly
from benchmarks.measure import TRACEWH, against, agree, ask, heading, ingest, line, made, megabytes, row, run, timed_row
from samples.simulate import write_job
from tracewh.names import short_digest
from tracewh.store import log, log_files
from tracewh.store.checkpoints import CHECKPOINT_EVERY, CHECKPOINT_ROWS
from tracewh.store.entries import Origin
from tracewh.store.manifest import Manifest
from tracewh.store.on_disk import DiskStore

TRACES = 1_000_000
RANKS = 8


def _copy(model, number):
    digest = short_digest(str(number))
    origin = Origin(digest, f"/profiles/{number}.json", stamp=short_digest(digest), head=short_digest(digest + "h"))
    where = {"run": f"night-{number // RANKS:06}", "batch": 1 + number // 2000, "batch_fill": 1.0}
    return replace(model, trace_id=digest, gen=number + 1, origin=origin, rank=number % RANKS, **where)


def _fill(warehouse):
    ingest(write_job(warehouse.with_name("real"), nightly(0)), warehouse)
    store = DiskStore(warehouse)
    state = log.fetched(store, log.current(store))
    (model,) = Manifest(state).everything()
    for seq, start in enumerate(range(0, TRACES, CHECKPOINT_ROWS), state.head + 1):
        entries = [_copy(model, number) for number in range(start, min(start + CHECKPOINT_ROWS, TRACES))]
        log.put(store, log.Span(seq, seq), log_files.encoded([log_files.rows_of(seq, entries)]))


def manifest(bench):
    heading("A million traces in the manifest")
    filled, _ = made(bench.work / "million.wh", _fill)
    warehouse = bench.work / "million-copy.wh"
    shutil.rmtree(warehouse, ignore_errors=True)
    shutil.copytree(filled, warehouse)
    # Enough commits to include one that merges batches and writes a checkpoint.
    traces = [write_job(bench.work / "more" / f"more-{n}", nightly(n)) for n in range(1, 2 * CHECKPOINT_EVERY + 1)]
    costs = sorted((run(TRACEWH, "ingest", trace, "-w", warehouse) for trace in traces), key=lambda cost: cost.wall)
    row("add one trace to an empty warehouse", ingest(traces[0], bench.work / "empty.wh", repeats=3))
    for what, cost in (("median", costs[len(costs) // 2]), ("slowest", costs[-1])):
        is_met = cost.wall < 2 and cost.peak_mb < 400
        row(f"add one trace: the {what} of {len(costs)}", cost, against("", "2 s, 400 MB", is_met).strip(" ()"))
    kernels = ask(warehouse, "FROM kernels WHERE run = 'real'", 3)
    agree("kernels", len(kernels.answer), 40)
    timed_row("one run's kernels", kernels, 1)
    timed_row("one run's findings", ask(warehouse, "FROM findings WHERE run = 'real'", 3), 1)
    row("label a run", run(TRACEWH, "label", "real", "k=v", "-w", warehouse))
    row("remove a run, which writes the log again", run(TRACEWH, "rm", "real", "-w", warehouse))
    line("the log", "", "", "", f"{megabytes(warehouse / 'log') * 1e6 / TRACES:.0f} bytes a trace")
