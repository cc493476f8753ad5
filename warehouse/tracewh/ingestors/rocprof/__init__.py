"""AMD's profilers: rocprofv3 (rocpd, JSON, CSV), rocprof v1 and rocprof-compute, and their statistics.

Each format is read into a `Recording`, and `trace` turns recordings into a trace the same way for all.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack

from tracewh.errors import NotAProfileError
from tracewh.ingestors.base.api import Capture, Item
from tracewh.ingestors.rocprof import csv_files, json_file, layout, rocpd, trace, v1_joined, v1_json
from tracewh.ingestors.rocprof.layout import group
from tracewh.ingestors.rocprof.recording import Recording
from tracewh.sources.json_array import Mapper
from tracewh.sources.source import Source
from tracewh.sources.sqlite import is_sqlite

__all__ = ["PRIORITY", "group", "read", "recognise"]
PRIORITY = 25


def recognise(source: Source) -> bool:
    return any(form.recognise(source) for form in (rocpd, json_file, v1_json, csv_files))


def read(capture: Capture) -> Iterator[Item]:
    with ExitStack() as stack:
        outputs = [_open(sources, stack, capture.map) for sources in layout.by_output(capture.sources)]
        recordings = [recording for output in outputs for recording in output if not recording.is_empty]
        if not recordings:
            raise NotAProfileError("the profiler recorded no kernel, copy or call in it")
        are_passes = all(len(output) == 1 for output in outputs)
        passes = [recording for recording in recordings if are_passes and recording.has_counters]
        traces = ([passes] if passes else []) + [[recording] for recording in recordings if recording not in passes]
        for parts in traces:
            yield from trace.items(parts, alone=len(traces) == 1)


def _open(sources: Sequence[Source], stack: ExitStack, mapper: Mapper) -> Sequence[Recording]:
    if is_sqlite(sources[0]):
        return stack.enter_context(rocpd.open_recordings(sources[0]))
    if json_file.recognise(sources[0]):
        return json_file.open_recordings(sources[0], mapper)
    if v1_json.recognise(sources[-1]):
        chrome_trace = v1_json.V1JsonRecording(sources[-1])
        return v1_joined.joined(csv_files.open_recordings(sources[:-1]), chrome_trace)
    return csv_files.open_recordings(sources)
