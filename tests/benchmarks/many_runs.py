"""A long history, a large job, and what a command costs before it does anything."""

import random
from datetime import UTC, datetime, timedelta

from benchmarks.measure import (
    TRACEWH,
    against,
    agree,
    ask,
    heading,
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
from samples.simulate import ATTENTION, Job, write_job


def nightly(number, is_slow=False):
    time = datetime(2020, 1, 1, tzinfo=UTC) + timedelta(hours=number)
    slower = {ATTENTION: 1.2} if is_slow else {}
    return Job(steps=5, speed=random.Random(number).gauss(1, 0.01), noise=0.01, seed=number, slower=slower, time=time)


def _first_slow(bench):
    return bench.runs * 7 // 10


def _history(bench):
    def write(folder):
        for number in range(bench.runs):
            write_job(folder / f"{number:06}", nightly(number, number >= _first_slow(bench)))

    return made(bench.work / f"nightly{bench.runs}", write)[0], bench.work / f"nightly{bench.runs}.wh"


def nightly_warehouse(bench):
    folder, warehouse = _history(bench)
    run(TRACEWH, "ingest", folder, "-w", warehouse)
    return warehouse


def small(bench):
    heading("500 small traces")
    folder, _ = made(bench.work / "small", lambda path: len([write_job(path / str(n), nightly(n)) for n in range(500)]))
    ours = ingest(folder, bench.work / "small500.wh")
    row("ingest", ours, f"{500 / ours.wall:.0f} a second; {ours.serial_pct:.0f}% serial")
    if bench.release:
        theirs = ingest(folder, bench.work / "release.wh", program=bench.release)
        factor = theirs.wall / ours.wall
        row("the last release's", theirs, against(f"today's is {factor:.1f} times as fast", 2, factor >= 2))


def runs(bench):
    heading(f"{bench.runs:,} runs of 130 events each")
    folder, warehouse = _history(bench)
    cost = ingest(folder, warehouse)
    rate = bench.runs / cost.wall
    row("ingest them in one command", cost, f"{rate:.0f} a second")
    timed_row("the same command again", run(TRACEWH, "ingest", folder, "-w", warehouse, repeats=3), 5)
    extra = write_job(bench.work / "one-more", nightly(bench.runs, True))
    timed_row("add one trace", run(TRACEWH, "ingest", extra, "-w", warehouse), 2)
    timed_row("one run's kernels", ask(warehouse, "FROM kernels WHERE run = '000500'", 3), 1)
    questions(warehouse, bench.runs + 1, _first_slow(bench))
    line("size on disk", "", "", "", f"{megabytes(warehouse):,.0f} MB, from {megabytes(folder):,.0f} MB of JSON")


def questions(warehouse, runs, first_slow):
    timed_row("one run's steps", ask(warehouse, "FROM step_summary WHERE run = '000500'", 3), 0.5)
    history = ask(warehouse, "SELECT time, step_ns FROM kernel_history WHERE name LIKE '%flash_fwd%' ORDER BY time", 3)
    agree("runs", len(history.answer), runs)
    timed_row("a kernel's history", history, 1)
    trend = run(TRACEWH, "trend", "-w", warehouse, "--format", "json", repeats=3)
    (change,) = trend.answer
    agree("the first slow run", int(change["run"]), first_slow, 1 / first_slow)
    assert change["causes"][0]["name"] == ATTENTION
    timed_row("`trend` with its causes", trend, 2)
    row("`check` of a late run", run(TRACEWH, "check", f"{runs - 2:06}", "-w", warehouse, repeats=3))


def ranks(bench):
    heading("One run of 1,024 ranks")
    job = Job(ranks=1024, steps=5, layers=8, slow_rank=700, noise=0.01)
    folder, _ = made(bench.work / "job", lambda path: str(write_job(path, job)))
    warehouse = bench.work / "job.wh"
    row("ingest", ingest(folder, warehouse))
    summary = run(TRACEWH, "summary", "job", "-w", warehouse, "--format", "json")
    assert "rank 700 is last" in summary.answer["findings"][0]["evidence"]
    timed_row("`summary`, which names the slow rank", summary, 1.5)


def startup(bench):
    heading("Starting")
    ingest(write_job(bench.work / "small", Job()), bench.work / "small.wh")
    timed_row("`tracewh --help`", run(TRACEWH, "--help", repeats=9), 0.25)
    timed_row("a trivial `tracewh sql`", trivial := trivial_query(bench.work / "small.wh"), 0.5)
    relative_row(
        "`summary` of a small file", run(TRACEWH, "summary", bench.work / "small.json", repeats=5), trivial, 2.5
    )
