"""The SQL through which stored files become tables.

A stored relation is its files, joined to the manifest. The manifest gives each file its run and trace, and
leaves out the files that no commit names. DuckDB reads the manifest first, and skips the files that it does not
name, so a filter on `run` spares those of other runs.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from tracewh.catalog.model import KEY_COLUMNS, Column, Relation

LOG_FOLDER, TRACES_FOLDER, BATCHES_FOLDER = "log", "traces", "batches"
# A glob that matches nothing is an error, so each relation has a file of no rows, which sorts first.
EMPTY_TRACE, EMPTY_BATCH = f"{TRACES_FOLDER}/!/!", f"{BATCHES_FOLDER}/!"
# Without a figure, DuckDB takes a glob for as small as its first file, and would read it before the manifest.
ASSUMED_ROWS = {"events": 10**9, "trace": 10**8, "detail": 10**8, "gathered": 10**7, "summary": 10**7}


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def has_labels(labels: Mapping[str, str]) -> str:
    """A condition on the column `labels`."""
    return " AND ".join(["true", *(f"labels[{literal(key)}] = {literal(value)}" for key, value in labels.items())])


def unglobbed(path: Path | str) -> str:
    """This very file: DuckDB reads every path as a glob."""
    return re.sub(r"([\[*?])", r"[\1]", str(path))


def text_list(texts: Iterable[str]) -> str:
    return f"[{', '.join(map(literal, texts))}]::VARCHAR[]"


def file_list(files: Iterable[Path]) -> str:
    """At least one. As one text, which is parsed far faster than a list of many."""
    joined = literal("\\".join(map(unglobbed, files)))
    return f"string_split({joined}, '\\')"


def no_rows(columns: Iterable[Column]) -> str:
    return f"SELECT {', '.join(f'NULL::{c.type} AS {identifier(c.name)}' for c in columns)} WHERE false"


def select_list(relation: Relation) -> str:
    return ", ".join(
        f"{c.expression} AS {identifier(c.name)}" if c.expression else identifier(c.name) for c in relation.columns
    )


def comparable(column: Column) -> str:
    """A sum of floats depends on the order of its terms, so it is rounded. The factor keeps whole numbers off ties."""
    return f"({identifier(column.name)} / pi())::FLOAT" if column.type == "DOUBLE" else identifier(column.name)


def constant_macros(constants: Mapping[str, str]) -> str:
    return "".join(f"CREATE OR REPLACE MACRO {name}() AS {value};" for name, value in constants.items())


def file_name(relation: Relation, tag: str = "0") -> str:
    """A detail may be computed again beside the same facts, so each of its files has a tag of its own."""
    return (
        f"{relation.stem}-{tag}.parquet"
        if relation.storage == "detail"
        else f"{relation.stem or relation.name}.parquet"
    )


def file_columns(relation: Relation) -> list[Column]:
    """A batch's file holds the rows of many traces, which `_gen` tells apart."""
    return [Column("_gen", "BIGINT", ""), *relation.stored_columns] if relation.is_batched else relation.stored_columns


def empty_file(relation: Relation) -> str:
    folder = EMPTY_TRACE if relation.is_of_events else LOG_FOLDER if relation.storage == "log" else EMPTY_BATCH
    return f"{folder}/{file_name(relation)}"


def files_variable(relation: Relation) -> str:
    """Set to a list of files, it stands in for the relation's glob."""
    return f"_files_of_{relation.name}"


def path_of(relation: Relation) -> str:
    """Over the manifest: where a trace has its file of this relation."""
    folder = "folder" if relation.is_of_events else f"'{BATCHES_FOLDER}/' || batch"
    if relation.storage == "detail":
        return f"{folder} || '/' || regexp_extract(details, {literal(relation.stem + '[^ ]+')}) || '.parquet'"
    return f"{folder} || {literal('/' + file_name(relation))}"


def listing(relation: Relation) -> tuple[str, str]:
    """The column of the manifest that says whether a trace has one, and the word that it then holds."""
    if relation.storage == "detail":
        return "details", f" {relation.stem}-"
    column = "tables" if relation.storage == "trace" else "run_summaries" if relation.is_run_summary else "summaries"
    return column, f" {relation.stem or relation.name} "


def has_file(relation: Relation) -> str:
    """The same, as a condition on the manifest."""
    column, word = listing(relation)
    return f"contains({column}, {literal(word)})"


def read_files(relation: Relation, files: str, *options: str) -> str:
    # Hive partitioning would take values from a folder named step=5 anywhere above the warehouse.
    arguments = [files, "hive_partitioning = false", *options]
    if not relation.stem:  # its files are of any release, so a column that one lacks is NULL
        # DuckDB 1.4 knows no type JSON here.
        types = {literal(c.name): literal("VARCHAR" if c.type == "JSON" else c.type) for c in relation.stored_columns}
        fields = (f"{name}: {{name: {name}, type: {kind}, default_value: NULL}}" for name, kind in types.items())
        arguments.append(f"schema = MAP {{{', '.join(fields)}}}")
    return f"read_parquet({', '.join(arguments)})"


