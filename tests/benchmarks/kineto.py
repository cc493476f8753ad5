"""A large PyTorch trace: ingest, the first answer, every view, and ten times the size."""

import json
import os
import shutil
import subprocess
import sys
from functools import partial

import tracewh
from benchmarks.measure import (
    TRACEWH,
    against,
    agree,
    ask,
    heading,
    in_turns,
    ingest,
    line,
    made,
    megabytes,
    relative_row,
    row,
    run,
    timed_row,
    trivial_query,
)
from samples.simulate import Job, write_job
from support import CORPUS

HEAVY_VIEWS = ("cause_slices", "critical_path", "idle_gaps")
SPLIT = "SELECT span_ns, idle_ns, compute_ns, comm_ns FROM gpu_time"
KERNELS = "SELECT count(*) AS kernels, sum(duration_ns) AS kernel_ns FROM kernels"


def grown(bench, size, suffix=""):
    def grow(path):
        return json.loads(subprocess.check_output([sys.executable, CORPUS.parent / "grow_trace.py", str(size), path]))

    return made(bench.work / f"kineto{size}{suffix}" / f"trace.json{suffix}", grow)


def checked_ingest(bench, size, suffix="", repeats=3):
    trace, truth = grown(bench, size, suffix)
    warehouse = bench.work / f"kineto{size}.wh"
    cost = ingest(trace, warehouse, repeats)
    for name, value in ask(warehouse, KERNELS).answer[0].items():
        agree(name, value, truth[name])
    return warehouse, cost


def _ingested(bench):
    run(TRACEWH, "ingest", grown(bench, 200)[0], "-w", warehouse := bench.work / "kineto200.wh")
    return warehouse


def kineto(bench):
    heading("200 MB of Kineto JSON")
    for suffix in (".gz", ""):
        trace, truth = grown(bench, 200, suffix)
        warehouse = bench.work / "kineto200.wh"
        loaded, ours = in_turns(partial(bench.peer, "json_load", trace), partial(ingest, trace, warehouse), repeats=3)
        agree("kernel time", ask(warehouse, KERNELS).answer[0]["kernel_ns"], truth["kernel_ns"])
        agree("kernels", truth["kernels"], loaded.answer)
        packed, ratio = ", gzipped" * bool(suffix), ours.wall / loaded.wall
        row(f"`json.load`{packed}", loaded)
        row(
            f"`tracewh ingest`{packed}",
            ours,
            against(f"{ratio:.2f} of `json.load`", "0.5, 400 MB", ratio <= 0.5 and ours.peak_mb <= 400)
            + f"; {ours.serial_pct:.0f}% serial",
        )
    if bench.release:
        row("the last release's ingest", ingest(trace, bench.work / "release.wh", 3, bench.release))
    _other_readers(bench, trace, truth)
    _split(bench, trace, warehouse)
    timed_row("`tracewh summary`", run(TRACEWH, "summary", "trace", "-w", warehouse, repeats=3), 2)
    page = bench.work / "report.html"
    cost = run(TRACEWH, "report", "trace", "-o", page, "-w", warehouse, repeats=3)
    row(
        "`tracewh report`",
        cost,
        against(f"{megabytes(page):.1f} MB", "5 s, 10 MB", cost.wall < 5 and megabytes(page) < 10),
    )
    stored, gzipped = megabytes(warehouse), megabytes(grown(bench, 200, ".gz")[0])
    line("size on disk", "", "", "", against(f"{stored:.1f} MB", f"the gzip's {gzipped:.1f} MB", stored <= gzipped))


def _other_readers(bench, trace, truth):
    read = bench.peer("read_json", trace)
    agree("kernels", truth["kernels"], read.answer)
    row("DuckDB's `read_json`, counting kernels", read)
    if shell := shutil.which("trace_processor_shell"):
        processed = bench.peer("perfetto", trace, shell)
        agree("kernels", truth["kernels"], processed.answer, 0.01)
        row("Perfetto's trace processor, counting kernels", processed)


