"""Turn text as people save and paste it into what the tool printed: plain lines that end in LF."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterable, Iterator

from tracewh import limits
from tracewh.errors import RefusedError
from tracewh.sources import markup, notebook

WIDE_ENCODINGS = ("utf-16", "utf-16-le", "utf-16-be", "utf-32")
ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "cp1252", *WIDE_ENCODINGS)
"""What tools, PowerShell and spreadsheets write."""
_VARINT = rb"[\x80-\xff]{0,9}[\x00-\x7f]"
# Embedded source and names can fill the head of any of these, so that counting its bytes would call it text.
BINARY_START = re.compile(
    rb"NVR\0|NVIDIA Tegra Profiler Report|SQLite format 3\0"
    # Protocol buffers have no magic number. An XSpace starts with a message of perhaps an id, then a name.
    rb"|\n%b(?:\x08%b)?\x12"
    rb"|\x80[\x02-\x05][\x95}\]c(]|\x7fELF|%%PDF-|\x89PNG|\x89HDF|\x93NUMPY|ARROW1\0|PAR1\x15|!<arch>\n"
    % (_VARINT, _VARINT)
)
BARE_JSON = re.compile(rb'\s*(?:\{[\s,]*["}]|\[[\s,]*[{\]])')
CONTROL_BYTES = bytes([*range(0, 7), *range(14, 27), *range(28, 32)])
ESCAPE_CODE = re.compile(rb"\x1b(?:\[[0-9;?]*[A-Za-z]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\([AB])")
FENCE = re.compile(rb"\n[ \t]*(?:```|~~~)[`~\w+-]*[ \t]*(?=\n)")
# Copying a file from a code host's page gives one table row per line.
PASTED_ROW = re.compile(rb"^\| ?(.*?) ?\|(?: \|)?[ \t]*$", re.MULTILINE)

_CLOCK = rb"\d\d:\d\d:\d\d(?:[.,]\d{1,9})?(?:Z|[+-]\d\d:?\d\d)?"
_MOMENT = rb"(?:\d{4}[-/]\d\d[-/]\d\d[T ]|\d\d-\d\d )?" + _CLOCK
_LEVEL = rb"(?:DEBUG|INFO|WARNING|WARN|ERROR)"
_PREFIXES = (
    rb"\[(?:rank|default|Rank |rank )\d+\]:? ?",  # torchrun
    rb"\[\d+,\d+\]<std(?:out|err)>: ?",  # mpirun --tag-output
    rb"\([\w .:-]{1,40} pid=\d+(?:, ip=[\d.]+)?\) ",  # Ray, vLLM
    rb"\[" + _MOMENT + rb"\]:? ?(?:\[?" + _LEVEL + rb"\]?:? )?",
    _MOMENT + rb"(?::? (?:[-|] )?(?:\[?" + _LEVEL + rb"\]?:? (?:[-|] )?)?|(?=\n))",
    _LEVEL + rb" " + _MOMENT + rb" \[?[\w./]+:\d+\] ?",
    _LEVEL + rb":[\w.]+:",  # Python's default logging
    rb" {0,3}\d{1,4}: ",  # srun --label
)
LOG_PREFIX = re.compile(rb"\n(?:" + b"|".join(_PREFIXES) + rb"){1,4}")


def encoding_of(data: bytes) -> str:
    """One of `ENCODINGS`. The data may end inside a character."""
    if is_utf8(data) and b"\0" not in data:  # UTF-16 without a byte order mark can be valid UTF-8 too
        return "utf-8-sig"
    import chardet  # it takes a tenth of a second to load, and few files get this far

    found = chardet.detect(
        data, max_bytes=len(data) + 1, include_encodings=ENCODINGS, no_match_encoding="utf-8", compat_names=False
    )
    return found["encoding"] or "utf-8"


def decode(data: bytes) -> str:
    if (encoding := encoding_of(data)) != "cp1252":
        return data.decode(encoding, "replace")
    # Many programs write to one log, so a stray byte says nothing about the other lines.
    return "".join(line.decode("utf-8" if is_utf8(line) else encoding, "replace") for line in data.splitlines(True))


def is_utf8(data: bytes) -> bool:
    try:
        return data.isascii() or bool(data.decode())
    except UnicodeDecodeError:
        return False


def is_text(head: bytes) -> bool:
    """A few control bytes do not make a file binary: programs print them, and names hold them."""
    if BINARY_START.match(head):
        return False
    controls = len(head) - len(head.translate(None, CONTROL_BYTES))
    return controls * 100 < len(head) or bool(BARE_JSON.match(head)) or encoding_of(head) in WIDE_ENCODINGS


def needs_cleaning(head: bytes) -> bool:
    """JSON as it was written is read in place, however large."""
    return is_text(head) and (not BARE_JSON.match(head) or notebook.is_notebook(head))


def clean(blocks: Iterable[bytes], head: bytes) -> Iterator[bytes]:
    """The patterns here and in the readers are ASCII bytes, so UTF-16 and UTF-32 become UTF-8 first."""
    if notebook.is_notebook(head):
        blocks = notebook.as_text(blocks)
    elif (encoding := encoding_of(head)) in WIDE_ENCODINGS:
        blocks = (text.encode() for text in codecs.iterdecode(blocks, encoding, errors="replace"))
    is_web_page, pasted = markup.WEB_PAGE.match(head), None
    for number, lines in enumerate(whole_lines(blocks)):
        if number == 0:
            lines = lines.removeprefix(codecs.BOM_UTF8)
        lines = re.sub(rb"\r+\n?", b"\n", lines) if b"\r" in lines else lines
        lines = ESCAPE_CODE.sub(b"", lines) if b"\x1b" in lines else lines
        lines = markup.without_tags(lines) if is_web_page else lines
        if pasted is None:
            pasted = _is_pasted_table(lines)
        if pasted:
            lines = PASTED_ROW.sub(lambda row: row[1].replace(b"\\|", b"|"), lines)
        # The patterns start with a line break, which is much faster to look for than a line's start.
        yield markup.without_emphasis(FENCE.sub(b"\n", LOG_PREFIX.sub(b"\n", b"\n" + lines + b"\n")))[1:-1]


def _is_pasted_table(lines: bytes) -> bool:
    sample = [line.rstrip() for line in lines[:65536].split(b"\n") if line.startswith(b"|")]
    return len(sample) >= 3 and sum(line.endswith(b"| |") for line in sample) > 0.9 * (len(sample) - 2)


def whole_lines(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """The same bytes, in blocks that end where a line does."""
    pending = bytearray()
    for block in blocks:
        end = block.rfind(b"\n") + 1
        if end:
            yield bytes(pending) + block[:end]
            pending.clear()
        pending += block[end:]
        if len(pending) > limits.MAX_LINE_BYTES:
            raise RefusedError(f"a line is longer than the limit of {limits.MAX_LINE_BYTES >> 20} MiB")
    if pending:
        yield bytes(pending)
