"""What a copy did."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from tracewh.errors import TracewhError
from tracewh.store.entries import Entry
from tracewh.upkeep import pruned_upkeep
from tracewh.upkeep.copy_plan import Plan, Side
from tracewh.upkeep.pairing import Pair


@dataclass
class Copied:
    runs: list[str] = field(default_factory=list)
    """Those that got traces, by their names in the target."""
    traces: int = 0
    already_there: int = 0
    """Traces whose files the target had."""
    renamed: dict[str, str] = field(default_factory=dict)
    """Runs whose name another run has in the target."""
    changes: list[str] = field(default_factory=list)
    """A line for each change to what the target had."""
    not_copied: list[str] = field(default_factory=list)
    """A line for each thing that could not be copied, with the reason."""


class IncompleteCopyError(TracewhError):
    """All else was copied."""

    def __init__(self, copied: Copied) -> None:
        more = f", and {len(copied.not_copied) - 1:,} more" if len(copied.not_copied) > 1 else ""
        super().__init__(f"not copied: {copied.not_copied[0]}{more}. All else was copied")
        self.copied = copied


def add(done: Copied, pairs: Sequence[Pair], plan: Plan, source: Side, target: Side, unfit: Collection[str]) -> None:
    reason = "a pruned run would gain or lose traces; `rm` it on the side that is wrong"
    done.not_copied += [f"run {name}, as {reason}" for name in sorted(unfit)]
    changes: defaultdict[str, dict[str, None]] = defaultdict(dict)
    runs = set(done.runs)
    for pair in (pair for pair in pairs if pair.source.run not in unfit):
        theirs, new = pair.source, plan.entries.get(pair.source.trace_id)
        done.not_copied += _not_copied(theirs, new, source)
        if not new:
            continue
        is_copied = new.trace_id in plan.taken or any(
            m.store is source.store for m in plan.rewritten.get(new.trace_id, ())
        )
        done.traces += is_copied
        done.already_there += not is_copied
        runs |= {new.run} if is_copied else set()
        is_new_there = not pair.counterpart or pair.counterpart.run != new.run
        if new.run.rpartition("-")[0] == theirs.run and is_new_there:
            done.renamed[theirs.run] = new.run
        changes[new.run] |= dict.fromkeys(_changes(pair, new, is_copied, target))
    paired = {pair.source.trace_id for pair in pairs}
    for old in (old for old in target.entries if old.trace_id not in paired):
        if (new := plan.entries.get(old.trace_id)) and new.run != old.run:
            changes[new.run][f"was {old.run}"] = None
    done.runs = sorted(runs)
    done.changes += [f"updated  run {name}: {'; '.join(own)}" for name, own in changes.items() if own]


def _not_copied(theirs: Entry, new: Entry | None, source: Side) -> Iterator[str]:
    where = f"trace {theirs.trace_id} of run {theirs.run}"
    if source.damage_of(theirs).facts:
        yield f"{where}, which is damaged ({source.damage_of(theirs).in_folder}); see `tracewh verify`"
    elif not new:
        yield f"{where}, which was pruned and has lost its summaries; see `tracewh verify`"
    elif pruned_upkeep.damaged_originals(theirs, source.damage) and new.lost:
        yield f"the {', '.join(new.lost)} of {where}, which is damaged; see `tracewh verify`"


def _changes(pair: Pair, new: Entry, is_copied: bool, target: Side) -> Iterator[str]:
    yield from (f"trace {new.trace_id} replaces {old.trace_id}" for old in pair.superseded)
    if not (old := pair.counterpart):
        return
    if pair.stored and target.damage_of(old) and (is_copied or new.gen != old.gen):
        yield "damage is repaired"
    elif pair.stored and is_copied:
        yield (
            "events are back"
            if old.is_pruned > new.is_pruned
            else "lost summaries are back"
            if old.lost
            else "newer files"
        )
    if old.run != new.run:
        yield f"was {old.run}"
    if old.time != new.time:
        yield f"time {new.time:%Y-%m-%d %H:%M:%S}"
    yield from (f"label {key}={value}" for key, value in new.labels.items() if old.labels.get(key) != value)
    yield from (f"label {key} is removed" for key in old.labels.keys() - new.labels.keys())
