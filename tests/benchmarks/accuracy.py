"""How right the replay and the inferred steps are, on real traces and on a simulated machine."""

import gzip
import json
import re
import shutil

import numpy as np

import tracewh
from benchmarks.measure import against, heading, line, made
from samples import machine
from support import CORPUS, PAIRS, rows, run_like
from tracewh.replay.check import held_out_error
from tracewh.replay.model import Model

REAL_CHANGES = {
    # In the graph's raw trace, its first kernels start 712, 1356, 904, 903, 902, 902, 1080 and 902 µs apart.
    "an eager step as one CUDA graph": ("eager", {"graphs": True}, 902_500),
    "a loader with four workers": ("kineto-2021-06", {"ranges": {"DataLoader": 1.4 / 69}}, 125_900_000),
}
MARKED = """SELECT run, wall_ns, any_value(source) FROM run_profiles JOIN traces USING (run)
    WHERE steps >= 3 AND step_source = 'marker' AND format = 'kineto' AND idle_ns IS NOT NULL AND source LIKE '%.gz'
    GROUP BY ALL"""


def _corpus(bench):
    def fill(path):
        tracewh.open(path).ingest(CORPUS, *PAIRS.glob("[cl]*/"))

    return tracewh.open(made(bench.work / "corpus.wh", fill)[0])


def replay(bench):
    heading("The replay", ("test", "result"))
    warehouse = _corpus(bench)
    errors = warehouse.read(lambda connection: held_out_error(Model(connection))[0])
    errors = errors[~np.isnan(errors)]
    within = f"{np.median(errors):.1f}% in the median; {(errors <= 5).sum()} of {len(errors)} runs within 5%"
    line("steps predicted from another step's graph", within)
    for what, (part, change, truth_ns) in REAL_CHANGES.items():
        error = 100 * (warehouse.whatif(run_like(warehouse, part), **change).after_ns / truth_ns - 1)
        line(f"{what}, against the real run", against(f"{error:+.1f}%", "5%", abs(error) <= 5))
    worst = max(_machine_errors(bench))
    line(f"the worst of {len(machine.CASES)} simulated changes", against(f"{worst:.1f}%", "2%", worst <= 2))
    outside = _with_waits_hidden(warehouse, run_like(warehouse, "tensorrt-2024.6"))
    line("TensorRT with its waits hidden: the answer outside the range", against(f"{outside:.1f}%", "1%", outside <= 1))


def _off_range_pct(found, truth_ns):
    return 100 * abs(np.clip(truth_ns, found.low_ns, found.high_ns) / truth_ns - 1)


def _machine_errors(bench):
    shutil.rmtree(folder := bench.work / "machine", ignore_errors=True)
    for program, recorded in {case[0]: case[1] for case in machine.CASES.values()}.items():
        machine.write(folder / "in" / program, program, recorded)
    warehouse = tracewh.open(folder / "wh")
    warehouse.ingest(folder / "in")
    for program, _, wanted, changed in machine.CASES.values():
        found = warehouse.whatif(run_like(warehouse, program), **wanted)
        yield 100 * abs(found.after_ns / machine.run(program, changed)[1] - 1)


def _with_waits_hidden(warehouse, run):
    from tracewh.replay.whatif import whatif
    from tracewh.replay.wishes import Wish

    def without_waits(connection):
        connection.execute("CREATE TEMP TABLE syncs AS FROM warehouse.syncs LIMIT 0")
        return whatif(connection, run, [[Wish("class", "convolution", 0.5)]])

    known = warehouse.whatif(run, classes={"convolution": 0.5})
    return _off_range_pct(warehouse.read(without_waits, [run]), known.after_ns)


def steps(bench):
    heading("Steps without their markers", ("trace", "marked", "inferred", "result"))
    marked = rows(_corpus(bench), MARKED)
    shutil.rmtree(folder := bench.work / "unmarked", ignore_errors=True)
    folder.mkdir()
    for number, (*_, source) in enumerate(marked):
        with gzip.open(source) as file:
            trace = json.load(file)
        events = trace["traceEvents"] if isinstance(trace, dict) else trace
        events[:] = [event for event in events if not re.match("ProfilerStep", str(event.get("name")))]
        (folder / f"{number}.json").write_text(json.dumps(trace))
    warehouse = tracewh.open(folder / "wh")
    for number, (run, wall_ns, _) in enumerate(marked):
        warehouse.ingest(folder / f"{number}.json", run=str(number))
        found_ns = warehouse.summary(str(number))["wall_ns"]
        error = 100 * (found_ns / wall_ns - 1)
        times = (f"{ns / 1e6:.3g} ms" for ns in (wall_ns, found_ns))
        line(run.removeprefix("kineto/").partition("/")[0], *times, against(f"{error:+.1f}%", "5%", abs(error) <= 5))
