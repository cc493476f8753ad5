"""The manual's examples run, on a warehouse of the samples.

A `console` block must print what it shows. An `sh` block is run if it has only tracewh commands and does
not stand under the heading Capture; in other blocks, tracewh's flags must at least exist.

The README and the tutorial start from an empty warehouse instead, and their blocks run in order. The README's
`console` blocks show real traces, so they are checked only where those are present.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest
import typer
import yaml
from typer.testing import CliRunner

import make_reference
import tracewh
from samples.simulate import Job, write_job
from support import PAIRS, REPOSITORY, SAMPLES, ingested, needs_pairs, rows, value
from tracewh.cli import app

README = REPOSITORY / "README.md"
TUTORIAL = REPOSITORY / "docs" / "tutorial.md"
PAGES = [README, REPOSITORY / "CHANGELOG.md", *sorted((REPOSITORY / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^(#+ [^\n]*)|^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
ACTIONLINT = shutil.which(os.environ.get("TRACEWH_ACTIONLINT", "actionlint"))
NEEDS_MORE = re.compile(r"--scheduler|^tracewh shell|\$|import torch|torch\.profiler", re.MULTILINE)


def blocks(page, language):
    heading = ""
    for match in BLOCK.finditer(page.read_text()):
        heading = match[1] or heading
        if match[2] == language:
            yield match[3], not heading.endswith("Capture") and not NEEDS_MORE.search(match[3])


def examples(language):
    pages = [page for page in PAGES if page not in (README, TUTORIAL)]
    found = [(page, text) for page in pages for text, _ in blocks(page, language)]
    return [pytest.param(text, id=f"{page.stem}-{number}") for number, (page, text) in enumerate(found)]


def tracewh_command(arguments):
    return CliRunner().invoke(app, arguments, env={"COLUMNS": "110", "TRACEWH_WAREHOUSE": None}, catch_exceptions=False)


def check_console(text):
    """Run a block's commands. `...` matches any output, and `echo $?` shows the exit code of the command before."""
    for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE):
        if command.startswith("tracewh "):
            done = tracewh_command(shlex.split(command)[1:])
            pattern = re.escape(shown.strip()).replace(re.escape("..."), ".*")
            assert re.fullmatch(pattern, done.stdout.strip(), re.DOTALL), done.output
        elif command == "echo $?":
            assert done.exit_code == int(shown)


def command_lines(text):
    lines = [shlex.split(line, comments=True) for line in text.replace("\\\n", "").splitlines()]
    return [words for words in lines if words]


def run_script(text):
    """Run a block if it has only tracewh commands, each of which must succeed."""
    lines = command_lines(text)
    if all(words[0] == "tracewh" for words in lines):
        for words in lines:
            done = tracewh_command(words[1:])
            assert done.exit_code == 0, (words, done.output)
            assert "changed nothing" not in done.stderr


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    return ingested(tmp_path_factory.mktemp("docs"), SAMPLES)


@pytest.fixture
def fresh_clone(tmp_path, monkeypatch):
    (tmp_path / "ingest_samples").symlink_to(SAMPLES)
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("TRACEWH_WAREHOUSE", raising=False)


@pytest.fixture
def checkout(samples, fresh_clone):
    shutil.copytree(samples.path, "traces.wh")


@pytest.mark.parametrize("query", examples("sql"))
def test_a_query_gives_rows(samples, query):
    if query.startswith("SET "):
        assert samples.read(lambda connection: connection.execute(query).fetchall())
    else:
        assert rows(samples, query)


@pytest.mark.parametrize("text", examples("console"))
def test_shown_output_is_real(checkout, text):
    check_console(text)


def test_the_tutorial_runs_from_top_to_bottom(fresh_clone):
    for _, language, text in BLOCK.findall(TUTORIAL.read_text()):
        if language == "sh":
            run_script(text)
        elif language == "console":
            check_console(text)


def test_the_readme_leads_from_two_profiles_to_a_verdict(fresh_clone):
    shutil.copy(SAMPLES / "nightly" / "2025-03-11.json.gz", "before.json.gz")
    shutil.copy(SAMPLES / "nightly" / "2025-03-01.json.gz", "after.json.gz")
    for text, _ in blocks(README, "sh"):
        run_script(text)
    assert tracewh.open("traces.wh").run_names() == {"before", "after"}