def _split(bench, trace, warehouse):
    contenders = partial(bench.peer, "hta", trace.parent), partial(ingest, trace, warehouse)
    theirs, ingested, again = in_turns(*contenders, partial(ask, warehouse, SPLIT), repeats=3)
    for name, value in theirs.answer.items():
        agree(name, again.answer[0][name], value, 0.03)  # it rounds every kernel inwards to whole microseconds
    row("Holistic Trace Analysis: idle, compute and communication", theirs)
    for work, ours, target in (("the same, from the file", ingested + again, 10), ("the same again", again, 40)):
        factor = theirs.wall / ours.wall
        row(f"tracewh: {work}", ours, against(f"{factor:.0f} times as fast", target, factor >= target))


def whatif(bench):
    heading("A what-if on 200 MB")
    trace, _ = grown(bench, 200)
    warehouse = _ingested(bench)
    timed_row(
        "`tracewh whatif`, one change", run(TRACEWH, "whatif", "trace", "--host", "0.5", "-w", warehouse, repeats=3), 2
    )
    row("`tracewh whatif`, the ranking", run(TRACEWH, "whatif", "trace", "-w", warehouse))
    row("`path_bounds`, for all steps", ask(warehouse, "FROM path_bounds", 3))
    row("Holistic Trace Analysis: the critical path of one step", bench.peer("hta_path", trace.parent))


def view_costs(warehouse, views=None):
    """Each view's columns are all computed, and none is printed."""
    views = views or [view.name for view in tracewh.open(warehouse).views() if view.kind == "view" and view.is_listed]
    return {view: ask(warehouse, f"SELECT max(hash(v)) FROM {view} v") for view in views}


def views(bench):
    heading("Every view, on 200 MB")
    costs = sorted(view_costs(_ingested(bench)).items(), key=lambda item: -item[1].wall)
    row("a trivial query", trivial := trivial_query(_ingested(bench)))
    for view, cost in costs[:5]:
        relative_row(f"`{view}`", cost, trivial, 1.5)
    late = sum(cost.wall > 1.5 * trivial.wall for _, cost in costs)
    row(f"the median of all {len(costs)}", costs[len(costs) // 2][1], f"{late} miss the target")


def mixed(bench):
    heading("One huge file among many small ones")
    folder, _ = made(
        bench.work / "few", lambda path: len([write_job(path / str(n), Job(seed=n, noise=0.01)) for n in range(200)])
    )
    shutil.rmtree(warehouse := bench.work / "mixed.wh", ignore_errors=True)
    cost = run(TRACEWH, "ingest", grown(bench, 200)[0], folder, "-w", warehouse)
    agree("traces", ask(warehouse, "SELECT count(*) AS n FROM traces").answer[0]["n"], 201)
    row("200 MB and 200 small traces", cost, f"{cost.cpu / cost.wall:.1f} of {os.cpu_count()} cores are busy")


def large(bench):
    heading("Ten times the trace")
    (_, small), (warehouse, cost) = (checked_ingest(bench, size, repeats=1) for size in (200, 2000))
    ratio = cost.wall / small.wall
    row("ingest 200 MB", small)
    row("ingest 2 GB", cost, against(f"{ratio:.1f} times", "10 times, 600 MB", ratio <= 10 and cost.peak_mb <= 600))
    after = view_costs(warehouse, HEAVY_VIEWS)
    largest = max(after, key=lambda view: after[view].peak_mb)
    row(
        f"the largest of {len(after)} heavy views: `{largest}`",
        after[largest],
        against("", "800 MB", after[largest].peak_mb <= 800).strip(" ()"),
    )
    cost = run(TRACEWH, "whatif", "trace", "--host", "0.5", "-w", warehouse)
    row("`tracewh whatif`", cost, against("", "600 MB", cost.peak_mb <= 600).strip(" ()"))
