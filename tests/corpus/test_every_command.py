"""Every command that reads, and every view, on each real run alone and on each pair as one run. None may fail."""

from typer.testing import CliRunner

from support import CORPUS, PAIRS, ingested, needs_corpus, needs_pairs
from support.views import VIEWS
from tracewh.cli import app

pytestmark = needs_corpus
REGRESSION, CANNOT_TELL = 1, 3
AS_ONE_RUN = {
    "sglang": (CORPUS / "kineto/sglang-graph-rocm", PAIRS / "sglang-capture"),
    "vllm": (CORPUS / "kineto/vllm-graph-rocm", PAIRS / "vllm-capture"),
    "loader": (CORPUS / "kineto/kineto-2021-06", PAIRS / "loader"),
    "graph": (PAIRS / "cuda-graph",),
}


def failures(warehouse, folder):
    def failure(*arguments):
        result = CliRunner().invoke(app, [*map(str, arguments), "-w", str(warehouse.path)])
        verdicts = (CANNOT_TELL, REGRESSION) if arguments[0] == "check" else (CANNOT_TELL,)
        is_verdict = isinstance(result.exception, SystemExit) and result.exit_code in verdicts
        # A run of totals alone has nothing to export, and is told so.
        is_told = arguments[0] == "export" and "no timeline" in str(result.exception)
        return None if result.exit_code == 0 or is_verdict or is_told else f"{arguments}: {result.exception!r}"

    runs = sorted(warehouse.run_names())
    found = [failure("runs"), failure("trend"), failure("site", "-o", folder / "site"), failure("verify")]
    for run, other in zip(runs, runs[-1:] + runs):
        found += [failure("summary", run), failure("whatif", run), failure("whatif", run, "--graphs", "--host", 0.5)]
        found += [failure("report", run, "-o", folder / "run.html"), failure("export", run, "-o", folder / "run.json")]
        found += [failure("diff", other, run), failure("check", run), failure("check", run, "--baseline", other)]
        warehouse.read(compute_every_view, [run])
    return list(filter(None, found))


def compute_every_view(connection):
    for view in VIEWS:
        connection.execute(f"CREATE TEMP TABLE IF NOT EXISTS {view.name} AS FROM warehouse.{view.name}")


def test_each_run(corpus, tmp_path):
    assert failures(corpus.warehouse, tmp_path) == []


@needs_pairs
def test_each_pair_as_one_run(tmp_path):
    for run, paths in AS_ONE_RUN.items():
        warehouse = ingested(tmp_path, *paths, run=run)
    assert failures(warehouse, tmp_path) == []
    assert warehouse.whatif("sglang").opportunities
    assert warehouse.whatif("vllm").opportunities
