"""Run whole processes, and print what they took."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

# A child starts with its parent's peak memory, so a small process stands between it and this one.
LAUNCHER = """
import os, sys, time
began = time.perf_counter()
_, status, used = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
open(sys.argv[1], "w").write(f"[{time.perf_counter() - began}, {used.ru_utime + used.ru_stime}, {used.ru_maxrss}]")
sys.exit(os.waitstatus_to_exitcode(status))
"""
TRACEWH = str(Path(sys.executable).with_name("tracewh"))
KIB_TO_MB = 1024 / 1e6
MOST_TRIES = int(os.environ.get("TRACEWH_BENCH_TRIES", "9"))


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    peak_mb: float
    """Of the largest process."""
    output: str = ""

    def __add__(self, other):
        return Cost(self.wall + other.wall, self.cpu + other.cpu, max(self.peak_mb, other.peak_mb), other.output)

    @property
    def serial_pct(self):
        """The share of the CPU time that, by Amdahl's law, ran on one core while the others waited."""
        cores = os.cpu_count()
        return min(100 * (cores * self.wall / self.cpu - 1) / max(cores - 1, 1), 100)

    @property
    def answer(self):
        return json.loads(self.output)


def run(*command, repeats=1, before=lambda: None):
    """The try with the median wall time."""
    return _median([before() or _once(command) for _ in range(min(repeats, MOST_TRIES))])


def in_turns(*contenders, repeats):
    """Each one's median try. They take turns, as the speed of a shared machine drifts."""
    return map(_median, zip(*([contender() for contender in contenders] for _ in range(min(repeats, MOST_TRIES)))))


def _median(tries):
    middle = statistics.median_low(cost.wall for cost in tries)
    return next(cost for cost in tries if cost.wall == middle)


def _once(command):
    os.sync()  # or an ingest's flush would wait for the inputs that were just written
    with tempfile.NamedTemporaryFile("r") as figures:
        launch = [sys.executable, "-S", "-c", LAUNCHER, figures.name, *map(str, command)]
        done = subprocess.run(launch, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr[-2000:]}")
        wall, cpu, peak_kib = json.load(figures)
    return Cost(wall, cpu, peak_kib * KIB_TO_MB, done.stdout)


def ingest(path, warehouse, repeats=1, program=TRACEWH):
    """Into a new warehouse."""

    def clear():
        shutil.rmtree(warehouse, ignore_errors=True)

    return run(program, "ingest", path, "-w", warehouse, repeats=repeats, before=clear)


def ask(warehouse, query, repeats=1):
    return run(TRACEWH, "sql", query, "-w", warehouse, "--format", "json", repeats=repeats)


def trivial_query(warehouse):
    return ask(warehouse, "SELECT count(*) FROM runs", 9)


def agree(what, ours, theirs, within=0.0):
    if abs(ours - theirs) > within * abs(theirs):
        sys.exit(f"the answers differ on {what}: {ours} against {theirs}")


def heading(title, columns=("work", "wall s", "CPU s", "peak MB", "result")):
    print(f"\n### {title}\n\n| {' | '.join(columns)} |\n|{' --- |' * len(columns)}", flush=True)


def line(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def row(work, cost, result=""):
    line(work, f"{cost.wall:.2f}", f"{cost.cpu:.2f}", f"{cost.peak_mb:,.0f}", result)


def against(text, target, is_met):
    return f"{text} (target {target}: {'met' if is_met else '**missed**'})"


def timed_row(work, cost, seconds):
    row(work, cost, f"target {seconds:g} s: {'met' if cost.wall <= seconds else '**missed**'}")


def relative_row(work, cost, trivial, most):
    ratio = cost.wall / trivial.wall
    row(work, cost, against(f"{ratio:.1f} times the trivial query", most, ratio <= most))


def made(path, make):
    """An input, which a later run in the same work folder finds ready."""
    done = path.with_name(f"{path.name}.done")
    if not done.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        done.write_text(json.dumps(make(path)))
    return path, json.loads(done.read_text())


def megabytes(path):
    return sum(file.stat().st_size for file in ([path] if path.is_file() else path.rglob("*")) if file.is_file()) / 1e6