def table_sql(relation: Relation) -> str:
    typed = _typed(relation)
    if relation.storage == "log":
        return f"SELECT {', '.join(typed)} FROM {read_files(relation, _files(relation, LOG_FOLDER + '/*.parquet'))} f"
    pattern = f"{TRACES_FOLDER}/*/*" if relation.is_of_events else f"{BATCHES_FOLDER}/*"
    files = _files(relation, f"{pattern}/{file_name(relation, '*')}")
    rows = ASSUMED_ROWS.get(relation.name, ASSUMED_ROWS[relation.storage])
    assumed = f"explicit_cardinality = if(getvariable({literal(files_variable(relation))}) IS NULL, {rows}, 0)"
    stored = read_files(relation, files, "filename = '_file'", assumed)
    joined = (
        f"({_named_files(relation, files)}) m JOIN {stored} f USING (_file{', _gen' if relation.is_batched else ''})"
    )
    # concat changes no name. It keeps this join whole, so that no other joins the rows before they have their run.
    cells = [*(f"concat(m.{key}) AS {key}" for key in relation.keys), *typed]
    distinct = "" if any(c.name == "run" for c in relation.columns) else "DISTINCT "
    query = f"SELECT {distinct}{select_list(relation)} FROM (SELECT {', '.join(cells)} FROM {joined})"
    if not relation.is_run_summary:
        return query
    return f"FROM ({query} UNION ALL BY NAME {_runs_without(relation)}) ORDER BY run, {relation.order}".rstrip(", ")


def listed_rows(relation: Relation, files: Sequence[Path]) -> str:
    """The same rows, for a manifest that stays as it is and has these files, in order. It compares no text."""
    if not files:
        return no_listed_rows(relation)
    wanted = has_file(relation) + (" AND NOT is_pruned" if relation.is_of_events else "")
    places = (
        f"SELECT run, trace_id, gen, dense_rank() OVER (ORDER BY {path_of(relation)}) - 1 AS place "
        f"FROM _manifest WHERE {wanted}"
    )
    same = "m.place = f.file_index::BIGINT" + (" AND m.gen = f._gen" if relation.is_batched else "")
    cells = ", ".join([*(f"m.{key}" for key in relation.keys), *_typed(relation)])
    joined = f"{read_files(relation, file_list(files))} f JOIN ({places}) m ON {same}"
    return f"SELECT {select_list(relation)} FROM (SELECT {cells} FROM {joined})"


def no_listed_rows(relation: Relation) -> str:
    """Its keys have the manifest's types."""
    cells = (c.name if c.name in KEY_COLUMNS else f"NULL::{c.type} AS {identifier(c.name)}" for c in relation.columns)
    return f"SELECT {', '.join(cells)} FROM _manifest WHERE false"


def _typed(relation: Relation) -> list[str]:
    return [f"f.{identifier(c.name)}::{c.type} AS {identifier(c.name)}" for c in relation.stored_columns]


def _files(relation: Relation, pattern: str) -> str:
    return f"coalesce(getvariable({literal(files_variable(relation))}), [tracewh_root() || {literal('/' + pattern)}])"


def _named_files(relation: Relation, files: str) -> str:
    """Each file that the manifest names, as the glob spells it. One that is not there is an error."""
    path = path_of(relation)
    found = f"SELECT file, _place_of(file) AS path FROM glob({files})"
    file = "coalesce(file, _missing_file(run, path))"
    wanted = has_file(relation)
    if relation.stem and not relation.is_run_summary:
        file, wanted = f"if({wanted}, {file}, _missing_summary(run, {literal(relation.name)}))", "true"
    if relation.is_of_events:
        wanted += " AND if(is_pruned, _pruned(run), true)"
    return (
        f"SELECT run, trace_id, gen AS _gen, {file} AS _file "
        f"FROM (SELECT *, {path} AS path FROM _manifest WHERE {wanted}) LEFT JOIN ({found}) USING (path)"
    )


def _runs_without(relation: Relation) -> str:
    """A run whose summary is not stored yet, or is lost, has one row, as no rows would be an answer."""
    cells = f"run, {relation.pending}".rstrip(", ")
    is_lost = f"bool_or(contains(lost, {literal(f' {relation.family} ')}))"
    return f"SELECT {cells} FROM _manifest GROUP BY run HAVING NOT bool_or({has_file(relation)}) OR {is_lost}"


def copy_to(relation: Relation, query: str, file: Path) -> str:
    """Write rows that have the relation's `file_columns`. Parquet has no 128-bit integer, which a sum is."""
    names = ((identifier(c.name), c.type == "HUGEINT") for c in file_columns(relation))
    cells = ", ".join(f"{name}::DECIMAL(38) AS {name}" if is_huge else name for name, is_huge in names)
    return f"COPY (SELECT {cells} FROM ({query})) TO {literal(str(file))} (FORMAT parquet, COMPRESSION zstd)"
