"""The HTML pages in a real browser."""

import functools
import re
from datetime import timedelta

import pytest

from samples.simulate import LAYER, MS, US, Job, write_job
from support import SAMPLES, command, ingested
from support.jobs import kernel, launch, night, span, write_trace

MARKUP = '</script><img src=x onerror="throw 1"><b>k</b>&amp;{{data}}'
TEMPLATED = [
    f"void ns::gemm<ns::Config<{'ns::Tile<64, 64>, ' * 30}ns::Stage<{n}>, ns::Tail>>(ns::Params)" for n in "234"
]


def job(us, **fields):
    return Job(layer=(*LAYER, (MARKUP, MARKUP, us * US, [])), **fields)


def templated(us):
    return Job(layer=tuple(("aten::mm", name, us * US, []) for name in TEMPLATED), gpu="templated")


def paused():
    """The host sleeps on another thread than it launches on, through most of the trace; and it uses memory."""
    memory = {"Device Type": 1, "Device Id": 0, "Addr": 1, "Bytes": 64, "Total Allocated": 64}
    return [
        *(span("python_function", "nn.Module: Net_0", 0, 30), span("python_function", "net.py(7): forward", 1, 28)),
        *(span("cpu_op", "aten::mm", 2, 10), launch(3, 1), kernel("first", 20, 500, 1)),
        *(span("cpu_instant_event", "[memory]", 5, 0, **memory) | {"ph": "i"}, span("cpu_op", "aten::view", 14, 2)),
        *(span("cpu_op", "compile", 600, 80_000, tid=2), launch(90_000, 2), kernel("second", 90_010, 500, 2)),
    ]


def products(us):
    """Only the class of the first kernel says that it multiplies matrices."""
    inputs = {"Input Dims": [[16, 16], [16, 16]], "Input type": ["c10::BFloat16"] * 2}
    events = [span("cpu_op", "aten::mm", 0, 5, **inputs), launch(1, 1), kernel("nvjet_tst_64x8_64x16_TNT", 10, us, 1)]
    for n in range(2, 11):
        events += [span("cpu_op", f"op{n}", 10 * n, 5), launch(10 * n + 1, n), kernel(f"k{n}", 300 * n, us / 2, n)]
    return events


def began_at(start):
    """A rank's one step, which ends at 1,500 µs. Its all-reduce ends at 1,120, once the rank of 1,000 has joined."""
    collective = {"Collective name": "allreduce", "In msg nelems": 8, "Group size": 2, "dtype": "Float"}
    return [
        span("user_annotation", "ProfilerStep#1", start, 1500 - start),
        *(launch(start + 10, 1), kernel("ncclDevKernel_AllReduce", start + 20, 1100 - start, 1, **collective)),
        *(launch(1130, 2), kernel("k", 1140, 360, 2)),
    ]


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    jobs = {f"n{n}": job(9000 if n == 2 else 3000 if n < 6 else 4000, time=night(n), gpu=MARKUP) for n in range(10)}
    jobs |= {"starved": job(3000, ranks=2, loading_ns=20 * MS), "old": templated(100), "new": templated(200)}
    paths = [write_job(folder / "in" / name, one) for name, one in jobs.items()]
    paths += [
        write_trace(folder / "in" / "paused.json", *paused()),
        SAMPLES / "pytorch-tables",
        SAMPLES / "pytorch/ddp",
    ]
    paths += [write_trace(folder / "in" / f"undated{n}.json", kernel("k", 0, 10 + n)) for n in range(6)]
    warehouse = ingested(folder, *paths, SAMPLES / "nsight-compute/counters_log.txt", labels={"team": "a"})
    gpus = [{"id": 0, "name": "NVIDIA H100 80GB HBM3", "numSms": 132}]
    warehouse.ingest(
        *(write_trace(folder / "in" / f"products{us}.json", *products(us), deviceProperties=gpus) for us in (100, 200)),
        jobs=1,
    )
    ranks = [
        write_trace(folder / f"rank{n}.json", *began_at(1000 * n), distributedInfo={"rank": n, "world_size": 2})
        for n in range(2)
    ]
    warehouse.ingest(*ranks, run="apart", jobs=1)
    warehouse.label("starved", {"note": MARKUP, "team": "b"}, rename=MARKUP)
    return warehouse


