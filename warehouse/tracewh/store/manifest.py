"""The live traces, as a writer sees them: it reads only the entries that it looks up, and may edit those."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tracewh.store import disk, log_files
from tracewh.store.entries import Entry, Key, trace_key
from tracewh.store.log import State

WHERE = ("seq", "run", "trace_id", "is_live")
SIEVE = (1 << 20) - 1
_DECODER = msgspec.json.Decoder(Entry)


class Manifest:
    def __init__(self, state: State) -> None:
        self.state = state
        self.before: dict[str, Entry] = {}
        """The entries that have been read, as they are stored."""
        self.after: dict[str, Entry] = {}
        """The same with the edits."""
        self._files = state.files
        self._index: defaultdict[Key, dict[str, Entry]] = defaultdict(dict)
        self._asked: set[Key] = set()
        self._is_whole = False

    def load(self, keys: Iterable[Key]) -> None:
        """One pass for many keys costs as much as a pass for one."""
        if self._is_whole or not (new := set(keys) - self._asked):
            return
        self._asked |= new
        # A later commit on a trace need not have the key that an earlier one was found by.
        traces = {key for key in new if key[0] == "trace"}
        if others := new - traces:
            traces |= set(map(trace_key, self._marked(others, WHERE)["trace_id"].to_pylist())) - self._asked
        self._asked |= traces
        if traces:
            rows = self._marked(traces, [*WHERE, "entry"])
            self._read(
                rows.filter(pa.array([trace_key(t) in traces for t in rows["trace_id"].to_pylist()], pa.bool_()))
            )

    def find(self, kind: str, value: object) -> list[Entry]:
        self.load([(kind, value)])
        return list(self._index[kind, value].values())

    def get(self, trace_id: str) -> Entry | None:
        self.load([trace_key(trace_id)])
        return self.after.get(trace_id)

    def of_runs(self, runs: Collection[str]) -> list[Entry]:
        self.load(("run", run) for run in runs)
        return [entry for run in runs for entry in self.find("run", run)]

    def everything(self) -> list[Entry]:
        if not self._is_whole:
            self._read(self._all([*WHERE, "entry"]))
            self._is_whole = True
        return list(self.after.values())

    def stored_runs(self, among: Iterable[str] | None = None) -> set[str]:
        """Without the edits. It reads no entries, so a run of many ranks costs little."""
        wanted = None if among is None else set(among)
        rows = self._all(WHERE) if wanted is None else self._marked({("run", run) for run in wanted}, WHERE)
        runs = set(_live(rows)["run"].unique().to_pylist())
        return runs if wanted is None else runs & wanted

    def stored_columns(self, *columns: str) -> pa.Table:
        """Of the log's rows of the live traces, without the edits."""
        return _live(self._all([*WHERE, *columns]))

    def departed(self) -> set[str]:
        """The traces of which the log still tells that they have left a run."""
        rows = self._all(["trace_id", "is_live"])
        return set(rows.filter(pc.invert(rows["is_live"]))["trace_id"].to_pylist())

    def whole_contents(self) -> np.ndarray:
        """Hashes of the captures that have never lost a trace, and so are surely all there."""
        rows = self._all(["content", "is_live"])
        content, is_live = (rows[name].to_numpy() for name in ("content", "is_live"))
        return content[~np.isin(content, content[~is_live])]

    def put(self, entry: Entry) -> None:
        self.drop(entry)
        self._add(entry)

    def drop(self, entry: Entry) -> None:
        if current := self.get(entry.trace_id):
            del self.after[entry.trace_id]
            for key in current.keys():  # noqa: SIM118
                self._index[key].pop(entry.trace_id, None)

    def edits(self) -> list[tuple[Entry | None, Entry | None]]:
        """Each entry that was changed, before and after."""
        pairs = ((self.before.get(trace_id), self.after.get(trace_id)) for trace_id in self.before | self.after)
        return [(old, new) for old, new in pairs if old is not new and old != new]

    def _add(self, entry: Entry) -> None:
        self.after[entry.trace_id] = entry
        for key in entry.keys():  # noqa: SIM118
            self._index[key][entry.trace_id] = entry

    def _read(self, rows: pa.Table) -> None:
        for text in _live(rows)["entry"].cast(pa.string()).to_pylist():
            if (entry := _DECODER.decode(text)).trace_id not in self.before:
                self.before[entry.trace_id] = entry
                self._add(entry)

    def _all(self, columns: Sequence[str]) -> pa.Table:
        none = log_files.schema().empty_table().select(columns)
        return pa.concat_tables([none, *(log_files.read_rows(file, columns) for file in self._files)])

    def _marked(self, keys: Collection[Key], columns: Sequence[str]) -> pa.Table:
        wanted = np.fromiter(map(log_files.mark, keys), np.int32, len(keys))
        sieve = np.zeros(SIEVE + 1, bool)
        sieve[wanted & SIEVE] = True
        parts = [log_files.schema().empty_table().select(columns)]
        for file in self._files:
            marks, row_starts = _marks_of(file, disk.version_of(file))
            likely = np.flatnonzero(sieve.take(marks & SIEVE))
            if len(hits := likely[np.isin(marks[likely], wanted)]):
                positions = np.unique(np.searchsorted(row_starts, hits, "right") - 1)
                parts.append(log_files.take_rows(file, positions, columns))
        return pa.concat_tables(parts)


def _live(rows: pa.Table) -> pa.Table:
    rows = log_files.last_words(rows)
    return rows.filter(rows["is_live"])


@functools.lru_cache(maxsize=256)
def _marks_of(file: Path, _version: object) -> tuple[np.ndarray, np.ndarray]:
    marks = log_files.read_rows(file, ["marks"])["marks"].combine_chunks()
    return marks.values.to_numpy(), marks.offsets.to_numpy()
