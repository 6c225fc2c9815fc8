"""The page, in real Chromium. Every test also requires a clean console and no outside request."""

import polars as pl
import pytest
from browser import CHROMIUM, PHONE, Tab, needs_chromium
from logs import forecast_log
from pages import KINDS, MARKUP, hostile, unpack
from playwright.sync_api import sync_playwright

import whenfit
from whenfit.example.series import generated_history

pytestmark = needs_chromium
NAMES = "#fleet td.name"


@pytest.fixture(scope="module")
def shared_tab():
    with sync_playwright() as playwright:
        yield Tab(playwright.chromium.launch(executable_path=CHROMIUM))


@pytest.fixture
def tab(shared_tab):
    shared_tab.complaints.clear()
    yield shared_tab
    assert shared_tab.complaints == []


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return whenfit.demo(out=tmp_path_factory.mktemp("demo"))


def test_the_first_screen_searches_filters_and_sorts(tab, demo):
    page, rows = tab.open(demo.to_html()), demo.to_frame()
    assert page.locator("#map .mark-rect path").count() > 16 * 60
    assert page.locator("#fleet input").bounding_box()["y"] < 900
    page.keyboard.press("/")
    page.keyboard.type("PRICE empty")
    assert tab.texts(NAMES) == tab.texts("#map ol a") == ["lisbon", "porto"]
    page.fill("#fleet input", "")
    page.click("#fleet button[value=refit]")
    assert sorted(tab.texts(NAMES)) == rows.filter(verdict="refit")["segment"].to_list()
    page.click("#fleet button[value=all]")
    page.click("th >> text=Gain each week")
    assert tab.texts(NAMES)[0] == rows.top_k(1, by="expected_gain")["segment"].item()


def test_the_segments_of_a_shared_model_point_to_its_one_decision(tab):
    plan = whenfit.plan(forecast_log({"a": 0.3, "b": 0}), period="week", models="global", budget=1)
    page = tab.open(plan.to_html())
    assert page.locator("#fleet td", has_text="With global").count() == 2
    assert "1 of its 2 segments" in tab.segment("b").locator(".story").inner_text()


def test_a_segment_is_one_key_away_and_fits_one_screen(tab, demo):
    page = tab.open(demo.to_html())
    page.locator("#fleet a", has_text="paris").press("Enter")
    page.wait_for_selector("#view-segment h1:focus")
    tab.drawn()
    assert page.url.endswith("#segment=paris")
    assert page.evaluate("document.documentElement.scrollHeight") <= 900
    steps = zip(demo.explain("paris").steps, tab.texts(".path li"), strict=True)
    assert all(shown.startswith(step.question) for step, shown in steps)
    assert page.locator(".panel:has(svg path)").count() == 9
    assert "Not matured (3 d lag)" in tab.panel("Performance").inner_text()
    assert tab.panel("Residuals").locator(".mark-symbol path").count() == 4
    tab.panel("Volume").locator(".plot").press("Home")
    assert tab.texts("#tip b, #tip p")[:2] == ["Week of 5 Jun 2023", "Expected\N{EN DASH}"]
    page.click(".ranking >> text=shop")
    assert {"1", "6"} <= set(tab.drawn().locator(".monitors > :last-child .role-axis-label text").all_text_contents())
    page.go_back()
    page.wait_for_selector("#view-plan")


def test_a_link_opens_its_segment_on_a_phone_in_the_dark(tab, demo):
    page = tab.open(demo.to_html(), "#segment=madrid", PHONE, "dark")
    assert tab.texts("#view-segment h1") == ["madrid"]
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(18, 21, 24)"
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    page.keyboard.press("Escape")
    page.wait_for_selector("#view-plan")
    assert tab.drawn().evaluate("document.documentElement.scrollWidth") == PHONE["width"]


def test_markup_in_names_stays_text(tab):
    page = tab.open(hostile().to_html(title=MARKUP))
    assert tab.texts(".tasks b a") == tab.texts(NAMES) == ["50% + a/b#c", MARKUP]
    page.locator(".tasks b a").first.click()
    page.wait_for_selector("#view-segment h1 >> text=50% + a/b#c")
    tab.segment(MARKUP)
    assert f"Distribution of {MARKUP}x" in tab.texts("h3")
    assert (page.locator("img").count(), page.evaluate("window.hit")) == (0, None)


def test_the_notebook_view_works_and_keeps_to_itself(tab, demo):
    page = tab.open(f'<meta charset="utf-8"><body data-ready><h1>Notebook</h1>{demo._repr_html_()}')
    frame = page.frame_locator("iframe")
    frame.locator("#fleet a", has_text="oslo").click()
    frame.locator(".monitors svg").first.wait_for()
    outside = page.evaluate("[typeof vegaEmbed, document.styleSheets.length, location.hash]")
    assert outside == ["undefined", 0, ""]


@pytest.mark.parametrize(
    ("kind", "panel", "says"),
    [
        ("no outcomes", "Precision and recall", "unknown"),
        ("forecasts with no outcomes", "Residuals", "unknown"),
        ("one period", "Features by PSI", "not measurable"),
        ("one row", "Distribution", "Too few rows"),
        ("three classes", "Scores", "Mean score of each class"),
        ("500 features", "Top five features", "against baseline"),
        ("hours", "Volume", "21 Jan 22:00"),
        ("declared spans", "Residuals", "Assumption: Lockdown"),
    ],
)
def test_every_kind_of_log_draws(tab, kind, panel, says):
    page = tab.open(KINDS[kind]().to_html())
    assert page.locator(".panel").count() == 10
    assert says in tab.panel(panel).inner_text()
    assert [word for word in ("NaN", "undefined", "Infinity") if word in page.inner_text("main")] == []


def test_a_backtest_and_a_gate_draw_beside_each_other(tab):
    backtest = whenfit.backtest(generated_history(), period="week", policies="never", jobs=1)
    table = pl.DataFrame({"segment": ["a", "b"] * 9, "incumbent": 2.0, "candidate": [1.0, 3.0] * 9, "actual": 0.0})
    html = backtest.to_html(beside=whenfit.gate(table))
    page = tab.open(html)
    assert page.locator(".tall .mark-symbol path").count() == len(backtest.curve) + len(backtest.to_frame()) - 2
    assert set(tab.texts(".pair td.name")) == set(backtest.to_frame()["name"])
    page.select_option("select", "timer")
    promoted = sum(each.kind == "promoted" for each in backtest.decisions("timer"))
    assert tab.drawn().locator(".timeline .role-mark text").count() == promoted > 0
    page.click("nav >> text=Gate")
    page.wait_for_selector("#view-gate .badge")
    assert tab.texts("#view-gate td:is(.name, [data-name=Change])") == ["b", "+50%", "a", "\N{MINUS SIGN}50%"]


def test_a_plan_shows_its_ledger_without_a_trainers_message(tab, tmp_path):
    whenfit.demo(out=".")
    (tmp_path / "broken.py").write_text("def fit(rows, job):\n    raise ValueError('hunter2')\n")
    step = whenfit.apply(trainer="broken.py:fit")
    whenfit.override("oslo", reason="An audit", until="14d")
    html = whenfit.plan().to_html()
    tab.open(html, "#history")
    corrected = {each["segment"] for each in step.to_dict()["events"] if each["kind"] == "promoted"}
    assert {*step.failed, *corrected, "oslo"} == set(tab.texts("#view-history td.name"))
    assert "An audit" in tab.texts("#view-history td.words")
    assert "hunter2" in str(step.to_dict())
    assert "hunter2" not in str(unpack(html)) + str(unpack(whenfit.history().to_html()))
