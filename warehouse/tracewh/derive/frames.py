"""What a stack of host ranges says: the modules, the user's own line, and the frames of a flame graph."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence
from typing import NamedTuple

from tracewh.libraries import is_library
from tracewh.names import without_suffix

MODULE = re.compile(r"nn\.Module: (.+?)(?:_\d+)?")
NAMED_MODULE = re.compile(r"""\{['"]Module['"]: ['"]([^'"]+)""")
"""The layer-wise NVTX ranges of vLLM and SGLang."""
SOURCE = re.compile(r"(?P<file>.+\.py|<ipython[^>]*>)\((?P<line>\d{1,9})\): (?P<function>.+)")
XLA_SOURCE = re.compile(r"\$(?P<file>.+\.py):(?P<line>\d{1,9}) (?P<function>.+)")
ADDRESS_OR_COUNT = re.compile(r" at 0x[0-9a-f]+|(?<=#)\d+$")
BACKWARD = "[backward]"


class Source(NamedTuple):
    file: str
    line: int
    function: str


def label(name: str) -> str:
    """Without what tells one call, step or layer from the next."""
    if module := MODULE.fullmatch(name):
        return f"nn.Module: {module[1]}"
    if module := NAMED_MODULE.match(name):
        return "nn.Module: " + "/".join(part for part in module[1].split(".") if not part.isdigit())
    return ADDRESS_OR_COUNT.sub("", without_suffix(name))


def modules(labels: Sequence[str]) -> list[str]:
    """Outermost first. A range that names its whole path replaces those around it."""
    path: list[str] = []
    for text in labels:
        if text.startswith("nn.Module: "):
            own = text.removeprefix("nn.Module: ").split("/")
            path = own if len(own) > 1 else [*path, *own]
    return path


def grafted(own: list[str], forward: list[str]) -> list[str]:
    """Modules that run again in the backward pass, for a checkpoint, lack those that were around them."""
    if not own:
        return forward
    return [*forward[: forward.index(own[0])], *own] if own[0] in forward else own


def source(labels: Sequence[str]) -> Source | None:
    for text in reversed(labels):
        if ":" in text and (own := _own_source(text)):  # the colon spares other labels the patterns
            return own
    return None


@functools.lru_cache(maxsize=1 << 14)
def _own_source(text: str) -> Source | None:
    match = SOURCE.fullmatch(text) or XLA_SOURCE.fullmatch(text)
    if not match or is_library(match["file"]):
        return None
    return Source(match["file"], int(match["line"]), match["function"])


def folded(labels: Sequence[str]) -> str:
    return ";".join([text.replace(";", ",") for text in labels]).replace("\n", " ")
