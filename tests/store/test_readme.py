"""A new warehouse holds a README.md, whose queries work without tracewh."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tracewh
from support.jobs import write_kernels
from support.places import on_both

SHELL = shutil.which("duckdb") or shutil.which("duckdb", path=Path(sys.executable).parent)


@on_both
def test_its_queries_run_in_a_stock_shell(places, tmp_path):
    place = places()
    place.open().ingest(write_kernels(tmp_path / "a.json", 5, 7, name="gemm"), jobs=1)
    text = place.read("README.md").decode()
    place.open().copy(tmp_path / "local.wh")
    assert (tmp_path / "local.wh/README.md").read_text() == text
    if not SHELL:
        pytest.skip("no duckdb shell")
    queries = "\n".join(re.findall(r"```sql\n(.*?)```", text, re.DOTALL)).replace("NAME OF A RUN", "a")
    command = [SHELL, "-bail", "-csv", *re.findall(r"^duckdb (.*)", text, re.MULTILINE)[0].split()]
    done = subprocess.run(command, input=queries, cwd=tmp_path / "local.wh", capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "gemm,2,12000" in done.stdout


@on_both
def test_a_users_own_readme_stays(places, tmp_path):
    place = places()
    place.write("README.md", b"Ours.")
    place.open().ingest(write_kernels(tmp_path / "a.json", 5), jobs=1)
    other = tracewh.open(tmp_path / "other.wh")
    other.ingest(write_kernels(tmp_path / "b.json", 6), jobs=1)
    other.copy(place.location)
    assert (place.read("README.md"), place.open().verify().ok) == (b"Ours.", True)
