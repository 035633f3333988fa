import json
import os
import shutil
import subprocess
import sys
from typing import Any

import numpy as np
import pytest

import optnet
from optnet import Chart, Facts, Grid, Section
from optnet.report.figures import MAX_CHOICES, MAX_POINTS, figure
from optnet.report.html import MAX_CHARTS, MAX_ROWS, report_html, result_html

MARKUP = '</script><!--<b>x</b>&amp;<a href="#top">y</a>{{7*7}}'


class Ask(optnet.Message):
    x: float = 0


class Shown(optnet.Result):
    """A third party's result, with a section of its own."""

    answer: Any = 42
    blocks: Any = ()
    found: bool = True

    def acceptable(self):
        return self.found

    def summary(self):
        return [Facts({"Answer": self.answer})]

    def sections(self):
        return [Section("Mine", self.blocks)]


class Echo(optnet.Node):
    @optnet.serves
    def apply(self, ask: Ask) -> Ask:
        return ask


def report(result, title="A run"):
    return report_html(result, Echo(), {"Echo": (3, 0.25)}, title).decode()


def drawn(*traces, **more):
    prepared = figure(Chart("", traces, **more))
    return json.loads(prepared.json)["traces"], prepared.omitted


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if program is None:
        if os.environ.get("CI"):
            pytest.fail("CI must install Chromium")
        pytest.skip("there is no Chromium to open the report in")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def opened(browser, tmp_path):
    """Opens HTML as a file, offline, and fails the test if the page has an error or asks for anything else."""
    page, trouble = browser.new_page(offline=True), []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
    page.on("request", lambda request: request.url.endswith("/report.html") or trouble.append(request.url))

    def visit(html):
        (tmp_path / "report.html").write_text(html, "utf-8")
        page.goto((tmp_path / "report.html").as_uri(), timeout=120_000)
        return page

    yield visit
    page.close()
    assert not trouble


def test_the_answer_comes_first_and_a_menu_draws_its_choice(opened):
    points = {"x": np.arange(3), "y": np.array([1, np.nan, 3]), "mode": "markers"}
    choices = {"one": [{"x": [0], "y": [2]}], "two": [{"x": [0, 1], "y": [2, 2]}, {"x": [2], "y": [2]}]}
    chart = Chart("Map", [points], x="east", y="north", choices=choices, prompt="Demand")
    page = opened(report(Shown(blocks=[chart], partial=True, warnings=["Mind the gap"], found=False)))
    assert page.locator("h2").all_inner_texts() == ["Answer", "Network", "Mine"]
    for text in ["42", "Partial result", "No acceptable answer", "Mind the gap"]:
        assert text in page.inner_text("#answer")
    assert "3 calls, 250 ms" in page.text_content("#network svg")
    assert page.text_content(".xtitle") == "east"
    for choice, traces in [("none", 1), ("two", 3), ("one", 2), ("none", 1)]:
        page.get_by_label("Demand").select_option(label=choice)
        assert page.locator(".scatterlayer .trace").count() == traces
    assert page.locator(".scatterlayer .point").count() == 2


def test_a_chart_of_choices_alone_starts_with_the_first(opened):
    page = opened(report(Shown(blocks=[Chart("Effect", [], choices={"a": [{"x": [0, 1], "y": [0, 500]}]})])))
    assert page.locator("option").all_inner_texts() == ["a"]
    assert page.locator(".xtick").all_text_contents() == ["0", "1"]
    assert page.locator(".ytick").count() < 12


