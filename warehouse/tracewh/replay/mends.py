"""How each finding is mended in a replay."""

from __future__ import annotations

from collections.abc import Callable

from tracewh.replay.changes import Scenario
from tracewh.replay.recording import WORK, sql

SLOW_HOST_NS = 1_000_000
SYNCS = "SELECT process, event_id FROM replayed_calls SEMI JOIN blocking_calls USING (run, trace_id, event_id)"
PAGEABLE = "SELECT process, event_id FROM replayed_work SEMI JOIN pageable_copies USING (run, trace_id, event_id)"
CALLS_OF_UPLOADS = """SELECT process, call_event_id AS event_id
    FROM replayed_work w
    SEMI JOIN (FROM pageable_copies WHERE direction = 'HtoD') USING (run, trace_id, event_id)
    JOIN correlations c ON c.run = w.run AND c.trace_id = w.trace_id AND c.gpu_event_id = w.event_id
    WHERE call_event_id IS NOT NULL"""
KERNEL_FINDINGS = ("no_tensor_cores", "unfused_chain", "misaligned", "old_architecture", "partial_wave", "below_roof")
COUNTER_FINDINGS = ("bank_conflicts", "uncoalesced", "fp64", "spills", "divergence", "low_occupancy", "tail")


def _without_loss(source: str) -> Callable[[Scenario], object]:
    lost = f"(SELECT run, trace_id, event_id, lost_ns FROM {source} lost_ns > 0)"
    query = f"{WORK.format(factor='1 - lost_ns / duration_ns')} JOIN {lost} USING (run, trace_id, event_id)"
    return lambda scenario: scenario.limit_work(query)


def _with_saving(finding: str) -> Callable[[Scenario], object]:
    saved = f"(SELECT run, name, saved_share FROM _kernel_savings WHERE finding = '{finding}')"
    return lambda scenario: scenario.limit_work(
        f"{WORK.format(factor='1 - saved_share')} JOIN {saved} USING (run, name)"
    )


def _without_copies(condition: str) -> Callable[[Scenario], object]:
    query = f"{WORK.format(factor=0)} SEMI JOIN (FROM transfers WHERE {condition}) USING (run, trace_id, event_id)"
    return lambda scenario: scenario.scale_work(query)


def _with_pinned_memory(scenario: Scenario) -> None:
    """The copies stay on their streams. The host still waits for those to the host, as it may need what they bring."""
    scenario.limit_work(sql("pinned_copies"))
    scenario.scale_stalls(0, "pageable_copy")
    scenario.remove_staging(PAGEABLE)
    scenario.remove_syncs(CALLS_OF_UPLOADS)


def _without_straggler(scenario: Scenario) -> None:
    scenario.mend(
        """SELECT EXISTS (FROM stragglers s WHERE is_straggler AND s.run = p.run AND s.rank = p.rank) AS is_slow
        FROM replayed p ORDER BY process"""
    )


def _without_stalls(cause: str) -> Callable[[Scenario], object]:
    return lambda scenario: scenario.scale_stalls(0, cause)


def _without_allocating(scenario: Scenario) -> None:
    scenario.scale_stalls(0, "allocation")
    scenario.remove_syncs("SELECT process, event_id FROM replayed_calls WHERE class = 'alloc'")


def _without_long_gaps(scenario: Scenario) -> None:
    others = ["data_loading", "allocation", "module_load", "profiler_overhead", "pageable_copy"]
    scenario.scale_host(0, keeping=others, longer_than_ns=SLOW_HOST_NS)


def _without_communication(scenario: Scenario) -> None:
    scenario.scale_work(f"{WORK.format(factor=0)} WHERE activity = 'communication'")


AS_GRAPHS = ("as one graph", Scenario.as_graphs)
PINNED = "direction IN ('HtoD', 'DtoH') AND host_memory IS DISTINCT FROM 'pageable'"
MENDS: dict[str, tuple[str, Callable[[Scenario], object]]] = {
    "launch_bound": AS_GRAPHS,
    "kernel_gaps": AS_GRAPHS,
    "slow_host": ("without the host's gaps of over 1 ms", _without_long_gaps),
    "input_bound": ("with loading overlapped", _without_stalls("data_loading")),
    "allocation": ("without allocating", _without_allocating),
    "profiler_overhead": ("without the profiler", _without_stalls("profiler_overhead")),
    "blocking_sync": ("without syncs", lambda scenario: scenario.remove_syncs(SYNCS)),
    "exposed_communication": ("with communication overlapped", _without_communication),
    "straggler": ("with that rank as fast as the others", _without_straggler),
    "pageable_copy": ("with pinned memory", _with_pinned_memory),
    "exposed_copy": ("with those copies overlapped", _without_copies(PINNED)),
    "device_copy": ("without those copies", _without_copies("coalesce(direction NOT IN ('HtoD', 'DtoH'), true)")),
    "precision": ("in 16 bits", _with_saving("precision")),
    "top_kernel": ("with that kernel tuned", _with_saving("top_kernel")),
    "small_grid": ("with full grids", _without_loss("small_grids WHERE")),
    **{name: ("with that fixed", _with_saving(name)) for name in COUNTER_FINDINGS},
    **{
        name: ("with that fixed", _without_loss(f"kernel_losses WHERE cause = '{name}' AND"))
        for name in KERNEL_FINDINGS
    },
}
"""For each finding: what is replayed, in words, and the change."""
