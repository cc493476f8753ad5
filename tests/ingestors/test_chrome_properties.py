"""Generated traces survive ingest exactly, however they are ordered, cut into spans and spread."""

import json
import tempfile
from pathlib import Path
from unittest.mock import patch

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from support import ingested, rows
from support.reading import faults, read_content
from tracewh.ingest import crew
from tracewh.ingestors import chrome

SEEDED = settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
TEXT = st.text(max_size=6) | st.sampled_from(['}, {"ph": "X"', "]}", "\\", '"traceEvents": [{', "a\n    b"])
VALUES = st.recursive(
    st.none() | st.integers() | TEXT, lambda v: st.lists(v, max_size=3) | st.fixed_dictionaries({"ph": v}), max_leaves=5
)
SHAPES = st.recursive(st.just([]), lambda children: st.lists(children, max_size=3), max_leaves=8)
EPOCHS = st.sampled_from([-5_000, 10**9, 1_712_195_495_519_689_047, 2_000_000_000_000_000_001])
STEP_NS = 10**7


class Model:
    """A trace and its right answers, built together. An event is known by the `key` in its args."""

    def __init__(self, draw):
        self.draw, self.events = draw, []
        epoch = draw(EPOCHS)
        for pid in range(1, draw(st.integers(1, 2)) + 1):
            for step in range(draw(st.integers(1, 2))):
                marker = self.add("user_annotation", f"ProfilerStep#{step}", pid, epoch + step * STEP_NS, None, step)
                # Always one operator: in a trace with none, annotations stand in for them.
                self.fill(marker, [[[]], *draw(SHAPES)])

    def add(self, category, name, pid, start, parent, step, **args):
        args |= {"key": len(self.events), "extra": self.draw(VALUES)}
        known = {"category": category, "name": name, "pid": str(pid), "start_ns": start, "step": step, "args": args}
        self.events.append({**known, "parent": parent and parent["args"]["key"], "op": None})
        return self.events[-1]

    def fill(self, parent, shape):
        """Give a range its children, and so its duration."""
        gaps = [self.draw(st.integers(1, 2000)) for _ in range(len(shape) + 1)]
        now = parent["start_ns"] + gaps[0]
        for inner, gap in zip(shape, gaps[1:]):
            place = (parent["pid"], now, parent, parent["step"])
            child = self.add("cpu_op", "op " + self.draw(TEXT), *place) if inner else self.launch(*place)
            self.fill(child, inner)
            now += child["duration_ns"] + gap
        parent.update(duration_ns=now - parent["start_ns"], self_ns=sum(gaps))

    def launch(self, pid, start, parent, step):
        link = {"correlation": len(self.events) + 1}
        delay = self.draw(st.integers(5_001, 3 * STEP_NS))
        kernel = self.add("kernel", self.draw(TEXT), pid, start + delay, None, step, **link)
        operator = parent["name"] if parent["category"] == "cpu_op" else None
        kernel.update(duration_ns=self.draw(st.integers(0, 10**7)), self_ns=None, op=operator)
        return self.add("cuda_runtime", "cudaLaunchKernel", pid, start, parent, step, **link)

    def written(self):
        indent = self.draw(st.sampled_from([None, 2]))
        texts = [_event_text(event, indent, self.draw(st.booleans())) for event in self.events]
        return ('{"traceEvents": [' + ",\n".join(self.draw(st.permutations(texts))) + "]}").encode()


def _event_text(event, indent, plain):
    pid = 0 if event["category"] == "kernel" else int(event["pid"])
    keys = {"ph": "X", "cat": event["category"], "name": event["name"], "pid": pid, "tid": 7, "args": event["args"]}
    text = json.dumps(keys, indent=indent, ensure_ascii=plain, sort_keys=plain)
    return f'{text[:-1]}, "ts": {_microseconds(event["start_ns"])}, "dur": {_microseconds(event["duration_ns"])}}}'


def _microseconds(ns):
    return f"{'-' * (ns < 0)}{abs(ns) // 1000}.{abs(ns) % 1000:03}"


def as_in_the_model(events, kernels):
    keys = {row["event_id"]: json.loads(row["args"])["key"] for row in events}
    operators = {row["event_id"]: row["op_name"] for row in kernels}
    columns = ("category", "name", "pid", "start_ns", "duration_ns", "self_ns", "step")
    return [
        {column: row[column] for column in columns}
        | {"args": json.loads(row["args"]), "parent": keys.get(row["parent_id"]), "op": operators.get(row["event_id"])}
        for row in sorted(events, key=lambda row: keys[row["event_id"]])
    ]


def spans_of(size):
    return patch.object(chrome, "SPAN_BYTES", size)


@settings(SEEDED, max_examples=60)
@given(st.data(), st.sampled_from([40, 300, 1000, 1 << 20]), st.sampled_from([1, 3, 10, 1000]))
def test_any_order_span_size_and_window(data, span_bytes, window):
    model = Model(data.draw)
    with spans_of(span_bytes):
        (trace,) = read_content(model.written(), window=window)
    assert as_in_the_model(trace["events"], trace["kernels"]) == model.events
    assert set(faults(trace)) <= {"overrun"}  # the model's kernels may cover each other


@settings(SEEDED, max_examples=4)
@given(st.data())
def test_any_number_of_jobs(data):
    model = Model(data.draw)
    with tempfile.TemporaryDirectory() as folder, spans_of(200), patch.object(crew, "SPLIT_ABOVE_BYTES", 0):
        Path(folder, "trace").write_bytes(model.written())
        stored = []
        for jobs in (1, 2):
            warehouse = ingested(folder, Path(folder, "trace"), jobs=jobs, replace=True)
            stored.append(
                [
                    [row for (row,) in rows(warehouse, f"SELECT t FROM {name} t ORDER BY event_id")]
                    for name in ("events", "kernels")
                ]
            )
    assert stored[0] == stored[1]
    assert as_in_the_model(*stored[0]) == model.events
