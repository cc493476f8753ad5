"""Every command that reads, on each real run alone and on each pair as one run. None may fail.

The fixture `corpus` computes every view over all runs together. Alone, a run also lacks the files of some tables, so
every view is computed here for one run of each format and set of tables.
"""

import pytest
from typer.testing import CliRunner

from support import CORPUS, PAIRS, ingested, needs_corpus, needs_pairs, rows
from support.views import VIEWS
from tracewh.catalog.querying import materialise
from tracewh.cli import app

pytestmark = needs_corpus
REGRESSION, CANNOT_TELL = 1, 3
PARTS = 8
AS_ONE_RUN = {
    "sglang": (CORPUS / "kineto/sglang-graph-rocm", PAIRS / "sglang-capture"),
    "vllm": (CORPUS / "kineto/vllm-graph-rocm", PAIRS / "vllm-capture"),
    "loader": (CORPUS / "kineto/kineto-2021-06", PAIRS / "loader"),
    "graph": (PAIRS / "cuda-graph",),
}

ONE_RUN_OF_EACH_KIND = """
SELECT min(run)
FROM (
  SELECT run, list_sort(list(DISTINCT format || tables)) AS kind, count(*) > 1 AS has_several
  FROM _manifest GROUP BY run
)
GROUP BY kind, has_several
ORDER BY ALL
"""


def failure(warehouse, *arguments):
    result = CliRunner().invoke(app, [*map(str, arguments), "-w", str(warehouse.path)])
    verdicts = (CANNOT_TELL, REGRESSION) if arguments[0] == "check" else (CANNOT_TELL,)
    is_verdict = isinstance(result.exception, SystemExit) and result.exit_code in verdicts
    # A run of totals alone has nothing to export, and is told so.
    is_told = arguments[0] == "export" and "no timeline" in str(result.exception)
    return None if result.exit_code == 0 or is_verdict or is_told else f"{arguments}: {result.exception!r}"


def failures_of_runs(warehouse, folder, runs):
    commands = []
    for run, other in zip(runs, runs[-1:] + runs):
        commands += [("summary", run), ("whatif", run), ("diff", other, run), ("check", run, "--baseline", other)]
        commands += [("report", run, "-o", folder / "run.html"), ("export", run, "-o", folder / "run.json")]
    return [found for arguments in commands if (found := failure(warehouse, *arguments))]


def failures_of_all(warehouse, folder):
    commands = [("runs",), ("trend",), ("check", max(warehouse.run_names())), ("site", "-o", folder), ("verify",)]
    return [found for arguments in commands if (found := failure(warehouse, *arguments))]


def compute_every_view(warehouse, runs):
    for run in runs:
        warehouse.read(lambda connection: materialise(connection, *(view.name for view in VIEWS)), [run])


@pytest.mark.parametrize("part", range(PARTS))
def test_each_run(corpus_warehouse, tmp_path, part):
    assert failures_of_runs(corpus_warehouse, tmp_path, sorted(corpus_warehouse.run_names())[part::PARTS]) == []


def test_every_view_on_each_kind_of_run(corpus_warehouse):
    compute_every_view(corpus_warehouse, [run for (run,) in rows(corpus_warehouse, ONE_RUN_OF_EACH_KIND)])


def test_all_runs_together(corpus_warehouse, tmp_path):
    assert failures_of_all(corpus_warehouse, tmp_path / "site") == []


@needs_pairs
def test_each_pair_as_one_run(tmp_path):
    for run, paths in AS_ONE_RUN.items():
        warehouse = ingested(tmp_path, *paths, run=run)
    compute_every_view(warehouse, AS_ONE_RUN)
    assert failures_of_runs(warehouse, tmp_path, list(AS_ONE_RUN)) + failures_of_all(warehouse, tmp_path / "site") == []
    assert warehouse.whatif("sglang").opportunities
    assert warehouse.whatif("vllm").opportunities
