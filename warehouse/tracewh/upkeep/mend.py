"""Mend the files of the log: from their twins, and where both are gone, from what the batches remember."""

from __future__ import annotations

from dataclasses import dataclass, field

from tracewh.objects import at_once
from tracewh.store import checkpoints, commit, log, log_files, seals, sweep
from tracewh.store.interface import Store
from tracewh.store.log import Span
from tracewh.store.manifest import Manifest
from tracewh.upkeep import relist, set_aside


@dataclass(frozen=True)
class LogFault:
    span: Span
    name: str
    what: str
    twin: str | None
    """The sound file that has the same content."""


@dataclass
class Mended:
    actions: list[str] = field(default_factory=list)
    losses: list[str] = field(default_factory=list)


def log_faults(store: Store) -> list[LogFault]:
    faults = _faults(store)
    # A listing may miss a file that is being made, and a file may be cleared away while it is read.
    return [fault for fault in _faults(store) if fault in faults] if faults else []


def mend_log(store: Store) -> Mended:
    done, faults = Mended(), log_faults(store)
    for fault in faults:
        kept = set_aside.keep_file(store, fault.name)
        if fault.twin and (data := store.read(fault.twin)):
            store.put(fault.name, data)
            done.actions.append(f"{fault.name} is back, from {fault.twin}")
        if kept:
            done.actions.append(f"the damaged {fault.name} is kept as {kept}")
    if lost := {fault.span for fault in faults if not fault.twin}:
        _write_anew(store, lost, done)
    return done


def _faults(store: Store) -> list[LogFault]:
    state = log.listed(store)
    # The twin of a file that a checkpoint covers may outlast it.
    spans = [*state.present, *(s for s in state.twins - {*state.present} if not any(c.covers(s) for c in state.cover))]
    faults = [fault for own in at_once(lambda span: _of_span(store, state, span), sorted(spans)) for fault in own]
    unknown = (gap for gap in state.gaps if not any(gap == span or span.covers(gap) for span in spans))
    return faults + [LogFault(gap, gap.name, "is missing", None) for gap in unknown]


def _of_span(store: Store, state: log.State, span: Span) -> list[LogFault]:
    """A writer may be killed before it has put the twin, so a missing one is no fault."""
    contents = {name: store.read(name) for name in (span.name, span.twin)}
    sound = [name for name, data in contents.items() if data is not None and _is_sound(span, data)]
    faults = {name: "is damaged" for name, data in contents.items() if data is not None and name not in sound}
    if span not in state.present:
        faults[span.name] = "is missing"
    return [LogFault(span, name, what, next(iter(sound), None)) for name, what in faults.items()]


def _is_sound(span: Span, data: bytes) -> bool:
    return seals.is_intact(span.name, data) and (seals.is_sealed(data) or log_files.is_readable(data))


def _write_anew(store: Store, lost: set[Span], done: Mended) -> None:
    """One commit brings back what the batches remember, and one checkpoint then covers all, the lost files too.

    If it is killed in between, the log is still seen to be damaged.
    """
    with store.hold(log.Span(0, 0).name):
        state = log.fetched(store, log.listed(store, without=lost))
        manifest = Manifest(state)
        if state.gaps:
            done.actions += relist.describe(relist.put_back(store, manifest, relist.strays(store, state), True))
            done.losses.append("a part of the log: any label, name, time or removal that only it knew is undone")
        note, seq = commit.settle(manifest)[0], state.head + 1
        while not log.put(store, Span(seq, seq), commit.encoded(seq, manifest, note)):
            if log.listed(store).head > state.head:
                return  # another command is mending it
            seq += 1  # in a bucket, the number of a retired commit stays taken for a while
        checkpoints.write_compacted(store, log.fetched(store, log.listed(store, without=lost)))
    sweep.sweep(store, is_patient=False)
