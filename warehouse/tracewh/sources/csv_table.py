"""A CSV table as a tool wrote it or a spreadsheet saved it: under any title, with any separator."""

from __future__ import annotations

import csv
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from tracewh import limits
from tracewh.errors import RefusedError
from tracewh.sources import text
from tracewh.sources.source import Source

DELIMITERS = ",;\t"


def heading(cell: str) -> str:
    """Headings compare in lower case, with single spaces."""
    return " ".join(cell.lstrip("\ufeff").lower().split())


@dataclass
class CsvTable:
    source: Source
    delimiter: str
    header_line: int
    printed: list[str]
    """The headings as they are written."""
    cut_off: bool = False
    """Whether an unfinished last row was left out. Known once the rows have been read."""

    @property
    def headings(self) -> list[str]:
        return [heading(cell) for cell in self.printed]

    def rows(self, keep_headers: bool = False) -> Iterator[tuple[int, list[str]]]:
        """The line number and cells of each row after the header. Empty rows and repeated headers are skipped."""
        last_line = "\n"

        def remembered(lines: Iterator[str]) -> Iterator[str]:
            nonlocal last_line
            for line in lines:
                last_line = line
                yield line

        lines = remembered(itertools.islice(self.source.lines(), self.header_line, None))
        reader = _reader(lines, self.delimiter)
        try:
            for cells in reader:
                short = len(cells) < len(self.printed) or last_line.count('"') % 2 or self.source.loaded.cut_off
                if short and not last_line.endswith("\n"):
                    self.cut_off = True
                elif any(cells) and (keep_headers or cells != self.printed) and "".join(cells).strip():
                    yield self.header_line + reader.line_num, cells
        except csv.Error as error:
            raise RefusedError(f"line {self.header_line + reader.line_num} is not CSV ({error})") from None


def find_table(source: Source, is_header: Callable[[set[str]], bool], whole_file: bool = False) -> CsvTable | None:
    """The table under the first line whose headings pass, in the file's first 64 KiB or in all of it."""
    if not source.is_text or (text.BARE_JSON.match(source.head) and not whole_file):
        return None
    lines = source.lines() if whole_file else text.decode(source.head).split("\n")
    for number, line in enumerate(lines, 1):
        for delimiter in (d for d in DELIMITERS if d in line):
            try:
                cells: list[str] = next(_reader(iter([line]), delimiter), [])
            except csv.Error:
                continue
            if is_header(set(map(heading, cells))):
                return CsvTable(source, delimiter, number, cells)
    return None


def _reader(lines: Iterator[str], delimiter: str) -> csv.Reader:  # type: ignore[name-defined]
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_EVENT_BYTES))
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
