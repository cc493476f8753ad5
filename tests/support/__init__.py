"""What the tests share."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import tracewh

REPOSITORY = Path(__file__).parents[2]
SAMPLES = REPOSITORY / "ingest_samples"
CORPUS = Path(os.environ.get("TRACEWH_CORPUS", REPOSITORY.parent / "shared" / "corpus"))
PAIRS = CORPUS.parent / "pairs"
needs_corpus = pytest.mark.skipif(not CORPUS.is_dir(), reason=f"no corpus of real profiles at {CORPUS}")
needs_pairs = pytest.mark.skipif(not PAIRS.is_dir(), reason=f"no pairs of real profiles at {PAIRS}")


def ingested(folder, *paths, **options):
    """A warehouse in `folder` that holds these paths, all of which must go in."""
    warehouse = tracewh.open(Path(folder, "test.wh"))
    report = warehouse.ingest(*paths, **{"jobs": 1, **options})
    assert report.refused == []
    return warehouse


def refusal(folder, *paths, **options):
    """The cause with which one input is refused. Nothing of it may be stored."""
    warehouse = tracewh.open(Path(folder, "refusals.wh"))
    (refused,) = warehouse.ingest(*paths, **{"jobs": 1, **options}).refused
    assert value(warehouse, "SELECT count(*) FROM traces") == 0
    assert "which is a bug" not in refused.reason
    return refused.reason


def rows(warehouse, query, *params):
    return warehouse.fetch(query, lambda result: result.fetchall(), list(params) or None)


def value(warehouse, query, *params):
    ((only,),) = rows(warehouse, query, *params)
    return only


def run_like(warehouse, part):
    """The one run that has this as a part of its path."""
    (run,) = (run for run in warehouse.run_names() if part in run.split("/"))
    return run


def diagnostics(warehouse):
    return dict(rows(warehouse, "SELECT code, sum(count) FROM diagnostics GROUP BY code"))


def command(*arguments, cwd=None, env=None, stdin=None):
    """Run the real command."""
    return subprocess.run(
        [sys.executable, "-m", "tracewh", *map(str, arguments)],
        capture_output=True,
        text=not isinstance(stdin, bytes),
        input=stdin,
        cwd=cwd,
        env={**{k: v for k, v in os.environ.items() if k not in ("COLUMNS", "TRACEWH_WAREHOUSE")}, **(env or {})},
        timeout=300,
    )


def command_json(*arguments, **options):
    result = command(*arguments, "--format", "json", **options)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)
