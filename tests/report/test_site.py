"""A team's site, in a real browser."""

import json
import re
import shutil
from datetime import UTC, datetime

import pytest

import tracewh
from support import command, ingested
from support.jobs import kernel, launch, night, span, write_trace
from support.places import in_a_bucket
from tracewh.report.html import Page

MARKUP = '<img src=x onerror="throw 1">&'
NIGHTS = {
    "bert": [100] * 3 + [160] * 3,
    "dlrm": [100] * 3 + [190] * 4 + [100] * 3,
    "llama": [100] * 3 + [170] * 3,
    "moe": [100] * 5 + [120],
}
"""The microseconds of each job's second kernel. Its first takes 100, so 160 is 30% more GPU time."""


def write_night(folder, job, number, us):
    """The host launches the second kernel late, by more in a job with a longer name."""
    late = 40 * len(job)
    events = [span("cpu_op", f"{job}::first", 0, 5), launch(1, 1), kernel("gemm", 10, 100, 1)]
    events += [span("cpu_op", f"{job}::second", 100 + late, 5), launch(101 + late, 2)]
    events += [kernel(f"{job}_kernel", 110 + late, us, 2)]
    start_ns = int(night(number).timestamp()) * 10**9
    driver = 12020 if number < 3 else 12040
    path = folder / f"{job}-{number}.json"
    return write_trace(path, *events, baseTimeNanoseconds=start_ns, cuda_driver_version=driver)


def labels_of(job):
    return {"job": job, "owner": f"{job}-team", "note": MARKUP}


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    folder = tmp_path_factory.mktemp("private")
    for job, times in NIGHTS.items():
        paths = [write_night(folder / "in", job, number, us) for number, us in enumerate(times)]
        warehouse = ingested(folder, *paths, labels=labels_of(job))
    warehouse.label("bert-3", {"commit": "3f" * 20, "author": "dev3"})
    return warehouse


@pytest.fixture(scope="module")
def site(warehouse, tmp_path_factory):
    return warehouse.site(tmp_path_factory.mktemp("site")).index


def section(page, title):
    return page.locator("section", has=page.get_by_role("heading", name=title, exact=True))


def column(page, title, number):
    return section(page, title).locator(f"tbody td:nth-child({number})").all_inner_texts()


def files_of(folder):
    files = (file for file in folder.rglob("*") if file.is_file())
    return {file.relative_to(folder).as_posix(): (file.stat().st_mtime_ns, file.read_bytes()) for file in files}


def test_the_front_page_leads_with_what_got_slower_and_who_should_look(site, show):
    page = show(site)
    entries = page.locator(".regression:visible")
    assert page.locator("h2").first.inner_text() == "Regressions"
    assert entries.locator("b").all_inner_texts() == ["moe", "llama", "bert"]
    assert entries.locator(".cost").all_inner_texts() == ["+10.0%", "+35.0%", "+30.0%"]
    assert "too recent" in entries.first.inner_text()
    for words in ("+60.0 µs, slower: bert_kernel", "Open since 2025-01-04", "author=dev3", "owner=bert-team", MARKUP):
        assert words in entries.last.inner_text()
    assert re.search(r"Changed with it: .*driver.* 12\.2 → 12\.4", entries.last.inner_text())
    page.get_by_text("1 accepted or mended").click()
    assert "Mended by dlrm-7" in page.locator(".regression.mended").inner_text()


def test_diffs_series_and_reports_link_to_each_other(site, show):
    page = show(site)
    page.locator(".regression", has_text="bert_kernel").get_by_role("link", name="Diff").click()
    before, after = re.fullmatch(r"(bert-[0-2]) → (bert-[3-8])", page.locator("h1").inner_text()).groups()
    page.get_by_role("link", name="History of gpu_busy_ns").click()
    page.get_by_role("link", name=f"The diff of {before} and {after}").click()
    page.get_by_role("link", name=f"Report of {after}").click()
    page.get_by_role("link", name=f"Diff of {before} and {after}").wait_for()
    page.get_by_role("link", name="History of gpu_busy_ns").click()
    page.wait_for_load_state()
    assert page.inner_text("body").count(page.locator("h1").inner_text()) == 1
    targets = {
        (f.parent / to) for f in site.parent.rglob("*.html") for to in re.findall(r'"([\w./-]+\.html)"', f.read_text())
    }
    assert [target for target in targets if not target.exists()] == []


