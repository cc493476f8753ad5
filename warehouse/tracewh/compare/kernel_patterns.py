"""What a change shows across all its kernels: that they changed alike, or that work is simply gone."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tracewh.compare import causes
from tracewh.compare.results import Change
from tracewh.store.connection import Connection

LEAST_KERNELS = 3
LEAST_UNIFORM_PCT = 1
MODEL_CLASSES = ("matmul", "convolution", "attention")
"""A model's own work. An optimisation makes it quicker or gives it other kernels, and seldom does without it."""
LESS_WORK_PCT = 30
REPLACEMENT_PCT = 20
"""New kernels may have taken over the work that is gone if they take this share of the time that it took."""
MODEL_REPLACEMENT_PCT = 2
"""The same for new kernels of the model's classes, as flash attention or a lower precision can be far quicker."""


class Kernel(NamedTuple):
    """Its means per step on the two sides of a change."""

    kernel_class: str
    before_calls: float
    after_calls: float
    before_ns: float
    after_ns: float

    @property
    def change_ns(self) -> float:
        return self.after_ns - self.before_ns


def kernels_of(
    connection: Connection, before: Sequence[str], after: Sequence[str], metric: str | None, at_equal_batches: bool
) -> list[Kernel]:
    """Call it straight after finding the causes. Unlike those, it has the kernels that did not change.

    Communication is left out, as its time is mostly waiting.
    """
    phase = causes.phase_of(metric)
    if at_equal_batches:
        before, after, phase = ["before"], ["after"], causes.SHARED_BATCHES
    query = """SELECT coalesce(min(class), ''),
          sum(if(run IN $1, calls, 0)) / len($1), sum(if(run IN $2, calls, 0)) / len($2),
          sum(if(run IN $1, step_ns, 0)) / len($1), sum(if(run IN $2, step_ns, 0)) / len($2)
        FROM _parts
        WHERE (run IN $1 OR run IN $2) AND phase = $3::VARCHAR AND kind = 'kernel'
          AND class IS DISTINCT FROM 'communication'
        GROUP BY name"""
    rows = connection.execute(query, [list(before), list(after), phase]).fetchall()
    return [Kernel(name, *(figure or 0 for figure in figures)) for name, *figures in rows]


def uniform_pct(kernels: Sequence[Kernel], change: Change) -> float | None:
    """By how much all kernels changed, if they did so alike and that is most of the change."""
    total_ns = sum(kernel.before_ns for kernel in kernels)
    kept = [k for k in kernels if k.before_ns > 0 and abs(k.after_calls - k.before_calls) <= 0.02 * k.before_calls]
    if len(kept) < LEAST_KERNELS or change.before is None or change.after is None or not change.causes:
        return None
    share = sum(k.change_ns for k in kept) / sum(k.before_ns for k in kept)

    def is_alike(change_ns: float, before_ns: float) -> bool:
        return abs(change_ns - share * before_ns) <= abs(share) * before_ns / 2

    # One long kernel is most of the time all by itself, so the others and each class must agree too.
    longest = sorted(kept, key=lambda k: -k.before_ns)[:10]
    classes = [[k for k in kept if k.kernel_class == name] for name in {k.kernel_class for k in kept}]
    sums = [(sum(k.change_ns for k in members), sum(k.before_ns for k in members)) for members in classes]
    whole_ns = change.after - change.before
    is_uniform = (
        100 * abs(share) >= LEAST_UNIFORM_PCT
        and sum(k.before_ns for k in kept if is_alike(k.change_ns, k.before_ns)) >= 0.8 * total_ns
        and sum(is_alike(k.change_ns, k.before_ns) for k in longest) >= 0.7 * len(longest)
        and all(is_alike(change_ns, before_ns) for change_ns, before_ns in sums if before_ns >= 0.02 * total_ns)
        and whole_ns != 0
        and share * total_ns / whole_ns >= 0.7
    )
    return 100 * share if is_uniform else None


def less_work(kernels: Sequence[Kernel]) -> str | None:
    """Whether much of the model's work is gone, and nothing took its place. The reason follows the run's name.

    Fusion and graphs bring new kernels, and batching makes each call longer, so none of them counts.
    """
    own = [k for k in kernels if k.kernel_class in MODEL_CLASSES and k.before_calls]
    gone_ns = sum(k.before_ns * (1 - k.after_calls / k.before_calls) for k in own)
    if gone_ns <= LESS_WORK_PCT / 100 * sum(k.before_ns for k in own):
        return None
    has_longer_calls = -sum(k.change_ns for k in own) < 0.9 * gone_ns
    if _is_replaced(kernels, gone_ns) or has_longer_calls or not any(k.after_calls for k in kernels):
        return None
    before, after = sum(k.before_calls for k in own), sum(k.after_calls for k in own)
    return (
        f"does less work: {after:,.0f} matrix, convolution and attention kernels where there were {before:,.0f}, "
        "and none in their place"
    )


def _is_replaced(kernels: Sequence[Kernel], gone_ns: float) -> bool:
    """Whether the new kernels take long enough to be doing the work that is gone."""
    new = [k for k in kernels if not k.before_calls]
    return (
        sum(k.after_ns for k in new) >= REPLACEMENT_PCT / 100 * gone_ns
        or sum(k.after_ns for k in new if k.kernel_class in MODEL_CLASSES) >= MODEL_REPLACEMENT_PCT / 100 * gone_ns
    )
