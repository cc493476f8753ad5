"""Queries on one process's rocpd tables, which stand in braces: what describes it, and its counters."""

TABLES = {
    "metadata": "tag value",
    "info_node": "id hostname",
    "info_process": "id nid command environment",
    "info_agent": "id type type_index name product_name extdata",
    "info_pmc": "id name",
    "pmc_event": "event_id pmc_id sample_id value",
    "kernel_dispatch": "event_id",
    **dict.fromkeys(("string", "event", "track", "timestamp"), "id"),
    **dict.fromkeys(("info_thread", "info_kernel_symbol", "info_category"), "id"),
    **dict.fromkeys(("region", "sample", "arg", "memory_copy", "memory_allocate"), "event_id"),
}
"""All that are read, with the columns that these queries need."""
JOINED = ("string", "event", "track", "timestamp", *(name for name in TABLES if name.startswith("info_")))

_OF_KERNELS = "sample_id IS NULL AND event_id IN (SELECT event_id FROM {kernel_dispatch})"
_COUNTED = "(SELECT event_id FROM {pmc_event} WHERE sample_id IS NULL AND event_id IS NOT NULL)"

PROCESSES = """
    SELECT CAST(command AS TEXT), CAST(hostname AS TEXT), CAST(environment AS TEXT)
    FROM {info_process} p LEFT JOIN {info_node} n ON n.id = p.nid"""
GPUS = """
    SELECT type_index, CAST(name AS TEXT), CAST(product_name AS TEXT), CAST(extdata AS TEXT)
    FROM {info_agent} WHERE type = 'GPU'"""
COUNTED_DISPATCHES = f"SELECT 1 FROM {{kernel_dispatch}} WHERE event_id IN {_COUNTED}"
UNCOUNTED_DISPATCHES = f"SELECT 1 FROM {{kernel_dispatch}} WHERE event_id NOT IN {_COUNTED}"
COUNTER_VALUES = f"""
    SELECT event_id AS "row", CAST(name AS TEXT) AS metric,
        CASE WHEN count(value) = count(*) THEN total(value) END AS value
    FROM {{pmc_event}} v JOIN {{info_pmc}} i ON i.id = v.pmc_id
    WHERE {_OF_KERNELS} GROUP BY 1, 2"""
SAMPLED_VALUES = f"SELECT count(*) FROM {{pmc_event}} WHERE NOT coalesce({_OF_KERNELS}, 0)"