def test_runs_and_jobs_sort_by_what_they_would_gain(site, show):
    page = show(site)

    def gains(title, number):
        return [float(text[:-1]) for text in column(page, title, number) if not text.startswith("?")]

    for title, number in (("Jobs", 6), ("Runs", 5)):
        assert len(set(gains(title, number))) > 2
        assert gains(title, number) == sorted(gains(title, number), reverse=True)
    for name in ("Time", "First finding"):
        section(page, "Runs").get_by_role("columnheader", name=name).click()
    assert gains("Runs", 5) == sorted(gains("Runs", 5), reverse=True)


def test_a_job_whose_last_run_is_a_spike_is_listed_once(site, show):
    assert sorted(column(show(site), "Jobs", 1)) == list(NIGHTS)


def test_filters_survive_back_and_reload(site, show):
    page = show(site)
    page.get_by_label("owner").select_option("dlrm-team")
    section(page, "Runs").get_by_role("searchbox").fill("dlrm-4")
    section(page, "Runs").get_by_role("columnheader", name="Time").click()
    section(page, "Runs").get_by_role("link", name="dlrm-4").click()
    for come_back in (page.go_back, page.reload):
        come_back()
        assert (page.get_by_label("owner").input_value(), column(page, "Runs", 1)) == ("dlrm-team", ["dlrm-4"])
        assert section(page, "Runs").locator("[aria-sort]").inner_text() == "Time"
        assert page.locator(".regression b").all_text_contents() == ["dlrm"]
    page.go_back()
    page.locator(".regression", has_text="moe_kernel").wait_for()
    assert page.get_by_label("owner").input_value() == "(any)"


def test_the_page_across_jobs_counts_each_job_once(site, show):
    """Each job has one GPU. Its last run takes 110 µs, 40 µs for each letter of its name, and its own kernel."""
    page = show(site)
    page.get_by_role("link", name="Across jobs").click()
    page.wait_for_load_state()
    gemm = sum(100 / (110 + 40 * len(job) + times[-1]) for job, times in NIGHTS.items())
    assert (column(page, "Kernels", 1)[0], column(page, "Kernels", 2)[0]) == ("gemm", f"{gemm:.2f}")
    assert column(page, "Runs that count", 3) == ["bert-5", "dlrm-9", "llama-5", "moe-5"]
    assert column(page, "Findings", 1) and "Each job counts once" in page.inner_text("main")


def test_it_says_when_and_from_what_it_was_written_and_names_no_folder(warehouse, site, show):
    said = show(site).locator("#subtitle").inner_text()
    written = datetime.fromisoformat(re.match(r"Written on (.*?) UTC", said)[1]).replace(tzinfo=UTC)
    assert 0 <= (datetime.now(UTC) - written).total_seconds() < 3600
    assert said.endswith("from test.wh: 28 runs, the newest of 2025-01-10 00:00 UTC.")
    assert [file for file in site.parent.rglob("*.html") if str(warehouse.path.parent) in file.read_text()] == []


@pytest.mark.parametrize("width", [1280, 400])
def test_no_label_is_cut_off(site, show, width):
    page = show(site, width)
    assert page.evaluate("document.documentElement.scrollWidth") == width
    if width == 1280:
        assert page.evaluate("[...document.querySelectorAll('.scroll')].every(s => s.scrollWidth <= s.clientWidth)")


@pytest.mark.parametrize("where", ["owner=bret-team", "ownr=bert-team", "job=bret"])
def test_a_selection_of_nothing_is_an_error_and_changes_nothing(warehouse, site, where):
    before = files_of(site.parent)
    with pytest.raises(tracewh.TracewhError, match="no "):
        warehouse.site(site.parent, where=dict([where.split("=")]))
    assert files_of(site.parent) == before


