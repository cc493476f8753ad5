"""The figures of a run's report."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from tracewh.catalog.querying import materialise
from tracewh.replay.results import WhatIf
from tracewh.report import facts, memory, predictions, serving, summary
from tracewh.report.facts import Record
from tracewh.report.html import Page, part
from tracewh.store.connection import Connection

SUMMARY = (
    "findings",
    "caveats",
    "kernels",
    "operators",
    "counters",
    "totals",
    "measurements",
    "split",
    "phases",
    "batches",
    "limits",
    "floors",
)
DETAILS = (
    *("steps", "ranks", "occupancy", "gaps", "timeline", "step_starts", "path", "bounds", "roofline", "modules"),
    *("sources", "memory", "memory_curve", "kernel_uses", "kernel_paths", "measured_roofline", "stalls", "lines"),
)
SHARED_VIEWS = (
    *("gpu_work", "_gpu_launches", "blocking_calls", "_host_stalls", "collectives", "_graph_matches", "_work_origins"),
    *("_operator_calls", "roofline", "critical_path", "_run_processes", "run_profiles"),
)
"""Several parts read each of these."""
OWN_VIEWS = (
    *("_run_efficiency", "_split", "phase_summary", "batch_summary", "findings", "finding_gains", "caveats", "traces"),
    *("measurements", "kernel_summary", "kernel_counters", "totals", "operator_summary", "peak_memory", "step_summary"),
    *("occupancy", "idle_gaps", "path_bounds", "path_kernels", "module_time", "source_time", "memory_owners"),
    *("_kernel_labels", "kernel_roofline", "kernel_stalls", "kernel_lines", "_printed_profiles", "time_ledger"),
)
STACKS = "Profile with with_stack=True."


def prepare(connection: Connection, for_many: bool = False) -> None:
    """For the reports of the runs that the connection sees. For a small run, planning a view is most of its cost."""
    materialise(connection, *SHARED_VIEWS, *(OWN_VIEWS if for_many else ()))


def run_page(connection: Connection, run: str, predicted: WhatIf | None, links: Iterable[tuple[str, str]] = ()) -> Page:
    found = facts.summary(connection, run, top=None)
    parts = {name: found[name] for name in SUMMARY} | {name: facts.part(connection, name, run) for name in DETAILS}
    _count_from_lane_starts(parts)
    data = {
        "run": {name: value for name, value in found.items() if name not in SUMMARY},
        "description": summary.description(found),
        "headline": summary.headline(found),
        "worth_showing": [finding["finding"] for finding in summary.worth_showing(found)],
        "step_title": summary.step_title(found),
        "split_title": summary.split_title(found),
        "no_findings": summary.no_findings(found),
        "mfu": summary.efficiency_text(found),
        "limit_texts": [serving.limit_text(found, limit) for limit in found["limits"]],
        "memory_texts": memory.sentences(found),
        "whatif": predicted and predicted.to_dict(),
        "model_check": predicted and predictions.check_text(predicted),
        "absent": list(_absent(found, parts)),
        "parts": {name: part(rows, facts.part_sql(name, run)) for name, rows in parts.items()},
        "links": list(links),
    }
    return Page("run", run, data)


def _absent(found: Record, parts: dict[str, list[Record]]) -> Iterator[tuple[str, str]]:
    """The parts that the run lacks, each with why, and how to get it."""
    if found["is_pruned"]:
        yield "All that takes events", "The run was pruned. `tracewh ingest --replace` of its files brings them back."
        return
    if not parts["timeline"]:
        yield (
            "Timeline, critical path and what-ifs",
            "No GPU work was recorded with its times. Capture a trace with GPU activity.",
        )
    reasons = {
        "roofline": (
            "Roofline and MFU",
            "No shapes were recorded. Profile with record_shapes=True, or add counters to the run.",
        ),
        "modules": ("Flame graph by module", f"No modules were recorded. {STACKS}"),
        "sources": ("Flame graph by source line", f"No stacks of your own code were recorded. {STACKS}"),
        "memory": ("Memory at the peak", "No allocations were recorded. Profile with profile_memory=True."),
        "occupancy": ("Occupancy", "The kernels' registers, or the limits of their GPU, were not recorded."),
    }
    if parts["counters"]:
        reasons["stalls"] = ("Stalls", "No warp states were collected. Profile with ncu --set full.")
        reasons["lines"] = (
            "Source lines",
            "Compile with -lineinfo, profile with ncu --set full --import-source yes, and ingest the .ncu-rep file.",
        )
    if any(kernel["achieved_pct"] is not None for kernel in parts["counters"]):
        del reasons["occupancy"]
    yield from (reason for name, reason in reasons.items() if not parts[name])


def _count_from_lane_starts(parts: dict[str, list[Record]]) -> None:
    """A browser's numbers cannot hold a Unix time in nanoseconds, and the ranks' clocks need not agree."""
    lanes = list(enumerate(parts["timeline"]))
    for gap in parts["gaps"]:
        place = next((i for i, lane in lanes if all(lane[k] == gap[k] for k in ("trace_id", "pid", "device"))), None)
        gap["lane"], gap["start_ns"] = place, None if place is None else gap["start_ns"] - lanes[place][1]["zero_ns"]
    steps, paths = parts.pop("step_starts"), {(path["trace_id"], path["pid"]): path for path in parts.pop("path")}
    for _, lane in lanes:
        own = (step for step in steps if (step["trace_id"], step["pid"]) == (lane["trace_id"], lane["pid"]))
        lane["steps"] = [(step["step"], step["window_start_ns"] - lane["zero_ns"]) for step in own]
        if path := paths.pop((lane["trace_id"], lane["pid"]), None):  # under a process's first GPU
            lane["path"] = {"starts": [ns - lane["zero_ns"] for ns in path["start_ns"]], "bounds": path["bound"]}
