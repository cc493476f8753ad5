"""Write the database of views, macros and descriptions that a stock DuckDB shell opens."""

from __future__ import annotations

from collections.abc import Collection

import duckdb

from tracewh import versions
from tracewh.catalog import storage_sql
from tracewh.catalog.model import OWN_TOPIC, Catalog, Column, Relation
from tracewh.catalog.parse import PASSED_ON, statement_of
from tracewh.catalog.storage_sql import identifier, literal
from tracewh.errors import TracewhError
from tracewh.libraries import INSTALLED_UNDER, LIBRARY_PATH
from tracewh.names import RANGE_SUFFIX
from tracewh.separable.aggregates import aggregates
from tracewh.separable.prover import NotSeparableError, keys_of

# In a file for older readers, lambdas take a form that DuckDB 2 warns of at every query.
OLDEST_READER = "v1.3.0"
FOUNDATIONS = (
    *("if", "tracewh_root", "_place_of", "_missing_file", "_missing_summary", "_pruned", "_no_such_run"),
    *("_make_of", "_log", "_manifest"),
)
"""What `storage_sql` builds every table on."""


def build_database(catalog: Catalog, names: Collection[str]) -> None:
    """Add these relations to the catalog's database, and fill in their columns as DuckDB sees them.

    DuckDB checks a view when it is made, so the views are made over an empty warehouse.
    """
    with duckdb.connect() as connection:
        connection.execute(
            f"ATTACH {literal(str(catalog.database))} AS warehouse "
            f"(TYPE duckdb, STORAGE_VERSION '{OLDEST_READER}', BLOCK_SIZE 16384);"
            f"USE warehouse; SET VARIABLE tracewh_root = {literal(str(catalog.empty_warehouse))}"
        )
        builder = _Builder(connection, catalog)
        builder.record_versions()
        for name in [name for name in dict.fromkeys([*FOUNDATIONS, *catalog.relations]) if name in names]:
            try:
                builder.create(catalog.relations[name])
            except duckdb.Error as error:
                fault = f"queries/{name}.sql: {str(error).splitlines()[0]}"
                if catalog.relations[name].topic != OWN_TOPIC:
                    raise TracewhError(fault) from None
                catalog.left_out.append(fault)
                del catalog.relations[name]
        builder.record_versions()  # without the user's summaries that could not be stored
        connection.execute("USE memory; DETACH warehouse")


class _Builder:
    def __init__(self, connection: duckdb.DuckDBPyConnection, catalog: Catalog) -> None:
        self.connection = connection
        self.catalog = catalog

    def record_versions(self) -> None:
        """`stale_traces` holds each trace against these."""
        maps: dict[str, dict[str, int] | dict[str, str]] = {
            "_reader_versions": versions.READERS,
            "_same_times_since": versions.SAME_TIMES_SINCE,
            "_derivation_versions": versions.DERIVATIONS,
            "_trace_summaries": {r.name: r.stem for r in self.catalog.of_traces()},
            "_details": {r.name: r.stem for r in self.catalog.stored_as("detail")},
            "_run_summaries": {r.name: r.stem for r in self.catalog.of_runs()},
        }
        constants = self.catalog.constants
        constants["_range_suffix"] = literal(RANGE_SUFFIX)
        constants["_installed_under"], constants["_library_path"] = literal(INSTALLED_UNDER), literal(LIBRARY_PATH)
        for name, entries in maps.items():
            cells = ", ".join(f"{literal(key)}: {literal(str(value))}" for key, value in entries.items())
            kind = "VARCHAR" if name.endswith(("summaries", "details")) else "INTEGER"
            constants[name] = f"MAP {{{cells}}}::MAP(VARCHAR, {kind})"
        self.connection.execute(storage_sql.constant_macros(constants))

    def create(self, relation: Relation) -> None:
        if relation.kind == "macro":
            self._macro(relation)
            return
        if relation.storage == "summary":
            self._uncached(relation)
        if relation.storage == "detail":
            relation.columns = self._columns(relation, self.connection.sql(statement_of(relation)))
        if relation.storage != "none":
            self._write_empty_file(relation)
        query = statement_of(relation) if relation.storage == "none" else storage_sql.table_sql(relation)
        self._view(relation, relation.name, query, relation.description)
        if relation.topic != OWN_TOPIC:  # an empty table in its place spares each view above it from checking it again
            self.connection.execute(f"CREATE TEMP TABLE {relation.name} AS {storage_sql.no_rows(relation.columns)}")

    def _uncached(self, summary: Relation) -> None:
        description = f"{summary.name}, computed afresh instead of read from its cache."
        self._view(summary, summary.afresh, statement_of(summary), description)
        if summary.topic == OWN_TOPIC and (reason := self._obstacle(summary)):
            summary.storage = "none"
            summary.description += f"\nIt is not stored, as {reason}."

    def _obstacle(self, summary: Relation) -> str | None:
        """Why storing it one run at a time could give other rows than computing it."""
        try:
            keys = keys_of(statement_of(summary), self.catalog, aggregates(self.connection))
        except NotSeparableError as reason:
            return str(reason)
        is_plain = keys.get("run") == "run" and all(c.name not in ("_gen", "_file") for c in summary.columns)
        return None if is_plain else "it does not pass on the column run"

    def _write_empty_file(self, relation: Relation) -> None:
        file = self.catalog.empty_warehouse / storage_sql.empty_file(relation)
        file.parent.mkdir(parents=True, exist_ok=True)
        self.connection.execute(
            storage_sql.copy_to(relation, storage_sql.no_rows(storage_sql.file_columns(relation)), file)
        )

    def _macro(self, relation: Relation) -> None:
        kind = "MACRO TABLE" if relation.columns else "MACRO"
        self.connection.execute(statement_of(relation))
        self.connection.execute(f"COMMENT ON {kind} {relation.name} IS {literal(relation.description)}")
        relation.columns = [self._column(relation, c.name, "") for c in relation.columns]

    def _view(self, relation: Relation, name: str, query: str, description: str) -> None:
        self.connection.execute(f"CREATE VIEW {identifier(name)} AS {query}")
        relation.columns = self._columns(relation, self.connection.view(identifier(name)))
        self._describe(relation, name, description)

    def _columns(self, relation: Relation, rows: duckdb.DuckDBPyRelation) -> list[Column]:
        return [self._column(relation, name, str(kind)) for name, kind in zip(rows.columns, rows.types)]

    def _column(self, relation: Relation, name: str, sql_type: str) -> Column:
        declared = next((c for c in relation.columns if c.name == name), Column(name, "", PASSED_ON))
        description = declared.description
        if description == PASSED_ON:
            sources = (c for d in relation.depends_on for c in self.catalog.relations[d].columns)
            description = next((c.description for c in sources if c.name == name), "")
        return Column(name, sql_type, description, declared.expression)

    def _describe(self, relation: Relation, name: str, description: str) -> None:
        view = identifier(name)
        comments = [f"COMMENT ON VIEW {view} IS {literal(description.replace(chr(10), ' '))}"]
        comments += [
            f"COMMENT ON COLUMN {view}.{identifier(c.name)} IS {literal(c.description)}"
            for c in relation.columns
            if c.description
        ]
        self.connection.execute(";".join(comments))
