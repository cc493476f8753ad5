"""The views' interval arithmetic against brute force: every tick of a small timeline is looked at."""

import itertools
import tempfile
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from support.views import prepared

TICK_NS = 10_000
LATENCY_TICKS = 2
TICKS = range(80)
STATES = ("compute", "communication", "copy")
STALLS = ("data_loading", "allocation")
RUNS = 12


@dataclass(frozen=True)
class Work:
    device: int
    activity: str
    call: range | None
    ticks: range


def spans(latest, longest, shortest=0):
    return st.builds(lambda a, n: range(a, a + n), st.integers(0, latest), st.integers(shortest, longest))


@st.composite
def works(draw):
    call, run = draw(spans(35, 4)), draw(spans(12, 12))
    ticks = range(call.start + run.start, call.start + run.stop)
    is_linked = draw(st.integers(0, 7)) < 7
    return Work(draw(st.integers(0, 1)), draw(st.sampled_from(STATES)), call if is_linked else None, ticks)


@dataclass
class Timeline:
    work: list[Work]
    marks: list[int]
    """Step N lasts from mark N to the next."""
    stalls: list[tuple[str, range]]

    def step_of(self, work):
        launch = -1 if work.call is None else work.call.start
        steps = enumerate(itertools.pairwise(self.marks))
        return next((step for step, (start, end) in steps if start <= launch < end), None)

    def opening_edge(self):
        """The first window begins once earlier work is done, but no later than its own on its busiest GPU."""
        own = [[w for w in self.on(device) if self.step_of(w) == 0] for device in (0, 1)]
        lanes = [(-sum(len(w.ticks) for w in ws if w.activity == "compute"), ws[0].ticks.start) for ws in own if ws]
        own_start = min(lanes)[1] if lanes else -1
        earlier = [w.ticks.stop for w in self.work if self.step_of(w) is None and w.ticks.start < own_start]
        return max(self.marks[0], min(max(earlier, default=-1), own_start))

    def windows(self):
        edge = self.opening_edge()
        for step, host_end in enumerate(self.marks[1:]):
            start, edge = edge, max(edge, host_end, *(w.ticks.stop for w in self.work if self.step_of(w) == step))
            yield step, range(start, edge)

    def on(self, device):
        return sorted((w for w in self.work if w.device == device), key=lambda w: w.ticks.start)

    def running(self, device, tick):
        return {w.activity for w in self.on(device) if tick in w.ticks}

    def state(self, device, tick):
        return next((state for state in STATES if state in self.running(device, tick)), "idle")

    def cause(self, device, tick):
        if (state := self.state(device, tick)) != "idle":
            return state.replace("copy", "device_copy")
        later = [w for w in self.on(device) if w.ticks.start > tick]
        if later and later[0].call is None:
            return "unknown"
        if later and tick >= later[0].call.stop + LATENCY_TICKS:
            return "queued"
        stalled = {cause for cause, ticks in self.stalls if tick in ticks}
        is_between_work = 0 < len(later) < len(self.on(device))
        return next((cause for cause in STALLS if cause in stalled), "host_late" if is_between_work else "host_busy")


TIMELINES = st.builds(
    Timeline,
    st.lists(works(), min_size=3, max_size=10),
    st.lists(st.integers(0, 45), min_size=2, max_size=5, unique=True).map(sorted),
    st.lists(st.tuples(st.sampled_from(STALLS), spans(45, 25, shortest=2)), max_size=10),
)


def table_rows(timeline):
    def timed(ticks, **cells):
        return {"pid": 1, "start_ns": ticks.start * TICK_NS, "duration_ns": len(ticks) * TICK_NS, **cells}

    yield "traces", {}
    yield "runtime_calls", timed(range(0), event_id=-1, tid=1, name="launch", **{"class": "launch"})
    for step, (start, end) in enumerate(itertools.pairwise(timeline.marks)):
        yield "steps", timed(range(start, end), step=step, host_end_ns=end * TICK_NS)
    for number, work in enumerate(timeline.work):
        row = timed(work.ticks, event_id=number, device=work.device, step=timeline.step_of(work))
        yield ("transfers", row) if work.activity == "copy" else ("kernels", row | {"class": work.activity})
        if work.call is not None:
            yield "runtime_calls", timed(work.call, event_id=100 + number, tid=1, name="launch", **{"class": "launch"})
            yield "correlations", {"gpu_event_id": number, "call_event_id": 100 + number}
    for number, (cause, ticks) in enumerate(timeline.stalls, 200):
        row = timed(ticks, event_id=number, tid=1, name=cause)
        is_call = cause == "allocation"
        yield ("runtime_calls", row | {"class": "alloc"}) if is_call else ("events", row | {"kind": "annotation"})


