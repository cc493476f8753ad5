"""Which files form one capture. The profilers say so only through the names of files and folders."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from tracewh.ingestors.base.api import Bundle
from tracewh.sources import sqlite, text
from tracewh.sources.files import File
from tracewh.sources.source import Source

_PACKED = r"(?:\.(?:gz|zst|bz2|xz))?"
_DOMAINS = r"kernel|memory_copy|memory_allocation|scratch_memory|[a-z]+_api|regions|graph_launch|hip_event|domain"
V3_NAME = re.compile(
    rf"(?:(?P<prefix>.*?)_)??(?P<part>results\.(?:db|json)|"
    rf"(?:agent_info|counter_collection(?:_stats)?|(?:{_DOMAINS})_(?:trace|stats))\.csv){_PACKED}",
    re.IGNORECASE | re.DOTALL,
)
PERFETTO_NAME = re.compile(rf"(?:(?P<prefix>.*)_)?results\.pftrace{_PACKED}", re.DOTALL)
V1_NAME = re.compile(rf"(?P<prefix>.+?)\.(?P<part>(?:(?:[a-z]+_)?stats\.)?csv|db|json){_PACKED}", re.DOTALL)
PASS_FOLDER = re.compile(r"(?:pmc|pass)_(\d{1,9})")
V3_WORDS = re.compile(rb"start_timestamp|counter_name|node_id|totaldurationns|rocprofiler-sdk-tool")
V1_WORDS = re.compile(rb"kernelname|gpu_id|totaldurationns|gpu_arch")
V1_TRACE_WORDS = re.compile(rb'"beginns"')
COMPUTE_NAME = re.compile(rf"(?:(pmc_perf)|timestamps|sysinfo|(?:pmc_perf|results|SQC?)_\w+)\.csv{_PACKED}")
FORMS = ("results.db", "results.json")
"""Richest first: only they hold dynamic LDS and the sizes of copies."""
WRITTEN_WITHIN_SECONDS = 600
EMPTY_JSON_BYTES = 1024


def group(files: Sequence[File]) -> Iterator[Bundle]:
    """A file that has no companions is left to be recognised by its content."""
    for find in (_compute_workloads, _v1_outputs, _v3_captures):
        bundles = [bundle for bundle in find(files) if len(bundle.files) + len(bundle.twins) > 1]
        yield from bundles
        taken = {id(file) for bundle in bundles for file in (*bundle.files, *bundle.twins)}
        files = [file for file in files if id(file) not in taken]


def by_output(sources: Sequence[Source]) -> list[list[Source]]:
    """The files of a bundle, split by counter pass."""
    folders: defaultdict[PurePosixPath, list[Source]] = defaultdict(list)
    for source in sources:
        folders[source.name.parent].append(source)
    return list(folders.values())


def _mentions(file: File, words: re.Pattern[bytes]) -> bool:
    return bool(words.search(text.decode(file.start).lower().encode()))


def _compute_workloads(files: Sequence[File]) -> Iterator[Bundle]:
    """rocprof-compute joins its passes in pmc_perf.csv, and leaves some of them beside it."""
    folders: defaultdict[PurePosixPath, dict[str, File]] = defaultdict(dict)
    for file in files:
        if COMPUTE_NAME.fullmatch(file.name.name) and _mentions(file, V1_WORDS):
            folders[file.name.parent].setdefault(file.name.name.partition(".")[0], file)
    for parts in folders.values():
        if "pmc_perf" in parts or "sysinfo" in parts:
            yield Bundle([parts[name] for name in sorted(parts, key=lambda name: (name != "pmc_perf", name))])


def _v1_outputs(files: Sequence[File]) -> Iterator[Bundle]:
    outputs: defaultdict[PurePosixPath, list[tuple[str, File]]] = defaultdict(list)
    for file in files:
        if name := V1_NAME.fullmatch(file.name.name):
            outputs[file.name.parent / name["prefix"]].append((name["part"], file))
    for path, parts in outputs.items():
        tables = {part: file for part, file in reversed(parts) if part.endswith("csv") and _mentions(file, V1_WORDS)}
        if not tables or V3_NAME.fullmatch(f"{path.name}.csv"):
            continue
        # Without API tracing, the Chrome trace beside the tables holds no events.
        twins = [file for part, file in parts if part == "db" or (part == "json" and file.size < EMPTY_JSON_BYTES)]
        traces = [file for part, file in parts if part == "json" and _mentions(file, V1_TRACE_WORDS)]
        if traces and ("csv" not in tables or _written_together(tables["csv"], traces[0])):
            kernels = [tables.pop("csv")] if "csv" in tables else []
            others = [*traces[1:], *tables.values(), *(file for part, file in parts if part == "db")]
            yield Bundle([*kernels, traces[0]], others, path.name)
        else:
            yield Bundle([tables[part] for part in sorted(tables)], twins, path.name)


def _v3_captures(files: Sequence[File]) -> Iterator[Bundle]:
    outputs: defaultdict[tuple[PurePosixPath, str], list[tuple[str, File]]] = defaultdict(list)
    for file in files:
        name = V3_NAME.fullmatch(file.name.name)
        if name and (file.start.startswith(sqlite.MAGIC) or _mentions(file, V3_WORDS)):
            outputs[file.name.parent, name["prefix"] or ""].append((name["part"].lower(), file))
    perfetto = {
        (f.name.parent, name["prefix"] or ""): f for f in files if (name := PERFETTO_NAME.fullmatch(f.name.name))
    }
    captures: defaultdict[tuple[object, ...], list[tuple[int, Bundle]]] = defaultdict(list)
    turns: defaultdict[PurePosixPath, int] = defaultdict(int)
    shared = [folder for folder, _ in outputs]
    crowded = {folder for folder, following in zip(sorted(shared), sorted(shared)[1:]) if folder == following}
    for folder, prefix in sorted(outputs, key=lambda key: (len(key[1]), key[1])):
        best, *others = _forms(outputs[folder, prefix], prefix if folder in crowded else None)
        best = _with_perfetto_trace(best, perfetto.get((folder, prefix)))
        yield from others
        number, outside = _pass_of(folder)
        if number is None:
            yield best
            continue
        # Each pass is a new process. Those of one folder are paired by the order of their ids.
        turns[folder] += prefix.isdecimal()
        captures[outside, turns[folder] if prefix.isdecimal() else prefix].append((number, best))
    for passes in captures.values():
        bundles = [bundle for _, bundle in sorted(passes, key=lambda numbered: numbered[0])]
        yield Bundle([file for b in bundles for file in b.files], [file for b in bundles for file in b.twins])


def _forms(parts: list[tuple[str, File]], label: str | None) -> list[Bundle]:
    """The richest form, with the others as its twins; then those that an earlier run left under the same name."""
    chosen = dict(reversed(parts))
    twins = [file for part, file in parts if chosen[part] is not file]
    tables = [chosen[part] for part in sorted(chosen) if part not in FORMS]
    best, *others = [form for form in (*([chosen[part]] for part in FORMS if part in chosen), tables) if form]
    stale = [form for form in others if not _written_together(form[0], best[0])]
    twins += [file for form in others if form not in stale for file in form]
    return [Bundle(best, twins, label), *(Bundle(form, (), label) for form in stale)]


def _written_together(first: File, second: File) -> bool:
    return abs(first.modified - second.modified) <= WRITTEN_WITHIN_SECONDS


def _with_perfetto_trace(bundle: Bundle, trace: File | None) -> Bundle:
    """It cannot be read. `rocpd convert` may have written it long after the database."""
    if trace is None or trace.modified < bundle.files[0].modified - WRITTEN_WITHIN_SECONDS:
        return bundle
    return replace(bundle, twins=[*bundle.twins, trace])


def _pass_of(folder: PurePosixPath) -> tuple[int | None, tuple[str, ...]]:
    """The number of the pass in pmc_3 or pmc_3/host, and the path without it."""
    parts = folder.parts
    for at in range(len(parts) - 1, max(len(parts) - 3, -1), -1):
        if found := PASS_FOLDER.fullmatch(parts[at]):
            return int(found[1]), (*parts[:at], "", *parts[at + 1 :])
    return None, parts
