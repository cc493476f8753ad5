"""A text that holds the output of several tools, or output in a comment. Each passage goes to its own ingestor."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tracewh.errors import NotAProfileError, RefusedError
from tracewh.ingestors.base.api import Capture, Ingestor, Item, Note, Severity, TraceInfo
from tracewh.ingestors.base.passages import Passage, confirmed, find_passages, with_surroundings
from tracewh.ingestors.base.signs import SIGNS
from tracewh.ingestors.base.writing import is_code, is_document
from tracewh.sources import text
from tracewh.sources.source import Source, mapped


@dataclass(frozen=True)
class Part:
    tool: str
    ingestor: Ingestor
    source: Source
    has_results: bool = True


class Mixed:
    def __init__(self, source: Source, parts: list[Part]) -> None:
        self._source = source
        self._parts = parts
        first: Any = parts[0].ingestor
        self.__name__ = first.__name__

    def read(self, capture: Capture) -> Iterator[Item]:
        """Each part is read twice. What a part has yielded cannot be taken back, so its failure must be known first."""
        trials = [(part, *_try(part, capture)) for part in self._parts]
        failures = [(part, error) for part, _, error in trials if error]
        if not any(traces for _, traces, _ in trials):
            raise self._refusal(failures)
        yield from (_note(part, error) for part, error in failures)
        for part, traces, _ in trials:
            items = _items(part, capture)
            while traces:
                yield (item := next(items))
                traces -= isinstance(item, TraceInfo)

    def _refusal(self, failures: list[tuple[Part, RefusedError]]) -> RefusedError:
        faults = [error for part, error in failures if not isinstance(error, NotAProfileError) and self._counts(part)]
        return faults[0] if faults else NotAProfileError(str(failures[0][1]) if failures else "it holds no trace")

    def _counts(self, failed: Part) -> bool:
        """Code, and a document that tells of a failed run, are no fault in a folder of profiles."""
        return not is_code(self._source) and (failed.has_results or not is_document(self._source))


def find(source: Source, whole: Ingestor | None, ingestors: Mapping[str, Ingestor]) -> Mixed | None:
    """None if `whole`, the first ingestor that recognises the source, can do with all of it as it is."""
    if not _may_hold_printed_text(source, whole, ingestors):
        return None
    with mapped(source.path) as data:
        passages = _passages(source, data, whole, ingestors)
        parts = _of_the_whole(source, whole, {passage.tool for passage in passages}, ingestors)
        if whole and not parts and _is_all(passages, data, whole, ingestors):
            parts, passages = [Part(passages[0].tool, whole, source, passages[0].has_results)], []
        if not passages and not (parts and (is_code(source) or is_document(source))):
            return None
        parts += [Part(p.tool, ingestors[p.tool], _excerpt(source, data, p), p.has_results) for p in passages]
    return Mixed(source, parts)


def _may_hold_printed_text(source: Source, whole: Ingestor | None, ingestors: Mapping[str, Ingestor]) -> bool:
    """A log may start with a line of JSON, but what the strings of a JSON file quote is no output."""
    is_log = any(ingestors[tool] is whole for tool, signs in SIGNS.items() if not signs.is_one_table)
    return source.is_text and (is_log or not text.BARE_JSON.match(source.head)) and source.path.stat().st_size > 0


def _passages(source: Source, data: bytes, whole: Ingestor | None, ingestors: Mapping[str, Ingestor]) -> list[Passage]:
    passages = find_passages(data)
    if not _is_all(passages, data, whole, ingestors):  # which spares a large file a copy
        passages = confirmed(passages, lambda found: ingestors[found.tool].recognise(_excerpt(source, data, found)))
    return with_surroundings(data, passages)


def _is_all(passages: list[Passage], data: bytes, whole: Ingestor | None, ingestors: Mapping[str, Ingestor]) -> bool:
    """Whether there is one passage, which its reader finds by itself and unharmed by the text around it."""
    if len(passages) != 1 or ingestors[passages[0].tool] is not whole or passages[0].has_margin:
        return False
    return not SIGNS[passages[0].tool].is_one_table or passages[0].end == len(data)


def _of_the_whole(
    source: Source, whole: Ingestor | None, with_passages: set[str], ingestors: Mapping[str, Ingestor]
) -> list[Part]:
    """What is not found by its signs, such as a JSON trace in a log, finds its own place in the text."""
    for tool, ingestor in ingestors.items() if whole else ():
        if tool not in with_passages and (ingestor is whole or (tool not in SIGNS and ingestor.recognise(source))):
            return [Part(tool, ingestor, source)]
    return []


def _excerpt(source: Source, data: bytes, passage: Passage) -> Source:
    if source.loaded.cut_off:  # an excerpt is not compressed, so its reader cannot know that the last line is cut
        passage = replace(passage, end=min(passage.end, data.rfind(b"\n") + 1))
    return source.excerpt(passage.blocks(data))


def _items(part: Part, capture: Capture) -> Iterator[Item]:
    """With a scratch folder of its own, as an ingestor may give its files there fixed names."""
    return part.ingestor.read(
        replace(capture, sources=[part.source], scratch=Path(tempfile.mkdtemp(dir=capture.scratch)))
    )


def _try(part: Part, capture: Capture) -> tuple[int, RefusedError | None]:
    """How many whole traces it yields, and why it then stops."""
    traces = 0
    try:
        for item in _items(part, capture):
            traces += isinstance(item, TraceInfo)
    except RefusedError as error:
        return traces, error
    return traces, None


def _note(part: Part, error: RefusedError) -> Note:
    severity: Severity = "info" if isinstance(error, NotAProfileError) else "loss" if part.has_results else "warning"
    return Note(severity, f"{part.tool}_not_read", f"another part of the file was left out: {error}")
