"""Read one relation from each SQL file: its description, columns, and what it builds on."""

from __future__ import annotations

import graphlib
import hashlib
import re
from pathlib import Path
from typing import Any

import sqlglot
from sqlglot import exp

from tracewh import versions
from tracewh.catalog.model import OWN_TOPIC, Column, Relation
from tracewh.catalog.own_peaks import with_own_peaks
from tracewh.errors import TracewhError

DIRECTIVE = re.compile(
    r"(grain|check|storage|stored as|order|show|keywords|start here|spans|pending|reads|empty without): (.+)"
)
LISTS = ("grain", "show", "keywords")
MACRO = re.compile(r"CREATE\s+MACRO\s+\w+\s*\((.*?)\)\s+AS\s+(TABLE\s)?(.*)", re.DOTALL | re.IGNORECASE)
TOKEN = re.compile(
    r"""[eE]'(?:[^'\\]|\\.)*'|'[^']*'|"[^"]*"|(\$\w*\$).*?\1|(?P<comment>--[^\n]*|/\*.*?\*/)|\w+|\S""", re.DOTALL
)
PASSED_ON = "="
"""The description of a column that a view hands on unchanged, until its source's is looked up."""


def parse_library(files: list[Path], own_peaks: Path | None = None) -> dict[str, Relation]:
    """Every built-in relation, each after those that it builds on."""
    relations = {file.stem: parse_file(file, file.parent.name) for file in files}
    if own_peaks:
        relations["_own_peaks"].sql = with_own_peaks(relations["_own_peaks"].sql, own_peaks)
    return _with_versions(_in_order(relations, []))


def with_own(builtin: dict[str, Relation], own: list[Path], left_out: list[str]) -> dict[str, Relation]:
    """The same, joined by the user's. Faults in their files are added to `left_out`."""
    relations = dict(builtin)
    for file in own:
        try:
            if file.stem.lower() in relations:
                raise TracewhError(f"queries/{file.name}: there is a table or view of that name already")
            relations[file.stem.lower()] = parse_file(file, OWN_TOPIC)
        except TracewhError as error:
            left_out.append(str(error))
    return _with_versions(_in_order(relations, left_out))


def _in_order(relations: dict[str, Relation], left_out: list[str]) -> dict[str, Relation]:
    for relation in relations.values():
        # A user's macro that is named like one of DuckDB's functions is no part of a built-in view.
        usable = (name for name in relation.depends_on if name in relations)
        relation.depends_on = [n for n in usable if relation.topic == OWN_TOPIC or relations[n].topic != OWN_TOPIC]
    try:
        graph = {name: relation.depends_on for name, relation in relations.items()}
        return {name: relations[name] for name in graphlib.TopologicalSorter(graph).static_order()}
    except graphlib.CycleError as error:
        left_out.append(f"views build on each other in a circle: {' -> '.join(error.args[1])}")
        return _in_order({name: r for name, r in relations.items() if name not in error.args[1]}, left_out)


def parse_file(file: Path, topic: str) -> Relation:
    text = file.read_text(encoding="utf-8-sig", errors="replace")
    header, body = _split_header(text, topic == OWN_TOPIC)
    relation = Relation(name=file.stem.lower(), kind="view", topic=topic, sql=text.strip(), **header)
    macro = MACRO.match(body.lstrip())
    try:
        tree = sqlglot.parse_one(macro[3] if macro else body, dialect="duckdb")
    except sqlglot.errors.SqlglotError as error:
        raise TracewhError(f"queries/{file.name}: {str(error).splitlines()[0]}") from None
    if macro:
        relation.kind, relation.parameters = "macro", re.findall(r"\w+", macro[1])
    if isinstance(tree, exp.Create) and topic == "schema":
        relation.kind, relation.columns = "table", [_declared(c) for c in tree.find_all(exp.ColumnDef)]
        return relation
    if topic == "schema" and not macro:
        relation.kind = "table"
    elif topic == OWN_TOPIC:  # nothing vouches for what else its header may claim
        relation.spans, relation.is_temporary = "one run", False
        relation.storage = "summary" if relation.storage == "summary" and not macro else "none"
    if not macro and not isinstance(tree, exp.Query):
        raise TracewhError(f"queries/{file.name}: expected one SELECT or one CREATE MACRO")
    relation.depends_on = [*_dependencies(tree), *relation.reads]
    if isinstance(tree, exp.Query) and (not macro or macro[2]):
        relation.columns = [_selected(item) for item in tree.selects if not item.is_star]
    return relation