@pytest.fixture(scope="module")
def report(warehouse, tmp_path_factory):
    @functools.cache
    def written(run):
        warehouse.report(run, path := tmp_path_factory.mktemp("report") / "page.html")
        return path

    return written


def section(page, title):
    return page.locator("section", has=page.get_by_role("heading", name=title, exact=True))


def bar_names(page):
    """Those beside the bars of a chart, or above them."""
    return page.locator(".ytick text, .annotation-text[style*=monospace]").all_text_contents()


def texts_outside_their_charts(page):
    return page.evaluate(
        """[...document.querySelectorAll('.chart text')].filter(text => {
            const [own, chart] = [text, text.closest('.chart')].map(one => one.getBoundingClientRect());
            return own.width && (own.left < chart.left || own.right > chart.right || own.top < chart.top);
        }).map(text => text.textContent)"""
    )


def shown_range(timeline):
    return timeline.locator(".chart").evaluate("chart => chart.layout.xaxis.range")


def test_a_report_leads_with_what_to_do_and_what_it_would_win(report, show):
    page = show(report(MARKUP))
    assert page.locator("h1").inner_text() == MARKUP
    assert page.locator("h2").all_inner_texts() == [
        *("Findings", "Plan", "Steps", "Ranks", "Timeline", "Roofline", "Kernels", "Operators", "Occupancy"),
        *("Not in this run", "Caveats"),
    ]
    assert page.locator(".finding b").first.inner_text() == "Input bound"
    assert re.match(r"A replay .* gains \d\d\.\d% of the job", page.locator(".gain").first.inner_text())
    assert "profile_memory=True" in section(page, "Not in this run").inner_text()
    kernels = section(page, "Kernels")
    assert kernels.locator("td.name").first.inner_text() == MARKUP
    kernels.get_by_role("columnheader", name="Total").dblclick()
    assert "ncclDevKernel" in kernels.locator("td.name").first.inner_text()


def test_the_first_screen_has_one_value_for_each_label_and_they_add_up(report, show):
    page = show(report("ddp"))
    tiles = dict(text.split("\n") for text in page.locator(".tile").all_inner_texts()[1:])
    assert sum(float(share[:-1]) for share in tiles.values()) == pytest.approx(100, abs=0.2)
    finding = page.locator(".finding", has_text="Exposed communication")
    assert finding.locator(".cost").inner_text().strip() == tiles["Exposed communication"]
    assert "7.88 ms" in section(page, "Steps").locator(".annotation-text").nth(2).text_content()


def test_a_phones_first_screen_has_the_step_the_first_fix_and_its_gain(report, show):
    page = show(report("ddp"))
    page.set_viewport_size({"width": 390, "height": 720})
    box = (headline := page.locator(".headline")).bounding_box()
    assert re.fullmatch(r"7\.88 ms a step\. Fix straggler first: that gains 2\d\.\d%\.", headline.inner_text())
    assert (box["y"] + box["height"] < 720, box["x"] + box["width"] <= 390) == (True, True)


def test_hiding_compute_leaves_only_communication(report, show):
    timeline = section(show(report("ddp")), "Timeline")

    def mean_of_communication():
        heights = timeline.locator(".chart").evaluate("c => c.data.find(t => t.legendgroup == 'communication').y")
        return sum(heights) / len(heights)

    stacked = mean_of_communication()
    timeline.locator(".legend .traces", has_text=re.compile("^compute")).locator(".legendtoggle").click()
    timeline.page.wait_for_function(
        "[...document.querySelectorAll('.chart')].some(c => c.data[2]?.visible == 'legendonly')"
    )
    assert mean_of_communication() < 0.45 * stacked  # about 2.9 of a step's 7.9 ms


