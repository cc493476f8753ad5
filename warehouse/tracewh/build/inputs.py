"""What the tables that are computed in Python read and give. Their queries are in `sql/`."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tracewh.store.connection import Connection

STATES = ("compute", "communication", "copy", "idle")
COMPUTE, COMMUNICATION, COPY, IDLE = range(len(STATES))
Columns = dict[str, np.ndarray]


class Rows(NamedTuple):
    """Some rows of a table, without their keys. Those of one trace lie together."""

    trace: np.ndarray
    """The `number` of each row's trace in `_manifest`."""
    table: pa.Table


def sql(name: str) -> str:
    return Path(__file__).with_name("sql").joinpath(f"{name}.sql").read_text(encoding="utf-8")


def fetch(connection: Connection, name: str, **params: object) -> Columns:
    return {column: np.asarray(values) for column, values in connection.execute(sql(name), params).fetchnumpy().items()}
