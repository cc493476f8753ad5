"""Where a command's result goes, and in which format: `-o` and `--format` mean the same in every command."""

from __future__ import annotations

import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated, Any

import typer

from tracewh.cli.common import Format, say
from tracewh.errors import UsageError
from tracewh.report.output import drafted

if TYPE_CHECKING:
    import duckdb

    from tracewh.report.rows import Rows
    from tracewh.report.screen import Block
    from tracewh.warehouse import Warehouse

PAGE_WIDTH = 120
HTML, PARQUET = "html", "parquet"
FORMAT_OF_SUFFIX = {
    ".txt": "table",
    ".csv": "csv",
    ".json": "json",
    ".md": "markdown",
    ".html": HTML,
    ".htm": HTML,
    ".parquet": PARQUET,
    ".pq": PARQUET,
}


def _output_option(suffixes: str) -> Any:
    text = f"Write the result to this file instead of printing it. Its suffix chooses the format: {suffixes}"
    return typer.Option("-o", "--output", metavar="FILE", help=text)


OutputOption = Annotated[Path | None, _output_option(".txt, .csv, .json or .md.")]
RowsOutputOption = Annotated[Path | None, _output_option(".txt, .csv, .json, .md or .parquet.")]
PageOutputOption = Annotated[
    Path | None,
    _output_option(".txt, .csv, .json or .md. With .html, it writes an interactive page and prints the result too."),
]


@dataclass(frozen=True)
class Output:
    warehouse: Warehouse
    format: str = Format.table
    file: Path | None = None
    """Without one, the result is printed."""
    page: Path | None = None
    """An HTML page, which the library writes while the result is printed as usual."""

    @classmethod
    def chosen(cls, warehouse: Warehouse, format: Format | None, path: Path | None, also: str = "") -> Output:
        """`also` is HTML or PARQUET, for a command that can write that too."""
        if path is None or str(path) == "-":
            return cls(warehouse, format or Format.table)
        warehouse.check_output(path)
        implied = FORMAT_OF_SUFFIX.get(path.suffix.lower())
        suffixes = ".txt, .csv, .json or .md" + (f", or in .{also}" if also else "")
        if (implied in (HTML, PARQUET) and implied != also) or path.suffix.lower() in (".gz", ".zst", ".zip"):
            raise UsageError(f"this command cannot write {path.suffix} files; give -o a name that ends in {suffixes}")
        if implied == HTML:
            return cls(warehouse, format or Format.table, page=path)
        if format and implied and format != implied:
            raise UsageError(
                f"-o {path} asks for {implied}, but --format {format} asks for another format; "
                "leave out --format, or change the file's suffix"
            )
        if not (chosen := format or implied):
            raise UsageError(f"it is not clear which format {path} should have; add --format, or end it in {suffixes}")
        return cls(warehouse, chosen, file=path)

    @property
    def width(self) -> int | None:
        """The terminal's. None where the output goes to a file or a program, which should get all of it."""
        is_limited = not self.file and (sys.stdout.isatty() or "COLUMNS" in os.environ)
        return shutil.get_terminal_size().columns if is_limited else None

    @property
    def page_width(self) -> int:
        return min(self.width or PAGE_WIDTH, PAGE_WIDTH)

    @property
    def is_terminal(self) -> bool:
        return not self.file and sys.stdout.isatty()

    def lines(self, lines: Iterable[str]) -> None:
        with self._stream() as out:
            out.writelines(f"{line}\n" for line in lines)

    def rows(self, rows: Rows) -> None:
        from tracewh.report.rows import write_rows

        with self._stream() as out:
            write_rows(rows, self.format, out, self.width)

    def result(self, blocks: Iterable[Block], value: object, rows: Rows, warnings: Iterable[str] = ()) -> None:
        """A page for people, `value` as JSON, or `rows` as CSV. Those two have no place for warnings."""
        from tracewh.report import screen
        from tracewh.report.cells import to_json

        if self.format == Format.table:
            colour = self.is_terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
            self.lines(screen.terminal_lines(blocks, self.page_width, colour))
        elif self.format == Format.markdown:
            self.lines(screen.markdown_lines(blocks))
        else:
            for warning in warnings:
                say(f"warning: {warning}")
            if self.format == Format.json:
                self.lines([to_json(value, indent=2)])
            else:
                self.rows(rows)

    def query(self, query: str, arrange: Callable[[Rows], Rows] | None = None, **options: Any) -> int | None:
        """Nothing is written until the whole result is there, as a read may have to start again.

        The options are those of `Warehouse.fetch`. Returns the number of rows, unless they went into Parquet.
        """
        from tracewh.report.rows import Rows, write_rows

        if self.file and self.format == PARQUET:
            self.warehouse.save(query, self.file, notify=say, **options)
            say(f"wrote {self.file}")
            return None
        with tempfile.SpooledTemporaryFile(1 << 24, "w+", encoding="utf-8", newline="") as buffer:

            def fill(result: duckdb.DuckDBPyRelation) -> int:
                buffer.seek(0)
                buffer.truncate()
                rows = Rows.of(result)
                return write_rows(arrange(rows) if arrange else rows, self.format, buffer, self.width)

            length = self.warehouse.fetch(query, fill, notify=say, **options)
            buffer.seek(0)
            with self._stream() as out:
                shutil.copyfileobj(buffer, out)
        return length

    @contextmanager
    def _stream(self) -> Iterator[IO[str]]:
        if self.file:
            with (
                drafted(self.file, self.warehouse.path) as draft,
                draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as out,
            ):
                yield out
        else:
            try:
                yield sys.stdout
                sys.stdout.flush()
            except BrokenPipeError:  # a reader such as `head` may stop listening, which is no error
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if written := self.file or self.page:
            say(f"wrote {written}")


def check_suffix(path: Path, format: str, advice: str) -> None:
    """For a command that writes only one format, so that no file gets the suffix of another."""
    if FORMAT_OF_SUFFIX.get(path.suffix.lower(), format) not in (format, Format.table):
        raise UsageError(f"this command cannot write {path.suffix} files; {advice}")


def check_is_no_input(path: Path | None, inputs: Iterable[str | Path]) -> None:
    if path and path.exists() and any(os.path.exists(name) and path.samefile(name) for name in inputs):
        raise UsageError(f"{path} is one of this command's inputs and would be overwritten; give -o another name")