def test_a_gap_is_shown_closer_within_the_trace_with_what_the_host_did(report, show):
    timeline = section(show(report("paused")), "Timeline")
    whole, gap = shown_range(timeline), timeline.locator("tbody tr").first
    assert gap.locator("td").all_inner_texts()[:3] == ["89.5 ms", "the host was doing something else", "compile"]
    gap.press("Enter")
    start, end = shown_range(timeline)
    assert whole[0] <= start < 0.52 and 90 < end <= whole[1] and end - start < whole[1]
    assert timeline.locator(".chart").evaluate("chart => chart.layout.shapes.at(-1).name") == "chosen gap"


def test_modules_memory_and_an_operator_that_launched_nothing(report, show):
    page = show(report("paused"))
    frames = set(section(page, "Flame graph").locator("button").all_inner_texts())
    assert {"Net: 500 µs, 50.0%", "(no module): 500 µs, 50.0%", "(no source line): 500 µs, 50.0%"} <= frames
    owner = section(page, "Memory").locator("tbody td").all_inner_texts()
    assert owner == ["64 B", "100.0%", "1", "net.py", "7", "forward", "aten::mm", "Net"]
    assert "?" not in section(page, "Operators").locator("tr", has_text="aten::view").inner_text()


def test_filtering_and_zooming(report, show):
    timeline = section(show(report(MARKUP)), "Timeline")
    timeline.get_by_role("searchbox").fill("input waiting")
    assert timeline.locator("tbody tr").count() == 12  # before each of six steps, on two ranks
    timeline.locator(".chart").evaluate("chart => Plotly.relayout(chart, {'xaxis.range': [10, 30]})")
    assert timeline.locator(".chart").evaluate("c => c.data[0].x.at(-1) - c.data[0].x[0]") == pytest.approx(20)
    timeline.get_by_role("searchbox").fill("absent")
    assert "Nothing matches." in timeline.inner_text()


def test_a_chosen_kernel_shows_its_whole_name_and_stays_while_it_is_selected(report, show):
    kernels = section(show(report("old")), "Kernels")
    kernels.locator("tbody tr").first.click()
    name = kernels.locator(".details code")
    name.click(click_count=3)
    assert kernels.page.evaluate("getSelection().toString()").strip() in TEMPLATED
    assert (name.is_visible(), "aten::mm" in kernels.locator(".details").inner_text()) == (True, True)


@pytest.mark.parametrize("run", ["ddp", "counters_log", "paused"])
def test_the_sql_of_every_part_gives_its_rows(warehouse, report, show, run):
    page = show(report(run))
    counts = page.evaluate("Object.fromEntries(Object.values(data.parts).map(part => [part.sql, part.count]))")
    queries = page.locator("pre").all_text_contents()

    def counted(connection):
        return [len(connection.execute(sql).fetchall()) for sql in queries]

    assert warehouse.read(counted, [run]) == [counts[sql] for sql in queries]


def test_sql_that_begins_with_a_comment_can_be_pasted(warehouse):
    done = command("sql", "-- a note\nSELECT 7 AS n", "--format", "csv", "-w", warehouse.path)
    assert done.stdout.split() == ["n", "7"]


def test_at_400_pixels_nothing_is_cut(report, show):
    page = show(report("ddp"), 400)
    labels = "[...document.querySelectorAll('.ytick text, .annotation-text, .legendtext')]"
    edges = page.evaluate(f"{labels}.map(label => label.getBoundingClientRect()).flatMap(r => [r.left, r.right])")
    assert (page.evaluate("document.documentElement.scrollWidth"), min(edges) >= 0, max(edges) <= 400) == (400, 1, 1)


def test_runs_without_a_timeline_show_what_they_have_and_a_failed_check_first(report, show):
    assert {"Kernels", "Counters"} <= set(show(report("counters_log")).locator("h2").all_inner_texts())
    page = show(report("pytorch-tables"))
    assert {"Timeline", "Steps", "Measurements"} & set(page.locator("h2").all_inner_texts()) == {"Measurements"}
    assert "own check" in page.locator("main > .warning").first.inner_text()


