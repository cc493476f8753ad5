"""How far each metric may move in a check, and which way is worse."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterable, Iterator, Mapping

from tracewh.compare.profiles import Profile, at_equal_batches
from tracewh.compare.results import change_pct
from tracewh.errors import UsageError
from tracewh.names import nearest
from tracewh.store.connection import Connection

MORE_IS_BETTER = re.compile(
    r"per[_ ]s(?:ec|econd)?(?![a-z])|/s(?:ec)?(?![a-z])|throughput|bandwidth|goodput|speedup|accuracy|efficiency"
    r"|flops|(?<![a-z])(?:mfu|[qtfi]ps|[kmgt]bps|(?:alg|bus)?bw)(?![a-z])",
    re.IGNORECASE,
)
WITH_PERCENTAGE = re.compile(r"(.+):\s*([-+.\d]+)\s*%?")
MOVED_MUCH_PCT = 10
TIME_PARTS = ("compute_ns", "exposed_comm_ns", "exposed_copy_ns", "idle_ns", "gpu_busy_ns")
Wanted = Mapping[str, float | None] | Iterable[str] | str


def checked_percentage(value: float | str, what: str = "the threshold") -> float:
    try:
        number = float(value)
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise UsageError(f"{what} must be a percentage of 0 or more, such as 5")
    return number


def parsed(wanted: Wanted, threshold_pct: float) -> dict[str, float]:
    """From NAME or NAME:PCT, or a mapping of names to percentages."""
    given: Mapping[str, float | str | None]
    if isinstance(wanted, Mapping):
        given = wanted
    else:
        matches = (
            (text, WITH_PERCENTAGE.fullmatch(text)) for text in ([wanted] if isinstance(wanted, str) else wanted)
        )
        pairs = [(match[1], match[2]) if match else (text, None) for text, match in matches]
        given = dict(pairs)
        if twice := next((name for name, pct in pairs if given[name] != pct), None):
            raise UsageError(f"the metric {twice} is given two budgets; give only one")
    return {
        name: threshold_pct if pct is None else checked_percentage(pct, f"the budget of {name}")
        for name, pct in given.items()
    }


def known_metrics(connection: Connection) -> list[str]:
    return [name for (name,) in connection.execute("SELECT DISTINCT metric FROM run_metrics").fetchall()]


def known_name(name: str, known: Collection[str]) -> str:
    """A measurement may be named without its prefix."""
    for candidate in (name, f"measured.{name}"):
        if candidate in known:
            return candidate
    raise UsageError(f"no run has the metric {name}{nearest(name, known) or '; there are ' + ', '.join(sorted(known))}")


def worse_pct(metric: str, unit: str | None, before: float, after: float) -> float:
    """The change, positive if it is for the worse."""
    change = change_pct(before, after)
    change = math.copysign(math.inf, after) if change is None else change
    return -change if is_more_better(metric, unit) else change


def is_more_better(metric: str, unit: str | None) -> bool:
    return unit != "ns" and bool(MORE_IS_BETTER.search(f"{metric} {unit or ''}"))


def unbudgeted(before: Profile, after: Profile, judged: Collection[str]) -> Iterator[str]:
    """The metrics that got much worse though nothing holds them to a budget."""
    before, after = at_equal_batches(before, after)
    moved = []
    for metric in sorted((before.metrics.keys() & after.metrics.keys()) - set(judged)):
        old, new = before.metrics[metric], after.metrics[metric]
        is_slight = metric in TIME_PARTS and abs(new - old) < (before.wall_ns or 0) / 20
        # Per step is what counts; and the length of a capture is no metric of the job.
        is_implied = metric.endswith(("wall_ns", "tokens_per_s")) and not metric.startswith("measured.")
        # Which way is better for a user's own measurement is only a guess.
        is_better = not metric.startswith("measured.") and worse_pct(metric, after.units.get(metric), old, new) < 0
        if abs(change := change_pct(old, new) or 0) > MOVED_MUCH_PCT and not (is_slight or is_implied or is_better):
            moved += [] if metric.startswith(("trace_", "kernel_total_ns")) else [f"{metric} {change:+.0f}%"]
    if moved:
        yield f"these metrics changed a lot, but have no budget: {', '.join(moved[:8])}; set one with --metric NAME:PCT"
