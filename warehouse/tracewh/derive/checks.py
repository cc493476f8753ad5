"""What is missing or doubtful in a derived timeline."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

import numpy as np

from tracewh.derive.classes import call_class
from tracewh.derive.options import DeriveOptions
from tracewh.derive.outside_steps import Outside
from tracewh.derive.steps import Steps
from tracewh.derive.timeline import KIND, NONE, Timeline, is_kind
from tracewh.ingestors.base.api import Note
from tracewh.ingestors.base.facts import GPU_WORK_KINDS
from tracewh.units import duration_text

LEAST_UNREMARKED_SHARE = 0.75
MARK_STEPS = "call profiler.step(), name a range 'Step N', or run `tracewh refresh --step-pattern REGEX`"
FAULTS = {
    "no_start": "an event has no usable start time, so it is left out of busy, idle and queue time",
    "no_duration": "an event never ends or has no usable duration, so its duration is unknown",
    "impossible_duration": "an event has a negative or absurd duration, which is stored as unknown",
    "ambiguous_launch": "calls of several processes carry a GPU event's correlation id, so its launch is unknown",
    "overrun": "GPU work lasts beyond later work on its own stream, which cannot be; its times are stored as recorded, "
    "marked in time_fault, and left out of all figures",
    "before_launch": "GPU work is stamped far before its own launch, which cannot be; its times are stored as "
    "recorded, marked in time_fault, and left out of all figures",
}


def timeline_notes(timeline: Timeline, steps: Steps, options: DeriveOptions) -> Iterator[Note]:
    for code, count in timeline.faults.items():
        yield Note("warning", code, FAULTS[code], count)
    if timeline.columns.length > timeline.count("instant"):
        yield from _step_notes(steps, options)
    unlinked, empty_launches, empty_graphs = _count_loose_ends(timeline)
    if timeline.count("runtime_call"):
        message = "a GPU event's launch was not recorded, so it has no operator and no step"
        yield Note("info", "no_launch", message, unlinked)
    if not timeline.count(*GPU_WORK_KINDS):
        message = "a launch was recorded, but no GPU work at all: GPU tracing was off, failed, or gave way to counters"
        yield Note("warning", "no_gpu_work", message, empty_launches + empty_graphs)
    else:
        message = "a graph was launched, but none of its work was recorded; that time looks idle"
        yield Note("warning", "graph_not_recorded", message, empty_graphs)


def _step_notes(steps: Steps, options: DeriveOptions) -> Iterator[Note]:
    unmatched = "no host range's whole name matches --step-pattern"
    if not steps and options.pattern:
        yield Note("warning", "no_steps", f"{unmatched}, so there are no steps")
    elif not steps:
        sought = "are marked" if options.steps == "marked" else "are marked, and no work repeats"
        yield Note("info", "no_steps", f"no steps {sought}, so the whole trace is one window: {MARK_STEPS}")
    elif options.pattern and steps.source != "pattern":
        yield Note("warning", "step_pattern_unmatched", f"{unmatched}, so the steps were found without it")
    if steps.inferred:
        evidence = Counter(inferred.evidence for inferred in steps.inferred).most_common(1)[0][0]
        yield Note("info", "steps_inferred", f"no steps are marked, so they were inferred from {evidence}")
    if steps.has_inferred_phases:
        message = "no marker names the phases, so prefill and decode were inferred from attention kernels and sizes"
        yield Note("info", "phases_inferred", f"{message}; a prefill step may also generate for other requests")
    if any(inferred.may_be_layers for inferred in steps.inferred):
        doubt = "no host event shows that these steps are whole iterations: they may be layers, which compare as well"
        yield Note("info", "steps_may_be_layers", f"{doubt}; {MARK_STEPS}")
    if steps.inferred:
        yield from _outside_notes(min((inferred.outside for inferred in steps.inferred), key=lambda o: o.steps_share))


def _outside_notes(outside: Outside) -> Iterator[Note]:
    if outside.steps_share >= LEAST_UNREMARKED_SHARE:
        return
    share = "under 1%" if outside.steps_share < 0.01 else f"{outside.steps_share:.0%}"
    message = (
        f"the inferred steps take {share} of the wall time: {duration_text(outside.before_ns)} lie before them and "
        f"{duration_text(outside.after_ns)} after, which the findings leave out"
    )
    if outside.longest_call:
        message += f"; the longest call before them is {outside.longest_call}, with "
        message += duration_text(outside.longest_call_ns)
    yield Note("info", "time_outside_steps", f"{message}; `tracewh refresh --steps marked` counts the whole trace")


def _count_loose_ends(timeline: Timeline) -> tuple[int, int, int]:
    columns = timeline.columns
    unlinked = 0
    idle_calls = np.zeros(len(timeline.names.codes) + 1, np.int64)
    for block in columns.blocks():
        kind = columns["kind"][block]
        unlinked += int((is_kind(kind, *GPU_WORK_KINDS) & (columns["issuer"][block] == NONE)).sum())
        idle = (kind == KIND["runtime_call"]) & (columns["launched"][block] == NONE)
        np.add.at(idle_calls, columns["name"][block][idle], 1)
    names = timeline.names.values()
    launches = {
        names[c]: int(idle_calls[c]) for c in np.flatnonzero(idle_calls[:-1]) if call_class(names[c]) == "launch"
    }
    graphs = sum(count for name, count in launches.items() if "Graph" in name)
    return unlinked, sum(launches.values()) - graphs, graphs
