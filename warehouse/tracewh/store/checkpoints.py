"""Keep the log short, by merging its files."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tracewh.store import log, log_files
from tracewh.store.commit import commit_nothing
from tracewh.store.interface import Store
from tracewh.store.log_files import Note

CHECKPOINT_EVERY = 8
CHECKPOINT_ROWS = 32_768
"""No checkpoint is merged beyond this size, so that no commit costs more as the warehouse grows."""


def is_checkpoint_due(state: log.State) -> bool:
    return sum(span.is_commit for span in state.cover[-CHECKPOINT_EVERY:]) >= CHECKPOINT_EVERY


def checkpoint(store: Store) -> None:
    """Merge the newest files, and older ones while they are not much larger. So each row is written a few times."""
    with log.held(store) as state:
        count = total = 0
        for span, file in zip(reversed(state.cover), reversed(state.files)):
            rows = log_files.length_of(file)
            is_worth_it = span.is_commit or rows <= 2 * total
            if total + rows > CHECKPOINT_ROWS and (count > 1 or not span.is_commit):
                break
            if count > 1 and not is_worth_it:
                break
            count, total = count + 1, total + rows
        if count > 1:
            merged = pa.concat_tables(map(log_files.read_rows, state.files[-count:]))
            log.put(store, log.Span(state.cover[-count].first, state.head), log_files.encoded([merged]))


def compacted_up_to(store: Store, state: log.State) -> int:
    """The last commit of the log's first file, if `compact` wrote that; else -1."""
    first = state.cover[0]
    return first.last if not first.is_commit and log_files.note_of(store, first).is_compacted else -1


def compact(store: Store) -> None:
    """Write the whole log again as one file, which says nothing of what was removed, replaced or changed."""
    commit_nothing(store)  # the newest commit stays, and the new file needs a name that is free
    with log.held(store) as state:
        write_compacted(store, state)


def write_compacted(store: Store, state: log.State) -> None:
    log.put(store, log.Span(0, state.head), log_files.encoded(_kept_rows(state), Note(is_compacted=True)))


def _kept_rows(state: log.State) -> Iterator[pa.Table]:
    """In parts of a bounded size."""
    is_kept, start, parts = _which_rows_stay(state), 0, []
    for rows in (rows for file in state.files for rows in log_files.row_groups(file)):
        parts.append(_nameless_if_gone(rows.filter(is_kept[start : start + len(rows)])))
        start += len(rows)
        if sum(map(len, parts)) >= CHECKPOINT_ROWS:
            yield pa.concat_tables(parts)
            parts = []
    if parts:
        yield pa.concat_tables(parts)


def _which_rows_stay(state: log.State) -> np.ndarray:
    """The live ones, and those that tell that a capture has lost some of its traces, so that an ingest reads it."""
    columns = ["seq", "run", "trace_id", "is_live", "content"]
    rows = pa.concat_tables(log_files.read_rows(file, columns) for file in state.files)
    last = log_files.last_words(rows.append_column("position", pa.array(np.arange(len(rows)))))
    live = last.filter(last["is_live"])
    is_missed = pc.and_not(pc.is_in(last["content"], live["content"]), pc.is_in(last["trace_id"], live["trace_id"]))
    is_kept = np.zeros(len(rows), bool)
    is_kept[last.filter(pc.or_(last["is_live"], is_missed))["position"].to_numpy()] = True
    return is_kept


def _nameless_if_gone(rows: pa.Table) -> pa.Table:
    return rows.set_column(rows.column_names.index("run"), "run", pc.if_else(rows["is_live"], rows["run"], ""))
