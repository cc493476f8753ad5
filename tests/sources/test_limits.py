"""Past a limit: a clear refusal, in little memory. Below the limits: no work that grows with the square."""

import gzip
import json
import subprocess
import sys
import zipfile

import pytest

import tracewh
from support import SAMPLES, refusal
from support.chrome import as_trace, document, event, plain_trace
from support.reading import faults, read_content
from tracewh import limits
from tracewh.errors import RefusedError

MEMORY_CAP = 1 << 30
CPU_SECONDS_CAP = 60
CAPPED = f"""
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, ({MEMORY_CAP}, {MEMORY_CAP}))
resource.setrlimit(resource.RLIMIT_CPU, ({CPU_SECONDS_CAP}, {CPU_SECONDS_CAP}))
from support.reading import read_tables
from tracewh.errors import RefusedError
for path in sys.argv[1:]:
    try:
        read_tables(path)
    except RefusedError as error:
        print(error)
"""


def nested(depth, innermost=b"1"):
    return b'"a": ' + b"[" * depth + innermost + b"]" * depth


def repeated(start, filler, mebibytes, end=b"", level=1):
    """Gzip members, as the same one can be written many times."""
    return (
        gzip.compress(start)
        + gzip.compress(filler * (limits.MIB // len(filler)), level) * mebibytes
        + gzip.compress(end)
    )


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_refused_under_a_cap_on_memory(tmp_path):
    start = b'{"traceEvents": [{"ph": "X", "name": '
    cases = [
        (repeated(start, b" ", 4000, level=9), "expands to more than 500 times its size"),
        (gzip.compress(repeated(start, b" ", 10_000, level=9), 1), "expands to more than 500 times its size"),
        (repeated(start + b'"', b"n", 80, b'"}]}'), "one event is larger than the limit of 64 MiB"),
        (repeated(start + b'"a", "args": [', b"1,", 80, b"1]}]}"), "one event is larger than the limit of 64 MiB"),
        (repeated(b"log\n", b"x", 300), "a line is longer than the limit of 256 MiB"),
        (document([event(0, args=nested(1_000_000))]), "nested deeper than the limit of 200"),
    ]
    for number, (content, _) in enumerate(cases):
        (tmp_path / str(number)).write_bytes(content)
    files = [tmp_path / str(number) for number in range(len(cases))]
    environment = {"PYTHONPATH": ":".join(sys.path), "OPENBLAS_NUM_THREADS": "1", "XDG_CACHE_HOME": str(tmp_path)}
    result = subprocess.run([sys.executable, "-c", CAPPED, *files], capture_output=True, text=True, env=environment)
    assert result.returncode == 0, result.stderr
    assert [cause in line for (_, cause), line in zip(cases, result.stdout.splitlines(), strict=True)] == [True] * 6


@pytest.mark.parametrize(
    "place",
    [
        lambda depth: document([event(0, args=nested(depth))]),
        lambda depth: document([event(0, args=nested(depth, b"nan"))]),
        lambda depth: document([event(0)], before=nested(depth) + b","),
        lambda depth: document([event(0)], after=nested(depth) + b","),
    ],
    ids=["args", "damaged args", "header", "footer"],
)
def test_nesting(place):
    assert len(read_content(place(limits.MAX_NESTING - 5))[0]["events"]) == 1
    for depth in (limits.MAX_NESTING + 5, 5000):
        with pytest.raises(RefusedError, match="nested deeper"):
            read_content(place(depth))


def test_brackets_in_text_are_no_nesting():
    assert faults(read_content(document([event(0, args=b'"a": "%b"' % (b"[" * 1000))]))[0]) == {}


def test_zip_that_expands_too_much(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "EXPANSION_FREE_BYTES", 1000)
    with zipfile.ZipFile(tmp_path / "file", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("trace", bytes(limits.MIB))
    assert "expands to more than" in refusal(tmp_path, tmp_path / "file")


def test_too_many_wrappings(tmp_path):
    content = plain_trace()
    for _ in range(limits.MAX_WRAPPINGS + 1):
        content = gzip.compress(content)
    (tmp_path / "file").write_bytes(content)
    assert "compressed more than 4 times" in refusal(tmp_path, tmp_path / "file")


MANY = 20_000


def test_deeply_nested_ranges():
    ranges = ({"ph": "X", "name": "f", "ts": n, "dur": 2 * (MANY - n)} for n in range(MANY))
    events = read_content(as_trace(*ranges), window=MANY // 4)[0]["events"]
    assert [(row["parent_id"], row["self_ns"]) for row in events] == [(n - 1 if n else None, 2000) for n in range(MANY)]


def test_many_threads():
    ranges = ({"ph": "X", "name": "f", "pid": n % 100, "tid": n, "ts": 0, "dur": n} for n in range(MANY))
    events = read_content(as_trace(*ranges))[0]["events"]
    assert [(row["tid"], row["parent_id"]) for row in events] == [(str(n), None) for n in range(MANY)]


def test_one_large_event_among_small_ones():
    (trace,) = read_content(document([event(0), event(1, args=b'"a": [%b1]' % (b"1," * 4_000_000)), event(2)]))
    assert [len(row["args"]) // 1_000_000 for row in trace["events"]] == [0, 8, 0]


def test_fault_in_every_event_of_one_long_line():
    line = b",".join(b'{"dur":1,"ts":%d,"ph":"X","name":"f("a")"}' % n for n in range(MANY // 2))
    assert faults(read_content(b"[%b]" % line)[0]) == {"bare_quote": MANY // 2}


def test_many_traces_in_one_file():
    lines = (as_trace({"ph": "i", "name": "a", "ts": 1}, distributedInfo={"rank": n}) for n in range(30))
    assert [json.loads(t["traces"][0]["metadata"]) for t in read_content(b"\n".join(lines))] == [
        {"distributedInfo": {"rank": n}} for n in range(30)
    ]


def test_sum_beyond_64_bits_costs_only_its_file(tmp_path):
    century = {"ph": "X", "cat": "kernel", "name": "k", "pid": 0, "tid": 7, "ts": 1, "dur": 3.2e15}
    (tmp_path / "absurd.json").write_bytes(as_trace(*[century] * 3))
    report = tracewh.open(tmp_path / "w.wh").ingest(tmp_path / "absurd.json", SAMPLES / "pytorch/decode.json", jobs=1)
    (refused,) = report.refused
    assert (refused.source, report.runs) == (str(tmp_path / "absurd.json"), ["decode"])
    assert "too large to add up" in refused.reason