def test_users_text_stays_text_everywhere(opened):
    bars = {"type": "bar", "x": np.array([MARKUP]), "y": [1], "name": MARKUP, "text": [MARKUP]}
    bars["hovertemplate"] = f"{MARKUP}<br>%{{y}}<extra></extra>"
    layout = {"showlegend": True, "annotations": [{"text": MARKUP}], "xaxis": {"tickangle": 0}}
    chart = Chart(MARKUP, [bars], y=MARKUP, layout=layout, choices={MARKUP: []}, prompt=MARKUP)
    blocks = [MARKUP, Grid([MARKUP], [[MARKUP]], MARKUP), chart]
    page = opened(report(Shown(answer=MARKUP, blocks=blocks, warnings=[MARKUP]), MARKUP))
    page.evaluate("Plotly.Fx.hover(document.querySelector('.plot'), [{curveNumber: 0, pointNumber: 0}])")
    places = "h1 dd .text th td h3 .xtick .ytitle .legendtext .bartext .annotation-text"
    for place in [*places.split(), "option[value='0']"]:
        assert page.text_content(place) == MARKUP, place
    assert page.text_content(".hovertext") == f"{MARKUP}1"
    assert page.locator("main a:text-is('y')").count() == page.locator("main b:text-is('x')").count() == 0


def test_a_report_without_charts_is_small_and_any_message_has_one():
    html = report(Ask(x=1.25), "bad \udcff name")
    assert "<dd>1.25</dd>" in html
    assert len(html.encode()) < 20_000


def test_plotly_is_inlined_without_being_imported():
    script = (
        "import sys; from optnet.report.html import _plotly_source;"
        "assert b'plotly.js v' in _plotly_source()[:100] and 'plotly' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_notebook_fragment_has_the_summary_and_no_script():
    html = result_html(Shown(answer=MARKUP, partial=True, blocks=["a section"]))
    assert "&lt;/script&gt;" in html
    assert "Partial result" in html
    assert not any(text in html for text in ["<script", "<html", "a section"])


def test_long_grids_and_many_charts_are_cut_short_and_say_so():
    grid = Grid([f"c{column}" for column in range(60)], np.ones((10_000, 60)))
    html = report(Shown(blocks=[grid, *[Chart("c", [])] * (MAX_CHARTS + 5)]))
    assert html.count("<tr><td") == MAX_ROWS
    assert "The first 200 of 10,000 rows and 50 of 60 columns." in html
    assert html.count('<figure class="chart') == MAX_CHARTS
    assert "5 more charts are not drawn" in html


@pytest.mark.parametrize("mode", ["lines", "markers"])
def test_a_huge_trace_keeps_its_extremes_and_its_colours(mode):
    y = np.random.default_rng(0).normal(size=200_000)
    y[[77_777, 123_457]] = 50, -50
    (trace,), omitted = drawn({"y": y, "mode": mode, "marker": {"color": 2 * y}})
    assert 1000 < len(trace["y"]) <= MAX_POINTS
    assert (max(trace["y"]), min(trace["y"])) == (50, -50)
    assert trace["y"] == y[trace["x"]].tolist()
    assert trace["marker"]["color"] == (2 * y[trace["x"]]).tolist()
    assert omitted == f"Drawn: {len(trace['y']):,} of 200,000 points."


@pytest.mark.parametrize(("strokes", "kept"), [(10_000, 10_000), (30_000, 15_000)])
def test_separate_strokes_are_never_joined(strokes, kept):
    ends = [end for stroke in range(strokes) for end in (stroke, stroke, None)]
    (trace,), _ = drawn({"x": ends, "y": ends, "mode": "lines"})
    assert len(set(trace["x"]) - {None}) == kept
    assert all(None in pair or pair[0] == pair[1] for pair in zip(trace["x"], trace["x"][1:], strict=False))


def test_images_and_menus_are_bounded():
    (trace,), _ = drawn({"type": "heatmap", "z": np.zeros((900, 600)), "x": np.arange(600)})
    assert (np.shape(trace["z"]), len(trace["x"])) == ((300, 300), 300)
    _, omitted = drawn(choices={str(number): [] for number in range(MAX_CHOICES + 1)})
    assert omitted == "Drawn: 1,000 of 1,001 choices."
