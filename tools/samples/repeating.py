"""Long SQLite captures for benchmarks: a short one, repeated in time."""

import sqlite3
from contextlib import closing

from samples import nvprof, rocm

RPD_IDS = {
    "rocpd_api": "id",
    "rocpd_op": "id",
    "rocpd_api_ops": "id api_id op_id",
    **dict.fromkeys(("rocpd_kernelapi", "rocpd_copyapi", "ext_autogradapi"), "api_ptr_id"),
}
NVPROF_IDS = {
    f"CUPTI_ACTIVITY_KIND_{table}": "_id_ correlationId"
    for table in ("RUNTIME", "CONCURRENT_KERNEL", "MEMCPY", "CUDA_EVENT", "SYNCHRONIZATION")
}


def grow_rpd(path, content, copies):
    path.write_bytes(content)
    _repeat(path, RPD_IDS, "rocpd_api", copies, 2**34)


def grow_nvprof(path, copies):
    path.write_bytes(nvprof.solver().content())
    _repeat(path, NVPROF_IDS, "CUPTI_ACTIVITY_KIND_RUNTIME", copies, 20)


def grow_rocpd(path, kernels):
    rocm.write_rocpd(path, rocm.Job(4900, kernels))


def _repeat(path, ids, calls, copies, id_stride):
    with closing(sqlite3.connect(path)) as database, database:
        (period,) = database.execute(f'SELECT (max("end") - min(start)) * 11 / 10 FROM {calls}').fetchone()
        database.execute("CREATE TEMP TABLE copies (copy INTEGER PRIMARY KEY)")
        database.executemany("INSERT INTO copies VALUES (?)", zip(range(1, copies)))
        for table, own in ids.items():
            strides = {"start": period, "end": period} | dict.fromkeys(own.split(), id_stride)
            names = [name for (name,) in database.execute("SELECT name FROM pragma_table_info(?)", [table])]
            cells = (f't."{name}"' + (f" + copy * {strides[name]}" if name in strides else "") for name in names)
            if names:
                database.execute(f"INSERT INTO {table} SELECT {', '.join(cells)} FROM copies CROSS JOIN {table} t")
