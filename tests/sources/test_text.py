"""Text as people save and paste it reads like what the tool wrote."""

import codecs
import gzip
import json
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.chrome import plain_trace
from support.reading import faults, read_content
from tracewh.sources import text
from tracewh.sources.files import find_files
from tracewh.sources.source import Source

TRACE = plain_trace().decode().replace("op3", "größe|😀")
PREFIXES = [
    "[rank0]: ",
    "[default3]:",
    "[1,0]<stdout>:",
    "(Worker pid=12) ",
    "2024-05-01T10:00:00.1234567Z ",
    "[2024-05-01 10:00:00,123] [INFO] ",
    "2024-05-01 10:00:00,123 - INFO - ",
    "INFO 05-01 10:00:00 [core.py:12] ",
    "INFO:root:",
    " 12: ",
    "10:00:00 [rank1]: ",
]


def each_line(template):
    return "".join(template % line + "\n" for line in TRACE.splitlines())


FORMS = {
    **{encoding: TRACE.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")},
    "powershell": codecs.BOM_UTF16_LE + TRACE.replace("\n", "\r\n").encode("utf-16-le"),
    "crlf": TRACE.replace("\n", "\r\n").encode(),
    "cr": TRACE.replace("\n", "\r").encode(),
    "colours": each_line("\x1b[1;32m%s\x1b[0m").encode(),
    "fence": f"My trace:\n\n```json\n{TRACE}```\nAny idea?\n".encode(),
    "page with objects": ('config = {"a": 1}\n' * 80 + TRACE + '{"b": 2}').encode(),
    "table rows": "".join(f"| {line.replace('|', chr(92) + '|')} | |\n" for line in TRACE.splitlines()).encode(),
    **{prefix: each_line(prefix + "%s").encode() for prefix in PREFIXES},
}


@pytest.mark.parametrize("form", FORMS)
def test_reads_like_the_clean_file(form):
    (clean,), (trace,) = read_content(TRACE.encode()), read_content(FORMS[form])
    for row in (*clean["events"], *trace["events"]):
        row["args"] = json.loads(row["args"])
    assert (trace["events"], trace["traces"], faults(trace)) == (clean["events"], clean["traces"], {})


@pytest.mark.parametrize("form", ["powershell", "utf-8-sig", "colours", "[rank0]: "])
def test_block_ends_make_no_difference(form):
    data = FORMS[form]
    blocks = (data[at : at + 7] for at in range(0, len(data), 7))
    assert b"".join(text.clean(blocks, data)) == TRACE.encode()


def test_data_is_not_taken_for_a_prefix():
    data = b"12,kernel\n10:00:00,kernel\n  50.1  1,234  name\n[1, 2] shape\n"
    assert b"".join(text.clean([data], data)) == data


def lines_of(content, folder):
    (folder / "file").write_bytes(content)
    (file,) = find_files([folder / "file"], folder)
    return list(Source(file, folder).lines())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("plain_lines", [0, 200_000])
def test_a_letter_beyond_ascii_is_read_wherever_it_comes(tmp_path, encoding, plain_lines):
    lines = ["gemm,5 ms\n"] * plain_lines + ["größe…,5 µs\n"]
    assert lines_of("".join(lines).encode(encoding), tmp_path) == lines


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("first", ["gemm,5 us\n", "größe,5 µs\n"])
def test_a_cut_inside_a_character_costs_only_that_character(tmp_path, encoding, first):
    whole, cut = lines_of(f"{first}copy,7 µ".encode(encoding)[:-1], tmp_path)
    assert (whole, cut[:-1]) == (first, "copy,7 ")


def test_a_stray_byte_changes_only_its_own_line(tmp_path):
    content = "gemm,5 µs\n".encode() + "copy,7 µs\n".encode("cp1252") + "fill,9 µs\n".encode()
    assert lines_of(content, tmp_path) == ["gemm,5 µs\n", "copy,7 µs\n", "fill,9 µs\n"]


def test_utf8_is_read_without_loading_chardet(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "chardet", None)
    assert lines_of("gemm,5 µs\n".encode(), tmp_path) == ["gemm,5 µs\n"]


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from(["", "# coding: cp1252\n", '<meta charset="windows-1252">', "\x1b[1m", "+ADw-", "BM"]),
    st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff")),
)
def test_valid_utf8_is_never_misread(start, rest):
    assert text.decode((start + rest).encode()) == start + rest


@pytest.mark.parametrize(
    "line",
    [
        b"void k(float **, int **, char const* const*, __half *, T *const, U* x)",
        b" ** CUDA API Summary (cuda_api_sum):",
        b"Regs*  SSMem*  __main__  _foreach_add_  f<b>(g</b>",
        b'{"name": "a **b** `c`", "cat": "*d*"}',
    ],
)
def test_names_are_not_taken_for_emphasis(line):
    assert b"".join(text.clean([b"log\n" + line], b"log")) == b"log\n" + line


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    "start",
    [b"NVR\0", b"NVIDIA Tegra Profiler Report", b"SQLite format 3\0", b"\n\xff\xff\x07\x08\x01\x12\x09/host:CPU"],
)
def test_a_binary_full_of_source_code_keeps_every_byte(tmp_path, start, pack):
    content = start + b"10:00:00 int main() {\r\n\x1b[0m **x** }\r\n```\n" * 3000
    (tmp_path / "file").write_bytes(pack(content))
    (file,) = find_files([tmp_path / "file"], tmp_path)
    source = Source(file, tmp_path)
    assert (source.is_text, source.path.read_bytes() == content, content.startswith(source.head)) == (False, True, True)