def statement_of(relation: Relation) -> str:
    """The relation's SQL, up to its last token but for a closing semicolon."""
    tokens = sqlglot.tokenize(relation.sql, read="duckdb")
    last = next(token for token in reversed(tokens) if token.token_type.name != "SEMICOLON")
    return relation.sql[tokens[0].start : last.end + 1]


def _split_header(text: str, is_own: bool) -> tuple[dict[str, Any], str]:
    lines = text.strip().splitlines()
    length = next((i for i, line in enumerate(lines) if not line.startswith("--")), len(lines))
    header: dict[str, Any] = {"checks": [], "reads": [], "empty_without": []}
    prose = []
    for line in (line[2:].strip() for line in lines[:length]):
        directive = DIRECTIVE.fullmatch(line)
        if not directive or (is_own and directive[1] in ("reads", "stored as", "empty without", "start here")):
            prose.append(line)
        elif directive[1] == "check":
            header["checks"].append(directive[2])
        elif directive[1] == "reads":
            header["reads"] += directive[2].split(", ")
        elif directive[1] == "empty without":
            header["empty_without"].append(directive[2])
        elif directive[1] == "stored as":
            header["family"] = directive[2]
        elif directive[1] == "start here":
            header["start_here"] = int(directive[2])
        elif directive[0] == "storage: temporary":
            header["is_temporary"] = True
        else:
            header[directive[1]] = directive[2].split(", ") if directive[1] in LISTS else directive[2]
    header["description"] = "\n".join(filter(None, ["".join(prose[:1]), " ".join(prose[1:])]))
    return header, "\n" * length + "\n".join(lines[length:])  # so that errors name the right line


def _comment(node: exp.Expr) -> str:
    return " ".join(comment.strip() for part in node.walk() for comment in part.comments or [])


def _declared(definition: exp.ColumnDef) -> Column:
    computed = definition.find(exp.ComputedColumnConstraint)
    return Column(
        definition.name,
        definition.args["kind"].sql("duckdb", comments=False),
        _comment(definition),
        computed.this.sql("duckdb", comments=False) if computed else None,
    )


def _selected(item: exp.Expr) -> Column:
    unchanged = isinstance(item, exp.Column)
    return Column(item.alias_or_name, "", _comment(item) or (PASSED_ON if unchanged else ""))


def _dependencies(tree: exp.Expr) -> list[str]:
    """Names in FROM clauses, those of the outermost query first, then the macros called."""
    local = {cte.alias.lower() for cte in tree.find_all(exp.CTE)}
    names = [node.name.lower() for kind in (exp.Table, exp.Anonymous) for node in tree.find_all(kind)]
    return [name for name in dict.fromkeys(names) if name not in local]


def _family(relation: Relation, tokens: list[str], sources: list[Relation]) -> str:
    """A pruned run's rows pass to a new version of the same family: through an upgrade, but not a user's edit."""
    if relation.topic != OWN_TOPIC:
        return relation.family or relation.name
    digest = hashlib.sha256(repr((relation.name, tokens, sorted(s.family for s in sources))).encode()).hexdigest()
    return f"{OWN_TOPIC}-{re.sub(r'[^a-z0-9_]', '_', relation.name)[:40]}-{digest[:8]}"


def _with_versions(relations: dict[str, Relation]) -> dict[str, Relation]:
    """A hash of each definition, with all that it builds on."""
    for relation in (relation for relation in relations.values() if not relation.version):
        # By its tokens: spaces and comments do not count, but those inside a string do. They are not sqlglot's,
        # or two installations of one release would not share their summaries.
        tokens = [token[0] for token in TOKEN.finditer(relation.sql) if not token["comment"]]
        sources = [relations[name] for name in relation.depends_on]
        in_python = versions.COMPUTED.get(relation.name)
        definition = (relation.name, tokens, relation.spans, in_python, sorted(source.version for source in sources))
        relation.version = hashlib.sha256(repr(definition).encode()).hexdigest()[:10]
        relation.family = _family(relation, tokens, sources)
    return relations
