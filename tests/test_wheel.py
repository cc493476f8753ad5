import os
import shutil
import subprocess
import sys
import zipfile

from support import REPOSITORY, SAMPLES


def test_the_wheel_works_outside_the_checkout_without_compiling(tmp_path):
    ignored = shutil.ignore_patterns(".*", "__pycache__", "prebuilt", "*.wh", "tests", "docs", "fuzz-failures")
    source = shutil.copytree(REPOSITORY, tmp_path / "source", ignore=ignored)
    shutil.copy(REPOSITORY / ".gitignore", source)
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel"], cwd=source, check=True)
    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    shutil.rmtree(source)
    script = f"""import tracewh
warehouse = tracewh.open("wh")
warehouse.ingest({str(SAMPLES / "pytorch" / "decode.json")!r})
warehouse.report("decode", "page.html")
print(tracewh.__file__, warehouse.sql("SELECT sum(calls) FROM kernel_summary").fetchall()[0][0], sep=",", end="")"""
    env = {**os.environ, "PYTHONPATH": str(tmp_path / "site"), "XDG_CACHE_HOME": str(tmp_path / "cache")}
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=env, text=True)
    assert printed == f"{tmp_path / 'site/tracewh/__init__.py'},{4 * 4 * 4}"  # steps, layers and kernels
    assert not (tmp_path / "cache").exists()
