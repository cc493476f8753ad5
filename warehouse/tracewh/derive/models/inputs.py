"""An operator's recorded inputs, and what a formula makes of them."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec

ARITHMETIC = ("matmul", "convolution", "attention")
# A type's name in `device_peaks`, and the bytes of an element. An element of packed FP4 holds two values.
TYPES = (
    (r"complex", None, None),
    (r"float4", "fp4", 1),
    (r"float8", "fp8", 1),
    (r"bfloat16|^bf16", "bf16", 2),
    (r"half|float16|^f16", "fp16", 2),
    (r"double|float64|^f64", "fp64", 8),
    (r"^(?:float|float32|f32)$", "fp32", 4),
    (r"char|byte|int8", "int8", 1),
    (r"bool", None, 1),
    (r"short|int16", None, 2),
    (r"long|int64", None, 8),
    (r"^(?:unsigned )?u?int(?:32)?$", None, 4),
)
Shape = list[int]


class Paged(NamedTuple):
    """What attention over a cache costs, by the token. `_origins` has each as `model_` and its name."""

    flop_per_pair: float | None = None
    bytes_per_token: float | None = None
    window: float | None = None
    query_tokens: float | None = None
    query_bytes: float | None = None


class Model(NamedTuple):
    family: str
    """One of `ARITHMETIC`, or another of those that the table `_origins` lists."""
    dtype: str | None
    """As recorded."""
    flop: float | None
    bytes: float | None
    is_misaligned: bool = False
    """Whether a long row of a matrix is no multiple of 16 bytes, which the fastest kernels need."""
    paged: Paged = Paged()
    least_bytes: float | None = None
    most_bytes: float | None = None
    """The ends of the range, where `bytes` depends on data that is not recorded."""

    @property
    def is_arithmetic(self) -> bool:
        return self.family in ARITHMETIC

    @property
    def precision(self) -> str | None:
        return _described(self.dtype)[0]


@dataclass(frozen=True)
class Inputs:
    name: str
    dims: list[Any]
    types: list[Any]
    values: list[Any]

    @classmethod
    def parsed(cls, name: str, *texts: str | None) -> Inputs | None:
        try:
            dims, types, values = (msgspec.json.decode(text or "[]", type=list[Any]) for text in texts)
        except msgspec.DecodeError:
            return None
        return cls(name, dims, types, values)

    def shape(self, position: int) -> Shape:
        """Empty for what is no tensor, or has one element."""
        dims = self.dims[position] if position < len(self.dims) else []
        return dims if _is_shape(dims) else []

    def listed(self, position: int) -> list[Shape]:
        """The tensors of an input that is a list of them."""
        dims = self.dims[position] if position < len(self.dims) else []
        return [one for one in dims if _is_shape(one)] if isinstance(dims, list) else []

    def tensors(self) -> list[int]:
        return [position for position in range(len(self.dims)) if self.count(position)]

    def count(self, position: int) -> float:
        return count(self.shape(position)) if self.shape(position) else 0

    def dtype(self, position: int) -> str | None:
        name = self.types[position] if position < len(self.types) else None
        return name if isinstance(name, str) and name else None

    def is_index(self, position: int) -> bool:
        return (self.dtype(position) or "").endswith(("int", "long", "int32", "int64"))

    def item_bytes(self, position: int) -> int | None:
        return _described(self.dtype(position))[1]

    def bytes(self, positions: Iterable[int], more: float = 0, like: int = 0) -> float | None:
        """Of these inputs, and of `more` elements of the type of the input `like`."""
        parts = [(self.count(position), self.item_bytes(position)) for position in positions]
        parts = [(elements, size) for elements, size in (*parts, (more, self.item_bytes(like))) if elements]
        return None if any(size is None for _, size in parts) else sum(n * (size or 0) for n, size in parts)

    def value(self, position: int) -> Any:
        """A number, a flag or a list of them; None if it was not recorded."""
        text = self.values[position] if position < len(self.values) else None
        try:
            return msgspec.json.decode(text.lower()) if isinstance(text, str) else text
        except msgspec.DecodeError:
            return None

    def integers(self, position: int) -> list[int]:
        value = self.value(position)
        return value if _is_shape(value) else [value] if isinstance(value, int) else []


Formula = Callable[[Inputs], Model | None]
Formulas = list[tuple[re.Pattern[str], Formula]]


def formulas(by_name: dict[str, Formula]) -> Formulas:
    return [(re.compile(pattern), formula) for pattern, formula in by_name.items()]


def count(shape: Iterable[int]) -> float:
    return float(math.prod(shape))


def _is_shape(dims: Any) -> bool:
    return isinstance(dims, list) and all(isinstance(size, int) for size in dims)


@functools.lru_cache(maxsize=1 << 8)
def _described(dtype: str | None) -> tuple[str | None, int | None]:
    found = ((name, size) for pattern, name, size in TYPES if re.search(pattern, (dtype or "").lower()))
    return next(found, (None, None))
