"""What a site shows, as it is read from the warehouse."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from tracewh.catalog.querying import materialise, records
from tracewh.catalog.storage_sql import text_list
from tracewh.compare.jobs import selected
from tracewh.compare.series import no_match
from tracewh.errors import UsageError
from tracewh.report.facts import Record
from tracewh.store.connection import Connection

RELATIONS = ("traces", "findings", "phase_summary", "run_jobs", "team_kernels", "team_findings")
"""What it reads beside the histories."""
RUNS = """SELECT run, job, time, hardware, ranks, ranks_present, labels, main_metric, value, unit, is_pruned,
      phase, batch_size, finding, cost_pct, gain_pct, events, made_from
    FROM (FROM run_profiles WHERE {wanted})
    JOIN (SELECT run, list(gen ORDER BY gen)::VARCHAR AS made_from FROM stored_traces GROUP BY run) USING (run)
    JOIN (SELECT run, coalesce(sum(events), 0) AS events FROM traces GROUP BY run) USING (run)
    LEFT JOIN run_jobs USING (run)
    LEFT JOIN (SELECT run, max(batch_size) AS batch_size FROM phase_summary WHERE is_main GROUP BY run) USING (run)
    LEFT JOIN (SELECT run, value, unit FROM run_metrics WHERE is_main) USING (run)
    LEFT JOIN (
      SELECT DISTINCT ON (run) run, finding, cost_pct, if(position IS NULL, g.gain_pct, f.gain_pct) AS gain_pct
      FROM findings f LEFT JOIN finding_gains g USING (run, finding)
      ORDER BY run, position, coalesce(g.gain_pct, cost_pct) DESC NULLS LAST, cost_ns DESC
    ) USING (run)
    ORDER BY time DESC, length(run) DESC, run DESC"""


@dataclass
class Contents:
    runs: list[Record]
    """The newest first."""
    counted_runs: list[Record]
    kernels: list[Record]
    findings: list[Record]
    """These three are the rows of `counted_runs`, `team_kernels` and `team_findings`, for the site's runs."""


def read_contents(connection: Connection, where: Mapping[str, str]) -> Contents:
    materialise(connection, "run_profiles")
    runs = records(connection, RUNS.format(wanted=selected(connection, where)))
    if where and not runs:
        raise UsageError(f"{no_match(connection, where)}. Nothing was written.")
    chosen = text_list(run["run"] for run in runs)
    connection.execute(f"DELETE FROM temp.run_jobs WHERE run NOT IN (SELECT unnest({chosen}))")  # only these count
    materialise(connection, "counted_runs")
    return Contents(
        runs,
        records(connection, "FROM counted_runs ORDER BY gpus DESC, job"),
        records(connection, "FROM team_kernels ORDER BY gpus DESC, name"),
        records(connection, "FROM team_findings ORDER BY cost_gpus DESC, gain_gpus DESC, finding"),
    )