@needs_pairs
def test_the_readme_shows_what_real_traces_give(fresh_clone):
    for name in ("eager.json.gz", "graph.json.gz"):
        shutil.copy(PAIRS / "cuda-graph" / name, name)
    for text, _ in blocks(README, "console"):
        check_console(text)


@pytest.mark.parametrize(
    "page",
    [pytest.param(page, id=page.stem) for page in PAGES if "```sh" in page.read_text()],
)
def test_commands_run(checkout, page):
    known = typer.main.get_command(app).commands
    for text, is_runnable in blocks(page, "sh"):
        for _, name, *arguments in (words for words in command_lines(text) if words[0] == "tracewh"):
            flags = {flag for option in known[name].params for flag in option.opts}
            assert {word for word in arguments if re.fullmatch(r"--[a-z-]+|-[a-z]", word)} <= flags
        if is_runnable and page not in (README, TUTORIAL):
            run_script(text)


@pytest.fixture
def workflow():
    ((text, _),) = blocks(REPOSITORY / "docs" / "team.md", "yaml")
    return text


@pytest.mark.skipif(not ACTIONLINT, reason="no actionlint")
def test_the_workflow_passes_actionlint(workflow):
    done = subprocess.run([ACTIONLINT, "-"], input=workflow, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


def test_the_workflow_skips_forks_keeps_the_site_and_knows_its_region_and_commit(workflow):
    job = yaml.safe_load(workflow)["jobs"]["profile"]
    checkout = job["steps"][0]["with"]
    assert "github.event.pull_request.head.repo.full_name == github.repository" in job["if"]
    assert not Path(re.search(r"tracewh site -o (\S+)", workflow)[1]).is_relative_to(checkout["path"])
    assert job["env"]["AWS_REGION"]
    assert job["env"]["COMMIT"] == "${{ github.event.pull_request.head.sha || github.sha }}"
    assert checkout["ref"] == "${{ env.COMMIT }}"
    assert '--label "commit=$COMMIT"' in workflow


def test_the_workflow_runs(checkout, tmp_path, workflow):
    warehouse = tracewh.open("traces.wh")
    for day in range(1, 7):
        warehouse.label(f"nightly/2025-03-0{day}", {"job": "bert", "kind": "nightly"})
    write_job(tmp_path / "code" / "profiles" / "new", Job(gpu="NVIDIA H100 NVL", time=datetime.now(UTC)))
    script = "\n".join(re.findall(r"^ *(?:(?:- )?run: )?(tracewh .*)", workflow, re.MULTILINE))
    env = {"RUN": "bert-1", "KIND": "pr", "COMMIT": "9f3", "PATH": f"{Path(sys.executable).parent}:/bin"}
    subprocess.run(["bash", "-ec", script], env=os.environ | env, check=True)
    assert "PASS" in (tmp_path / "code" / "comment.md").read_text()
    assert len(list(tmp_path.glob("site/runs/*"))) == value(warehouse, "SELECT count(*) FROM runs WHERE is_pruned") == 6


def test_the_python_examples_run(checkout):
    names = {}
    for text, is_runnable in blocks(REPOSITORY / "docs" / "python.md", "python"):
        exec(text if is_runnable else "", names)
    assert isinstance(names["warehouse"], tracewh.Warehouse)


@pytest.mark.parametrize("name", make_reference.PAGES)
def test_generated_pages_are_current(name):
    def words(text):  # versions of typer lay help out differently
        return set(re.findall(r"--[a-z-]+|^#.*", text, re.MULTILINE)) if name == "commands.md" else text

    assert words((make_reference.DOCS / name).read_text()) == words(make_reference.PAGES[name]()), "run `make docs`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def anchors(page):
    headings = (heading for heading, _, _ in BLOCK.findall(page.read_text()) if heading)
    return {re.sub(r"[^\w -]", "", heading.lstrip("# ").lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_to_sections_lead_to_a_heading(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)\)", page.read_text())
    assert [(path, name) for path, name in links if name not in anchors(page.parent / (path or page.name))] == []