def rows_of(view, timeline, device):
    """A GPU that is only copied to has no part in the steps of a process that computes on another."""
    computing = {work.device for work in timeline.work if work.activity != "copy"}
    is_left_out = computing and device not in computing and view in (step_breakdown, idle_gaps, time_ledger)
    return [] if is_left_out else view(timeline, device)


def gpu_time(timeline, device):
    work = timeline.on(device)
    running = [timeline.running(device, tick) for tick in TICKS]
    states = Counter(timeline.state(device, tick) for tick in TICKS)
    span = max(w.ticks.stop for w in work) - work[0].ticks.start
    yield span, sum(map(bool, running)), sum("communication" in now for now in running), *(states[s] for s in STATES)


def step_breakdown(timeline, device):
    for step, window in timeline.windows():
        if states := Counter(timeline.state(device, tick) for tick in window):
            yield step, *(states[state] for state in (*STATES, "idle"))


def idle_gaps(timeline, device):
    ticks = [tick for _, window in timeline.windows() for tick in window]
    for state, stretch in itertools.groupby(ticks, lambda tick: timeline.state(device, tick)):
        if state == "idle":
            gap = list(stretch)
            yield gap[0], len(gap), max(Counter(timeline.cause(device, tick) for tick in gap).values())


def time_ledger(timeline, device):
    causes = Counter((step, timeline.cause(device, tick)) for step, window in timeline.windows() for tick in window)
    return ((*key, ticks) for key, ticks in causes.items())


def launch_overhead(timeline, device):
    work = timeline.on(device)
    for place, own in enumerate(work):
        if place and own.call is not None:
            gap = range(max(w.ticks.stop for w in work[:place]), own.ticks.start)
            yield own.ticks.start, sum(tick < own.call.stop for tick in gap)


BRUTE_FORCE = {
    gpu_time: ["span_ns", "busy_ns", "comm_ns", "compute_ns", "exposed_comm_ns", "exposed_copy_ns"],
    step_breakdown: ["step", "compute_ns", "exposed_comm_ns", "exposed_copy_ns", "idle_ns"],
    launch_overhead: ["start_ns", "starved_ns"],
    time_ledger: ["step", "cause", "duration_ns"],
    idle_gaps: ["start_ns", "duration_ns", "cause_ns"],
}


# Planning the queries takes longer than running them, so an example holds many runs, and is not shrunk.
@settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=8,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(st.lists(TIMELINES, min_size=RUNS, max_size=RUNS))
def test_views_agree_with_brute_force(timelines):
    tables = defaultdict(list)
    for run, timeline in enumerate(timelines):
        for table, row in table_rows(timeline):
            tables[table].append({"run": run, "trace_id": run, **row})
    lanes = {(run, work.device) for run, timeline in enumerate(timelines) for work in timeline.work}
    with tempfile.TemporaryDirectory() as folder:
        connection = prepared([view.__name__ for view in BRUTE_FORCE], tables, Path(folder))
        for view, columns in BRUTE_FORCE.items():
            cells = ", ".join(f"{name} / {TICK_NS}" if name.endswith("_ns") else name for name in columns)
            query = f"SELECT run::INTEGER, device, {cells} FROM {view.__name__} WHERE {columns[-1]} IS NOT NULL"
            expected = [(run, device, *row) for run, device in lanes for row in rows_of(view, timelines[run], device)]
            assert sorted(connection.execute(query).fetchall()) == sorted(expected), view.__name__