def test_the_command_fails_on_a_selection_of_nothing_and_makes_no_folder(warehouse, tmp_path):
    done = command("site", "-o", tmp_path / "new", "--where", "owner=nobody", "-w", warehouse.path)
    assert (done.returncode, "owner=nobody" in done.stderr, (tmp_path / "new").exists()) == (2, True, False)


def test_it_touches_only_what_it_wrote(warehouse, tmp_path):
    """The folder was written by version 0.1, which kept its scripts in assets/."""
    alone = Page("index", "a report that was written alone", {}).alone()
    own = {
        "assets/style.css": "mine",
        "assets/index.js": "mine",
        "runs/notes-20250101.html": alone,
        ".index.html-old": "",
    }
    old = {"index.html": "assets", "runs/gone-0123abcd.html": "../assets"}
    note = {"tracewh-site.json": json.dumps({"runs/gone-0123abcd.html": "key"})}
    for name, text in (own | note | {name: Page("index", "Runs", {}).sharing(to) for name, to in old.items()}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    warehouse.site(tmp_path, where={"job": "bert", "author": "dev3"})
    assert {name: (tmp_path / name).read_text() for name in own} == own
    assert not (tmp_path / "runs/gone-0123abcd.html").exists()
    assert "bert-3" in (team := (tmp_path / "across-jobs.html").read_text()) and "llama" not in team
    (tmp_path / "index.html").write_text("now the user's own")
    with pytest.raises(tracewh.TracewhError, match="holds other pages"):
        warehouse.site(tmp_path)


def test_a_night_writes_only_what_changed_and_an_accepted_regression_is_folded_away(warehouse, site, show, tmp_path):
    own = tracewh.open(shutil.copytree(warehouse.path, tmp_path / "own.wh"))
    before = files_of(folder := shutil.copytree(site.parent, tmp_path / "site"))
    own.ingest(write_night(tmp_path, "bert", 6, 160), labels=labels_of("bert"), jobs=1)
    assert own.site(folder).pages == 1
    changed = sorted(
        re.sub(r"-\w{8}\.html", "", name) for name, now in files_of(folder).items() if before.get(name) != now
    )
    assert changed == ["across-jobs.html", "index.html", "runs/bert-6", "series/bert-gpu-busy-ns", "tracewh-site.json"]
    own.accept("llama-3")
    page = show(own.site(folder).index)
    assert page.locator(".regression:visible b").all_inner_texts() == ["moe", "bert"]
    assert page.locator(".regression.accepted b").text_content() == "llama"


def test_with_a_thousand_runs_the_front_page_draws_only_its_first_rows(site, show):
    data = json.loads(re.search(r'id="data">(.*?)</script>', site.read_text())[1])
    data["runs"] += [data["runs"][0] | {"run": f"more-{n}", "labels": {"commit": f"{n:040}"}} for n in range(1000)]
    (large := site.with_name("large.htm")).write_text(Page("index", "Runs", data).sharing("tracewh-assets"))
    page = show(large)
    assert (len(column(page, "Runs", 1)), page.locator("script[src*=plotly]").count()) == (100, 0)
    section(page, "Runs").get_by_role("searchbox").fill("more-987")
    assert column(page, "Runs", 1) == ["more-987"]


@in_a_bucket
def test_a_site_of_a_bucket_names_it_and_holds_no_credentials(places, show, tmp_path):
    place = places()
    place.open().ingest(write_night(tmp_path, "bert", 0, 100), jobs=1)
    index = place.open().site(tmp_path / "site").index
    assert f"from {place.location}: 1 run," in show(index).locator("#subtitle").inner_text()
    pages = "".join(file.read_text() for file in index.parent.rglob("*.html"))
    assert [text for text in ("AKIDOFTHETESTS", "secret-of-the-tests", str(tmp_path)) if text in pages] == []
