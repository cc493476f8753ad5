"""Theoretical occupancy against tables of answers that were worked out independently."""

import csv

import pyarrow as pa

from support import CORPUS, needs_corpus
from tracewh import catalog
from tracewh.catalog.storage_sql import no_rows
from tracewh.store.connection import connect
from tracewh.store.on_disk import DiskStore

pytestmark = needs_corpus
CATALOG = catalog.load()


def reference(name):
    with (CORPUS / name).open() as file:
        return list(csv.DictReader(file))


def occupancy_of(launches, folder):
    """The blocks, percentage and limiter of each launch, which gets a device of its own."""
    connection = connect(DiskStore(folder), CATALOG)
    given = [{"run": "r", "trace_id": "t", "event_id": n, "device": n, **launch} for n, launch in enumerate(launches)]
    connection.register("given", pa.Table.from_pylist(given))
    for table, columns in (("kernels", "* EXCLUDE (arch)"), ("devices", "run, trace_id, device, arch")):
        connection.execute(f"CREATE TEMP TABLE {table} AS {no_rows(CATALOG.relations[table].columns)}")
        connection.execute(f"INSERT INTO {table} BY NAME SELECT {columns} FROM given")
    query = "SELECT blocks_per_sm, theoretical_pct, limiter FROM kernel_occupancy ORDER BY event_id"
    return connection.execute(query).fetchall()


def test_nvidia(tmp_path):
    rows = reference("occupancy_nvidia.csv")
    launches = [
        {
            "arch": f"{row['cc_major']}.{row['cc_minor']}",
            "threads": int(row["block_threads"]),
            "registers": int(row["registers_per_thread"]),
            "shared_bytes": int(row["static_smem"]) + int(row["dynamic_smem"]),
        }
        for row in rows
    ]
    found = [(blocks, round(pct, 3), limiter) for blocks, pct, limiter in occupancy_of(launches, tmp_path)]
    assert len(rows) > 2000
    assert found == [(int(r["active_blocks_per_sm"]), round(float(r["occupancy_pct"]), 3), r["limiter"]) for r in rows]


def test_amd_by_whole_workgroups(tmp_path):
    rows = reference("occupancy_amd.csv")
    columns = {
        "wave_size": "wave_size",
        "threads": "workgroup_size",
        "registers": "vgprs",
        "accum_registers": "agprs",
        "scalar_registers": "total_sgprs",
        "shared_bytes": "lds_bytes",
    }
    launches = [{"arch": row["arch"], **{ours: int(row[theirs]) for ours, theirs in columns.items()}} for row in rows]
    words = {
        "none": "warps",
        "workgroup": "warps",
        "vgpr": "registers",
        "sgpr": "scalar_registers",
        "lds": "shared_memory",
    }
    assert len(rows) > 20
    # At 100% the table names no limiter, while we name all that tie with the wave slots.
    found = [(n, pct, why.split("+")[0] if pct == 100 else why) for n, pct, why in occupancy_of(launches, tmp_path)]
    assert found == [
        (
            int(row["whole_workgroups_per_unit"]),
            100 * int(row["whole_waves_per_unit"]) / (4 * int(row["max_waves_per_simd"])),
            "+".join(words[word] for word in row["limiter"].split("+")),
        )
        for row in rows
    ]