def test_a_diffs_waterfall(warehouse, show, tmp_path):
    diff = warehouse.diff("n0", "n9", output=tmp_path / "page.html")
    page = show(tmp_path / "page.html")
    assert page.locator(".annotation-text").all_text_contents()[:2] == ["+2.00 ms", "+2.00 ms"]
    (cause,) = diff.causes
    assert re.fullmatch(rf"{re.escape(MARKUP)}.* \[{cause.id}\]", bar_names(page)[0])
    assert section(page, "Causes").locator("td").nth(1).inner_text() == cause.id
    assert "step_wall_ns before" in page.locator(".tile").first.inner_text()
    assert "?" not in section(page, "Metrics").inner_text()


@pytest.mark.parametrize("width", [1280, 400])
def test_templated_kernels_have_labels_that_differ(warehouse, show, tmp_path, width):
    warehouse.diff("old", "new", output=tmp_path / "page.html")
    labels = bar_names(page := show(tmp_path / "page.html", width))
    assert len(set(labels)) == len(labels) == 4
    assert texts_outside_their_charts(page) == []
    assert page.locator(".nsewdrag").bounding_box()["width"] > 0.6 * width, "the names leave the bars their room"


def test_at_1280_pixels_no_label_and_no_flag_of_a_plan_is_cut(report, show):
    page = show(report("ddp"))
    assert texts_outside_their_charts(page) == []
    assert section(page, "Plan").locator("td").evaluate_all("all => all.every(c => c.scrollWidth <= c.clientWidth)")


def test_a_plan_sorts_by_gain_with_the_largest_first(report, show):
    plan = section(show(report("ddp")), "Plan")
    plan.get_by_role("columnheader", name="Gain").click()
    gains = [float(text[:-1]) for text in plan.locator("td:nth-child(2)").all_inner_texts()]
    assert gains == sorted(gains, reverse=True) != sorted(gains)
    assert plan.locator("[aria-sort=descending]").inner_text() == "Gain so far"


def test_one_chosen_row_is_marked_also_after_sorting(report, show):
    kernels = section(show(report("products100")), "Kernels")
    for name in ("k2", "k3"):
        kernels.get_by_role("cell", name=name, exact=True).click()
    marked = kernels.locator("tr[aria-current=true]")
    assert marked.locator("td.name").all_inner_texts() == ["k3"]
    kernels.get_by_role("columnheader", name="Name").click()
    assert marked.locator("td.name").all_inner_texts() == ["k3"]
    assert marked.evaluate("row => getComputedStyle(row).backgroundColor") != "rgba(0, 0, 0, 0)"


def test_gemm_finds_matrix_products_whatever_their_names(warehouse, report, show, tmp_path):
    def found(page, title):
        section(page, title).get_by_role("searchbox").fill("GEMM")
        return section(page, title).locator("td:first-child").all_inner_texts()

    page = show(report("products100"))
    assert (found(page, "Kernels"), found(page, "Operators")) == (["nvjet_tst_64x8_64x16_TNT"], ["aten::mm"])
    warehouse.diff("products100", "products200", output=tmp_path / "page.html")
    (cause,) = found(show(tmp_path / "page.html"), "Causes")
    assert "nvjet" in cause


def test_the_rooflines_axis_has_one_prefix(report, show):
    """8,192 FLOP in 100 µs are 82 MFLOP/s."""
    roofline = section(show(report("products100")), "Roofline")
    ticks = {text.text_content(): text.bounding_box() for text in roofline.locator(".ytick text").all()}
    assert all(re.fullmatch(r"10{0,2} [MGTP]FLOP/s", text) for text in ticks)
    dot = roofline.locator(".scatterlayer .point").bounding_box()
    assert dot["y"] < ticks["100 MFLOP/s"]["y"] + ticks["100 MFLOP/s"]["height"] / 2 < dot["y"] + dot["height"]


