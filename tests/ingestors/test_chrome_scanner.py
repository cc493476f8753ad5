"""The compiled scanner gives what the Python reader does, or leaves the text to it."""

import gzip
import json
import re

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import CORPUS, SAMPLES, needs_corpus
from support.fuzzing import needs_helpers, share_taken
from support.jobs import kernel, write_trace
from support.reading import yielded
from tracewh import native
from tracewh.ingestors.base.chrome_events import text
from tracewh.ingestors.chrome import scanning

pytestmark = needs_helpers
SCALARS = st.none() | st.integers(-5, 2**65) | st.text(max_size=6) | st.floats(allow_nan=False, allow_infinity=False)
VALUES = st.recursive(
    SCALARS | st.booleans(),
    lambda own: st.lists(own, max_size=3) | st.dictionaries(st.text(max_size=2), own, max_size=2),
    max_leaves=5,
)
IDS = st.integers(-2, 99) | st.text("ab\\é\n", max_size=3)
TIMES = st.integers(0, 2 * 10**15) | st.decimals(0, 10**6, places=5).map(float)
EVENTS = st.fixed_dictionaries(
    {"ph": st.sampled_from("XXXXiBMCs"), "name": IDS, "cat": st.just("a category that makes it long")},
    optional={
        **{"pid": IDS, "tid": IDS, "ts": TIMES, "dur": TIMES, "other": VALUES},
        "args": st.dictionaries(st.sampled_from([*scanning.KEYS.values(), "more"]), VALUES, max_size=4) | VALUES,
    },
)
MAY_BE_LEFT_TO_PYTHON = re.compile(
    r"\\ud[89ab]"  # half of a surrogate pair
    r'|\\.{1,12}": '  # an escape in a key
    r'|"(?:ts|dur)": [0-9.]+e'  # a time with an exponent
)


def decoded(scanned):
    events, special, flows = scanned
    values = {name: [own.decoded(code) for code in own.codes.tolist()] for name, own in events.values.items()}
    values |= {name: list(map(text, values[name])) for name in scanning.FIELDS}
    return values, [column.to_pylist() for column in (events.args, events.start_ns, events.duration_ns)], special, flows


def agrees(array):
    """Returns whether the scanner took it."""
    compiled = scanning.scan_natively(native.library(), array)
    assert compiled is None or decoded(compiled) == decoded(scanning.scan_in_python(array))
    return compiled is not None


def events_of(file):
    content = file.read_bytes()
    trace = msgspec.json.decode(
        gzip.decompress(content) if file.suffix == ".gz" else content, type=dict[str, msgspec.Raw]
    )
    return bytes(trace["traceEvents"])


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(EVENTS, min_size=1, max_size=4), st.sampled_from([None, 1, 2, 4, "\t"]), st.booleans())
def test_generated_events(events, indent, is_ascii):
    array = json.dumps(events, indent=indent, ensure_ascii=is_ascii)
    assert agrees(array.encode()) or MAY_BE_LEFT_TO_PYTHON.search(array)


def test_an_ordinary_trace_never_reaches_the_python_reader(tmp_path, monkeypatch):
    monkeypatch.delattr(scanning, "scan_in_python")
    path = write_trace(tmp_path / "trace.json", kernel("gemm", 10, 5))
    assert [(row["name"], row["duration_ns"]) for row in yielded("timeline", path)] == [("gemm", 5000)]


def test_what_is_damaged_is_never_taken():
    whole = b'[{"ph":"X","name":"a\\u00e9","ts":1.5,"dur":20,"args":{"grid":[1,2e3,-0.5],"x":{"y":true}}},'
    whole += b'{"ph":"M","id":7}]'
    assert agrees(whole)
    for place in range(len(whole)):
        for stand_in in (b"", b'"', b",", b"0", b"}", b"\\", b"\x01", b"e"):
            agrees(whole[:place] + stand_in + whole[place + 1 :])  # the reference raises if it is invalid


@needs_corpus
@pytest.mark.parametrize("name", ["bert-h100", "dlrm-8rank", "vllm-graph-rocm", "cuda-event-sync"])
def test_real_traces(name):
    assert agrees(events_of(min((CORPUS / "kineto" / name).glob("*.gz"))))


def test_fuzzed_under_the_address_sanitizer(tmp_path):
    (tmp_path / "seed").write_bytes(events_of(SAMPLES / "pytorch/ddp/rank0.json")[:3000].rpartition(b"},")[0] + b"}]")
    assert 0 < share_taken("fuzz_scanner.c", "scan.c", tmp_path / "seed") < 1
