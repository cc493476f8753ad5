"""The models of `device_peaks`, and which of them a name means."""

from __future__ import annotations

import re

import duckdb

from tracewh.catalog.querying import records
from tracewh.errors import UsageError
from tracewh.names import nearest
from tracewh.replay.other_gpu_rates import Gpu, shipped_rates

MODELS = """SELECT model, list(dtype) AS dtypes, list(flop_per_s) AS peaks, max(bytes_per_s) AS bytes_per_s,
      any_value(arch) AS arch, any_value(least_gib) AS least_gib, any_value(most_gib) AS most_gib
    FROM device_peaks LEFT JOIN _gpu_models USING (model)
    GROUP BY model HAVING max(bytes_per_s) > 0"""
RECOGNISED = """SELECT model FROM _gpu_models WHERE regexp_matches($1, '(?i)' || pattern)
    AND coalesce(TRY_CAST(regexp_extract($1, '(?i)A[18]00\\D.*?(\\d+)GB', 1) AS INTEGER)
      BETWEEN least_gib AND most_gib, true)"""
DATA_CENTRE_ARCHS = ("6.0", "7.0", "8.0", "9.0", "10.0", "10.3")


def known_gpus(connection: duckdb.DuckDBPyConnection) -> dict[str, Gpu]:
    shipped, gpus = shipped_rates(), {}
    for row in records(connection, MODELS):
        model, arch = row["model"], row["arch"] or ""
        is_amd = arch.startswith("gfx")
        gpus[model] = Gpu(
            model,
            dict(zip(row["dtypes"], row["peaks"])),
            row["bytes_per_s"],
            is_amd=is_amd,
            is_small=not is_amd and arch not in DATA_CENTRE_ARCHS,
            memory_bytes=row["most_gib"] << 30 if row["most_gib"] else None,
            least_memory_bytes=row["least_gib"] << 30 if row["least_gib"] else None,
            shipped=shipped.get(model),
        )
    return gpus


def gpu_named(connection: duckdb.DuckDBPyConnection, gpus: dict[str, Gpu], name: str) -> Gpu:
    """The name is a model's, in any case, or one that a profile gives."""
    words = _words(name)
    fitting = {model for model in gpus if _words(model) == words}
    if not fitting:
        fitting = {model for (model,) in connection.execute(RECOGNISED, [name.strip()]).fetchall()}
        fitting |= {model for model in gpus if words and _words(model)[: len(words)] == words}
    if not fitting:
        raise UsageError(
            f"device_peaks has no GPU {name!r}{nearest(name.upper(), gpus) or '; see `tracewh show device_peaks`'}"
        )
    if len(fitting) > 1:
        raise UsageError(f"{name!r} can mean several GPUs; choose one of {', '.join(sorted(fitting))}")
    return gpus[fitting.pop()]


def _words(name: str) -> list[str]:
    return re.findall(r"[^\s_-]+", name.lower())