def test_the_only_step_is_as_long_in_the_chart_as_in_the_heading(report, show):
    """One rank takes 500 µs. The other began 1,000 µs earlier, and only waited."""
    page = show(report("apart"))
    steps = section(page, "Steps")
    assert page.locator(".headline").inner_text().startswith("500 µs a step")
    assert steps.locator(".annotation-text").text_content().strip() == "500 µs"
    assert "their wait in the first collective, 500 µs on average, is left out" in steps.inner_text()


def test_a_trend_has_its_change_its_filter_its_spikes_and_the_terminals_warnings(warehouse, show, tmp_path):
    trend = warehouse.trend(where={"team": "a"}, output=tmp_path / "page.html")
    page = show(tmp_path / "page.html")
    assert page.locator("h3").first.inner_text().startswith("From n6 (2025-01-07, team=a)")
    assert ("team=a" in page.locator("#subtitle").inner_text(), page.locator("td.name").first.inner_text()) == (
        1,
        MARKUP,
    )
    assert "spike" in page.locator(".legendtext").all_text_contents()
    (warning,) = {text for series in trend.series if len(series.points) > 5 for text in series.warnings}
    assert f"Warning: {warning}" in page.locator(".warning").all_inner_texts()


def test_a_site_leads_from_a_change_to_its_reports_and_is_written_once(warehouse, show, tmp_path):
    chosen = {"site": "yes"}
    for run in [f"n{n}" for n in range(3, 10)]:
        warehouse.label(run, chosen | {"half": str(run < "n6")})
    assert warehouse.site(tmp_path, where=chosen).pages == 7 + 1
    page = show(tmp_path / "index.html")
    page.get_by_label("half").select_option("True")
    assert sorted(section(page, "Runs").get_by_role("link").all_inner_texts()) == ["n3", "n4", "n5"]
    section(page, "Jobs").get_by_role("link").first.click()
    page.get_by_role("link", name="The diff of n5 and n6").click()
    page.get_by_role("link", name="Report of n6").click()
    page.wait_for_load_state()
    assert (page.locator("h1").inner_text(), page.locator(".chart").count() > 2) == ("n6", True)
    assert max(file.stat().st_size for file in tmp_path.rglob("*.html")) < 200_000
    warehouse.label("n9", time=night(9) + timedelta(hours=1))
    again = warehouse.site(tmp_path, where=chosen)
    assert (again.pages, again.kept) == (1, 7)


def test_results_display_in_a_notebook(warehouse, show, tmp_path):
    results = [warehouse.summary(MARKUP), warehouse.diff("n0", "n9"), warehouse.trend(), warehouse.check("n6")]
    for result in [*results, warehouse.whatif(MARKUP)]:
        (tmp_path / "cell.html").write_text(f'<meta charset="utf-8">{result._repr_html_()}')
        page = show(tmp_path / "cell.html")
        assert (page.locator("table").count() > 0, page.locator("svg").count() > 0, page.locator("img").count()) == (
            1,
            1,
            0,
        )


def test_a_servers_report_gives_its_floor_and_draws_it(show, tmp_path):
    """A product reads 134.5 MB, which takes an H100 40.1 µs."""
    inputs = {"Input Dims": [[8, 8192], [8192, 8192]], "Input type": ["c10::BFloat16"] * 2}
    events = [span("user_annotation", "step[DECODE bs=8]", 0, 110), span("cpu_op", "aten::mm", 1, 5, **inputs)]
    gpu = {"id": 0, "name": "NVIDIA H100 80GB HBM3", "numSms": 132}
    path = write_trace(
        tmp_path / "served.json", *events, launch(2, 1), kernel("gemm", 10, 100, 1), deviceProperties=[gpu]
    )
    ingested(tmp_path, path).report("served", tmp_path / "served.html")
    page = show(tmp_path / "served.html")
    assert "Its floor is 40.1 µs" in page.inner_text("main")
    page.get_by_text("Steps that launch different work").scroll_into_view_if_needed()
    page.get_by_text("decode, floor").wait_for()
