"""Large captures of the vendors' own profilers."""

import csv
import gzip
import io
import os
import shutil

from benchmarks.measure import against, agree, ask, heading, ingest, line, made, megabytes, row, run, timed_row
from samples import nsight_systems, repeating, rocm
from support import CORPUS

REPORTS = {
    "cuda_gpu_kern_sum": "kernel_summary",
    "cuda_api_sum": "runtime_summary",
    "cuda_kern_exec_sum": "queue_summary",
}


def nsys(bench):
    heading("An Nsight Systems export of a million rows")
    export, rows = made(bench.work / "nsys" / "export.sqlite", lambda path: nsight_systems.grow(path, 1_000_000))
    warehouse = bench.work / "nsys.wh"
    ours = ingest(export, warehouse, 3)
    is_met = rows / ours.wall >= 200_000 and ours.peak_mb < 500
    row("`tracewh ingest`", ours, against(f"{rows / ours.wall:,.0f} rows/s", "200,000, 500 MB", is_met))
    program = shutil.which(os.environ.get("TRACEWH_NSYS", "nsys"))
    if not program:
        return line("`nsys stats`", "", "", "", "not measured: put nsys on PATH or in TRACEWH_NSYS")
    answers = [ask(warehouse, f"FROM {view}", 3) for view in REPORTS.values()]
    command = [program, "stats", "--quiet", "--format", "csv", "--report"]
    theirs = run(*command, ",".join(REPORTS), export, repeats=3)
    kernels = csv.DictReader(io.StringIO(run(*command, "cuda_gpu_kern_sum", export).output.strip()))
    agree("kernel time", sum(k["total_ns"] for k in answers[0].answer), sum(int(k["Total Time (ns)"]) for k in kernels))
    row("`nsys stats`: kernel, API and queue summaries", theirs)
    again = sum(answers[1:], answers[0])
    factor = theirs.wall / (ours + again).wall
    row("tracewh: the same, from the file", ours + again, against(f"{factor:.1f} times as fast", 1.5, factor >= 1.5))
    timed_row("tracewh: the same again", again, 0.5)


def rocprof(bench):
    heading("rocprofv3 captures, and ten times their size")
    for name, grow in (("JSON", rocm.grow_json), ("CSV", rocm.grow_csv)):
        costs, kernels = [], []
        for factor in (1, 10):
            capture, _ = made(bench.work / "rocm" / f"{name}{factor}", lambda path, g=grow, f=factor: g(path, f))
            costs.append(ingest(capture, bench.work / "rocm.wh"))
            kernels.append(ask(bench.work / "rocm.wh", "SELECT count(*) AS n FROM kernels").answer[0]["n"])
            ratio = costs[-1].wall / costs[0].wall
            result = against(f"{ratio:.1f} times", "10 times, 500 MB", ratio <= 11 and costs[-1].peak_mb < 500)
            row(f"ingest {megabytes(capture):,.1f} MB of {name}", costs[-1], result * (factor > 1))
        agree("kernels", kernels[1], 10 * kernels[0], 0.01)
        if name == "JSON":
            loaded = bench.peer("json_load", capture if capture.is_file() else next(capture.rglob("*.json")))
            ratio = costs[1].wall / loaded.wall
            row("`json.load` of that", loaded, against(f"the ingest takes {ratio:.1f} times as long", 1, ratio <= 1))


def databases(bench):
    heading("Other SQLite databases of a million events")
    vllm = gzip.decompress((CORPUS / "rpd" / "vllm-graph.rpd.gz").read_bytes())
    for name, grow in (
        ("rocpd", lambda path: repeating.grow_rocpd(path, 270_000)),
        ("RPD", lambda path: repeating.grow_rpd(path, vllm, 40)),
        ("nvprof", lambda path: repeating.grow_nvprof(path, 50_000)),
    ):
        database, _ = made(bench.work / "databases" / f"{name}.db", grow)
        cost = ingest(database, bench.work / "databases.wh")
        events = ask(bench.work / "databases.wh", "SELECT count(*) AS n FROM events").answer[0]["n"]
        row(f"ingest {megabytes(database):,.0f} MB of {name}", cost, f"{events / cost.wall:,.0f} events/s")
