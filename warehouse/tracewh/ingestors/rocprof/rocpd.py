"""rocpd, the SQLite database that rocprofv3 writes by default. Each process has its own set of tables."""

from __future__ import annotations

import functools
import itertools
import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.compute as pc

from tracewh.errors import NotAProfileError, RefusedError
from tracewh.ingestors.base.api import Note
from tracewh.ingestors.rocprof import rocpd_sql as sql
from tracewh.ingestors.rocprof.recording import (
    VALUES,
    CounterPass,
    Recording,
    about_program,
    count,
    device_record,
    json_object,
    table_of,
    unknown_work,
)
from tracewh.ingestors.rocprof.rocpd_records import WRONG_TYPE, Records
from tracewh.sources import sqlite
from tracewh.sources.source import Source

DISPATCH_TABLE = re.compile(r"rocpd_kernel_dispatch(\w*)")
BATCH_ROWS = 10_000
# Of the captured environment, only these numbers are looked at. The innermost launcher comes first.
RANK_VARIABLES = (
    ("RANK", "WORLD_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
)
SAMPLES_SKIPPED = "sampled counters, which belong to no kernel as a whole, are not stored"


def recognise(source: Source) -> bool:
    return any(DISPATCH_TABLE.fullmatch(name) for name in sqlite.table_names(source))


@contextmanager
def open_recordings(source: Source) -> Iterator[list[RocpdRecording]]:
    suffixes = sorted(found[1] for name in sqlite.table_names(source) if (found := DISPATCH_TABLE.fullmatch(name)))
    if not suffixes:
        raise NotAProfileError("it is a SQLite file, but no rocpd database")
    with sqlite.connect(source) as database:
        yield [RocpdRecording(database, suffix) for suffix in suffixes]


class RocpdRecording(Recording):
    format = "rocpd"

    def __init__(self, database: sqlite3.Connection, suffix: str) -> None:
        super().__init__()
        self._database, self._suffix = database, suffix
        self._records = Records(database, suffix)
        self._check_schema()
        self._read_process()
        self.devices = [
            device_record(count(number), {**json_object(details), "name": name, "product_name": product})
            for number, name, product, details in self._query(sql.GPUS)
        ]
        self.has_counters = self._exists(sql.COUNTED_DISPATCHES)
        self.has_other_events = any(self._exists(f"SELECT 1 FROM {{{name}}}") for name in ("region", "memory_copy"))
        self.has_other_events = self.has_other_events or any(map(len, self._records.marks()))
        # A counter run lists its dispatches whether or not kernels were traced as well.
        is_trace = not self.has_counters or self.has_other_events or self._exists(sql.UNCOUNTED_DISPATCHES)
        self.has_kernel_trace = is_trace and self._exists("SELECT 1 FROM {kernel_dispatch}")

    def calls(self) -> Iterator[pa.Table]:
        return itertools.chain(self._records.regions(), self._records.marks(), self._records.allocations())

    def copies(self) -> Iterator[pa.Table]:
        return self._records.copies()

    def dispatches(self) -> Iterator[pa.Table]:
        return (batch.drop_columns("event_id") for batch in self._records.dispatches())

    def counter_passes(self) -> Iterator[CounterPass]:
        if not self.has_counters:
            return
        dispatches = self._records.counted_dispatches()
        values = pa.concat_tables([VALUES.empty_table(), *self._batches(VALUES, sql.COUNTER_VALUES)])
        rows = pc.index_in(values["row"], dispatches["event_id"].combine_chunks(), skip_nulls=True).cast(pa.int64())
        values = values.set_column(0, "row", rows).filter(pc.and_(rows.is_valid(), values["metric"].is_valid()))
        yield CounterPass(dispatches.drop_columns("event_id"), values)

    def register_counts(self) -> Iterator[pa.Table]:
        return self._records.register_counts()

    def notes(self) -> Iterator[Note]:
        ((skipped,),) = self._query(sql.SAMPLED_VALUES)
        yield Note("info", "records_not_read", SAMPLES_SKIPPED, skipped)
        unread = self._unread_tables()
        yield Note("info", "tables_not_read", f"rows of these tables are not stored: {', '.join(unread)}", len(unread))
        yield unknown_work(name for name in unread if self._records.has(name, "start", "end", "agent_id"))

    def _unread_tables(self) -> list[str]:
        """Those that hold records, such as PC samples. The info tables only describe."""
        pattern = re.compile(rf"rocpd_((?!info_)\w+){self._suffix}")
        names = (found[1] for table in sqlite.ordinary_tables(self._database) if (found := pattern.fullmatch(table)))
        unknown = sorted(name for name in names if name not in sql.TABLES)
        return [name for name in unknown if self._exists(f'SELECT 1 FROM "rocpd_{name}{self._suffix}"')]

    @functools.cached_property
    def _relations(self) -> dict[str, str]:
        """Each table with all the columns that are read. What this version lacks is NULL or empty."""
        return {name: self._relation(name) for name in sql.TABLES}

    def _relation(self, name: str) -> str:
        table = f"rocpd_{name}{self._suffix}"
        present = sqlite.column_names(self._database, table)
        columns = (f'"{c}"' if c in present else f'NULL AS "{c}"' for c in sql.TABLES[name].split())
        return f"(SELECT {', '.join(columns)} {f'FROM {sqlite.quoted(table)}' if present else 'WHERE 0'})"

    def _check_schema(self) -> None:
        version = next(self._query("SELECT value FROM {metadata} WHERE tag = 'schema_version'"), ["unknown"])[0]
        self.metadata["schema_version"] = str(version)
        has = self._records.has
        if missing := [c for c in ("agent_id", "end", "kernel_id", "start") if not has("kernel_dispatch", c)]:
            raise RefusedError(
                f"its rocpd schema (version {str(version)[:20]!r}) has no kernel column {missing[0]}, and "
                "tracewh reads versions 3 and 4; convert it with `rocpd convert -i FILE --output-format csv`"
            )
        for name in sql.JOINED:
            # Repeated ids would multiply the rows of every join.
            if self._exists(f"SELECT 1 FROM {{{name}}} GROUP BY id HAVING count(*) > 1"):
                raise RefusedError(f"the SQLite file is damaged (ids repeat in rocpd_{name})")

    def _read_process(self) -> None:
        processes = self._query(sql.PROCESSES).fetchmany(2)
        if len(processes) != 1:
            return
        command, self.host, environment = processes[0]
        self.metadata |= about_program(command)
        variables = json_object(environment)
        for names in RANK_VARIABLES:
            found = re.fullmatch(r"(\d{1,9}) (\d{1,9})", " ".join(str(variables.get(name)) for name in names))
            if found and int(found[1]) < int(found[2]):
                self.rank, self.world_size = (int(found[1]), int(found[2])) if int(found[2]) > 1 else (None, None)
                return

    def _query(self, query: str) -> sqlite3.Cursor:
        return self._database.execute(query.format_map(self._relations))

    def _exists(self, query: str) -> bool:
        return self._query(f"SELECT 1 FROM ({query}) LIMIT 1").fetchone() is not None

    def _batches(self, schema: pa.Schema, query: str) -> Iterator[pa.Table]:
        cursor = self._query(query)
        names = [column[0] for column in cursor.description]
        while rows := cursor.fetchmany(BATCH_ROWS):
            try:
                yield table_of(schema, dict(zip(names, zip(*rows))))
            except (pa.ArrowInvalid, pa.ArrowTypeError):
                raise RefusedError(WRONG_TYPE) from None
