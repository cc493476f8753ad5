"""Execution traces of PyTorch and Chakra. They are graphs of operators for simulators, and are not read.

They are usually written beside a profiler's trace, so in a folder they are named but do not fail the ingest.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from tracewh.errors import UnreadKindError
from tracewh.ingestors.base.api import Capture, Item
from tracewh.sources.source import Source

PRIORITY = 990

PYTORCH_JSON = re.compile(rb'\s*\{\s*"schema"\s*:\s*"\d[^"]*"\s*,\s*"pid"\s*:[^{\[]*"nodes"\s*:')
CHAKRA_JSON = re.compile(rb'\s*\{\s*"workload_graph"\s*:')
# The length of the first message, and then its version, or its attribute "schema".
CHAKRA_PROTOBUF = re.compile(rb"[\x80-\xff]?[\x01-\x7f](?:\n[\x03-\x1f]\d+\.\d|\x12[\x08-\x7f]\n\x06schema)")
ADVICE = "which tracewh does not read; ingest the PyTorch profiler's trace of the same run instead"


def recognise(source: Source) -> bool:
    if PYTORCH_JSON.match(source.head):
        raise UnreadKindError(f"it is a PyTorch execution trace (a graph of operators without GPU times), {ADVICE}")
    if CHAKRA_JSON.match(source.head) or CHAKRA_PROTOBUF.match(source.raw_head):
        raise UnreadKindError(f"it is a Chakra execution trace (a graph of operators for simulators), {ADVICE}")
    return False


def read(capture: Capture) -> Iterator[Item]:
    return iter(())
