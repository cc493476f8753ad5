"""Usage: make bench [ARGS="kineto nsys --work DIR"]. Prints Markdown tables."""

import argparse
import compileall
import os
import platform
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from benchmarks import (
    accuracy,
    agents,
    bucket,
    changes,
    kineto,
    long_history,
    manifest,
    many_runs,
    measure,
    other_gpus,
    other_ranks,
    vendors,
)
from support import REPOSITORY

CASES = {
    case.__name__: case
    for case in (
        *(many_runs.startup, many_runs.small, kineto.kineto, kineto.whatif, kineto.views, kineto.mixed, kineto.large),
        *(vendors.nsys, vendors.rocprof, vendors.databases, many_runs.runs, bucket.bucket, long_history.history),
        *(many_runs.ranks, manifest.manifest, other_ranks.other_ranks),
        *(changes.changes, changes.gate, accuracy.replay, accuracy.steps),
        *(other_gpus.other_gpus, agents.mcp),
    )
}
# The critical path of Holistic Trace Analysis fails with pandas 3.
PEERS = ("HolisticTraceAnalysis", "pandas<3", "asv", "duckdb", "perfetto")


@dataclass(frozen=True)
class Bench:
    work: Path
    peers: Path
    runs: int
    release: Path | None

    def peer(self, *arguments, repeats=1):
        python = self.peers / "bin" / "python"
        if not (self.peers / ".installed").exists():
            subprocess.run([sys.executable, "-m", "venv", self.peers], check=True)
            subprocess.run([python, "-m", "pip", "install", "-q", *PEERS], check=True)
            (self.peers / ".installed").touch()
        return measure.run(python, "-I", Path(__file__).with_name("peers.py"), *arguments, repeats=repeats)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"of {', '.join(CASES)}; all by default")
    parser.add_argument("--work", type=Path, help="keep the inputs here for the next run; they take 5 GB")
    parser.add_argument("--peers", type=Path, default=REPOSITORY / ".venv-peers", help="the peers' environment")
    parser.add_argument("--runs", type=int, default=10_000, help="the length of the long history")
    parser.add_argument("--release", type=Path, help="the `tracewh` program of the last release, to compare with")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(CASES):
        parser.error(f"there is no case {', '.join(unknown)}")
    compileall.compile_dir(REPOSITORY / "warehouse", quiet=1)  # as an installation does
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench((arguments.work or Path(scratch)).resolve(), arguments.peers, arguments.runs, arguments.release)
        bench.work.mkdir(parents=True, exist_ok=True)
        for name in arguments.cases or CASES:
            CASES[name](bench)


main()
