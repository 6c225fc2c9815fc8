"""What the page holds, and the Markdown and Prometheus forms. test_browser.py opens it."""

import html as markup
import os
import re
import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
import shops
from logs import after, classifier_log, forecast_log, last, scored_log, spoil
from markdown_it import MarkdownIt
from pages import KINDS, MARKUP, hostile, unpack
from prometheus_client.parser import text_string_to_metric_families

import whenfit
from whenfit.example.series import generated_history
from whenfit.report.page import fleet


def detail(plan, segment):
    """One segment's share of its block."""
    page = plan.to_html()
    rank = [row["segment"] for row in unpack(page)["plan"]["rows"]].index(segment)
    block = unpack(page, f"block-{rank // 100}")
    own = {name: each[rank % 100] for name, each in block.items() if isinstance(each, list)}
    return own | {name: each[rank % 100] for name, each in block["series"].items()}


def cells(plan, layer):
    found = unpack(plan.to_html())["plan"]
    return dict(zip((row["segment"] for row in found["rows"]), found["maps"][layer]["cells"], strict=True))


def samples(text):
    families = text_string_to_metric_families(text)
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


def test_the_demo_writes_a_small_page_whose_decisions_need_no_script(command, tmp_path):
    assert command("demo").status == 0
    page = Path("whenfit-demo/report.html").read_text(encoding="utf-8")
    assert len(page.encode()) <= 1_500_000
    assert str(tmp_path) not in page
    still = re.sub(r"<script.*?</script>", "", page, flags=re.DOTALL)
    assert "price has been empty" in still
    assert "1 broken feed" in still
    assert all(target.startswith(("#", "data:")) for target in re.findall(r'(?:src|href)="([^"]*)"', still))


@pytest.mark.parametrize("baseline", [{}, {"baseline": "rolling"}, {"reference": scored_log(2, seed=1).drop("time")}])
def test_the_charts_hold_what_monitor_reports(baseline):
    log, options = (
        scored_log(14, move=(10, 0.8)),
        {"period": "week", "label_delay": "10d", "as_of": after(14), **baseline},
    )
    shown, monitor = detail(whenfit.plan(log, **options), "all"), whenfit.monitor(log, **options)
    for table, names in (
        (monitor.performance, ["auc", "estimated_auc", "precision", "recall", "matured"]),
        (monitor.volume, ["rows", "expected_rows", "threshold_rate", "decisions_changed"]),
    ):
        for name in names:
            expected = table[name].cast(pl.Float64).to_numpy()
            np.testing.assert_allclose(np.array(shown[name], dtype=float), expected, rtol=0.005, err_msg=name)
    ranked = monitor.columns.filter(period=after(13).date()).sort(pl.col("column") == "prediction", -pl.col("psi"))
    assert shown["column"] == ranked["column"].to_list()
    assert shown["psi"] == pytest.approx(ranked["psi"].to_list(), rel=0.005)


def test_a_distribution_has_the_baseline_and_the_recent_rows_in_the_same_bins():
    log = scored_log(24, rows=2000, move=(20, 1.5))
    shown = detail(whenfit.plan(log, period="week"), "all")
    assert shown["column"][0] == "x"
    edges = np.r_[-np.inf, shown["start"][0] + shown["step"][0] * np.arange(1, 20), np.inf]
    for side, rows in {"before": log.head(8 * 2000), "now": log.tail(4 * 2000)}.items():
        assert shown[side][0] == pytest.approx(np.histogram(rows["x"], edges)[0] / len(rows), abs=0.02)


def test_an_interval_keeps_its_lopsided_shape_and_refits_are_marked():
    log = forecast_log({"a": 0}, refit_weeks=(20, 40)).with_columns(
        lower=pl.col("prediction") - 10, upper=pl.col("prediction") + 90
    )
    shown = detail(whenfit.plan(log, period="week"), "a")
    assert (set(shown["below"]), set(shown["above"])) == ({10}, {90})
    assert np.flatnonzero(shown["refit"]).tolist() == [20, 40]
    assert shown["residual"] == pytest.approx((log["actual"] - log["prediction"]).to_list(), rel=0.005)


@pytest.mark.parametrize(("value", "name"), [(None, "x null"), (-1.0, "x default"), ("0", "kind commonest")])
def test_a_broken_column_leads_the_null_and_default_rates(value, name):
    log = scored_log(12).with_columns(kind=(pl.int_range(pl.len()) % 4).cast(pl.String))
    column = name.split()[0]
    shown = detail(whenfit.plan(spoil(log, column, pl.lit(value), 10), period="week"), "all")
    assert (shown["gap_names"][0], shown["gap_rates"][0][-2:], shown["column"][0]) == (name, [1, 1], column)


def test_the_map_colours_a_miss_and_little_else():
    misses = {"missed": last(10, 0.3)} | {f"calm {each}": 0 for each in range(20)}
    found = cells(whenfit.plan(forecast_log(misses), period="week"), "error")
    assert found.pop("missed")[-10:] == "5" * 10
    assert "".join(found.values()).count("2") >= 0.95 * 20 * 60


def test_what_is_unknown_is_not_shown_as_healthy():
    late = whenfit.plan(classifier_log(), period="week", label_delay="14d", as_of=after(12))
    assert cells(late, "error")["a"][-3:] == "211"
    assert set(cells(KINDS["no outcomes"](), "error")["a"]) == {"1"}
    young = KINDS["one period"]()
    assert cells(young, "error") == cells(young, "drift") == {"a": "1"}
    assert detail(young, "a")["psi"] == [None, None]
    assert "cannot be judged yet" in young.to_markdown()
    assert "Not measured" in young.to_html().partition("<script")[0]


def test_the_page_holds_no_ids_rare_values_or_paths(tmp_path):
    log = classifier_log().with_row_index("id").with_columns(pl.format("order-{}", "id").alias("id"))
    log = log.with_columns(owner=pl.when(pl.col("x") > 2.9).then(pl.format("person-{}", "x")).otherwise(pl.lit("shop")))
    labels = log.select("id", "actual", actual_at="time")
    labels.with_columns(pl.col("id") + "-stray").write_parquet(tmp_path / "labels.parquet")
    plan = whenfit.plan(log.drop("actual"), tmp_path / "labels.parquet", period="week")
    page = plan.to_html()
    held = page + str(unpack(page)) + str(unpack(page, "block-0")) + plan.to_markdown()
    assert "No outcome" in held
    assert "'shop'" in held
    assert [secret for secret in ("order-1", "person-", str(tmp_path)) if secret in held] == []


def test_a_backtests_page_reports_failures_without_the_trainers_message():
    def fit(rows, job):
        if job.segment == "segment 2":
            raise ValueError("hunter2")
        return SimpleNamespace(predict=lambda rows: np.full(len(rows), 100.0))

    backtest = whenfit.backtest(generated_history(), period="week", trainer=fit, policies="never", jobs=1)
    page = backtest.to_html()
    assert "hunter2" in str(backtest.notes)
    assert "attempts failed" in page
    assert "hunter2" not in page + str(unpack(page))


def test_the_size_does_not_follow_the_number_of_rows():
    few, many = (whenfit.plan(classifier_log(rows=rows, segments="abc"), period="week") for rows in (50, 5000))
    assert abs(len(many.to_html()) - len(few.to_html())) < 5_000


def test_a_large_fleet_keeps_its_most_pressing_segments_within_the_room(monkeypatch):
    plan = whenfit.plan(forecast_log({f"s{each}": last(10, 0.3 * (each == 399)) for each in range(400)}), period="week")
    monkeypatch.setattr(fleet, "MOST_SEGMENTS", 300)
    for room, windows in {10**7: [60, 60, 60], 200_000: [26, 26, 26], 50_000: [13]}.items():
        monkeypatch.setattr(fleet, "MOST_BYTES", room)
        page = plan.to_html()
        packed, found = re.findall(r'type="application/gzip">([^<]*)<', page), unpack(page)["plan"]
        assert sum(map(len, packed)) <= room + 100
        assert [unpack(page, f"block-{each}")["periods"] for each in range(len(packed) - 1)] == windows
        assert (len(found["rows"]), found["rows"][0]["segment"]) == (300, "s399")
        assert found["maps"]["error"]["judged"][0] == 400
        assert "of 400 segments" in page


def test_a_notebook_gets_the_page_inside_a_sandbox():
    plan = hostile()
    frame = r'<iframe [^<>]*sandbox="allow-scripts"[^<>]* srcdoc="([^"<>]*)"></iframe>'
    assert markup.unescape(re.fullmatch(frame, plan._repr_html_())[1]) == plan.to_html()


def test_markdown_gives_the_decisions_and_keeps_names_as_text():
    names = [MARKUP, "*a* [b](c) `d` | _e_", "line\n# two", "@team www.example.com"]
    plan = whenfit.plan(forecast_log({"calm": 0} | dict.fromkeys(names, last(12, 0.3))), period="week", budget=1)
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(plan.to_markdown(title="<b>"))
    inline = [child for token in tokens for child in token.children or ()]
    assert {each.type for each in inline} == {"text", "strong_open", "strong_close"}
    text = "".join(each.content for each in inline)
    assert text.startswith("<b>: 4 of 5 segments need action")
    assert all(each in text for each in (*names[:2], "line\\n# two", "1 spent, 0 banked"))
    assert "@team" not in text


def test_every_form_gives_a_shared_model_one_decision_and_what_corrections_save():
    plan = whenfit.plan(forecast_log({"a": 0.3, "b": 0.3, "c": 0}), period="week", models="global", budget=1)
    (model,), saving = plan.to_dict()["models"], plan.gains.corrections.share
    for text in (" ".join(repr(plan).split()), plan.to_markdown(), plan.to_html()):
        assert "2 of its 3 segments show a fault or a miss" in text
        assert f"they saved {saving:.0%} of the absolute loss" in text
        assert "need action" not in text
    assert "#segment=global" not in plan.to_html()
    found = samples(plan.to_prometheus())
    assert [key[1:] for key in found if key[0] == "whenfit_model_next_step"] == [("global", model["next_step"])]
    assert found["whenfit_saving", "corrections"] == saving
    assert found["whenfit_segment_correction_saving", "a"] == plan.to_frame()["correction_saving"][0] > 0.5


def test_prometheus_reads_the_gauges_back():
    name = 'a "b" \\n\nç'
    plan = whenfit.plan(forecast_log({name: last(12, 0.3), "calm": 0}), period="week", as_of=after(60))
    found, row = samples(plan.to_prometheus(title="orders")), plan.to_frame().filter(segment=name).row(0, named=True)
    assert found["whenfit_segment_verdict", "orders", name, "refit", row["cause"], "funded"] == 1
    assert found["whenfit_segment_expected_gain", "orders", name] == row["expected_gain"]
    assert found["whenfit_as_of_timestamp_seconds", "orders"] == 1_704_067_200 + 60 * 604_800
    assert [found["whenfit_segments", "orders", verdict] for verdict in ("refit", "hold", "fix")] == [1, 1, 0]
    assert ("whenfit_budget_earned", "orders") not in found


def test_the_command_saves_every_form_even_when_it_fails_on_a_verdict(command):
    forecast_log({"a": last(12, 0.3)}).write_parquet("log.parquet")
    files = ("--html", "out/a.html", "--markdown", "a.md", "--prometheus", "a.prom")
    outcome = command("plan", "log.parquet", *files, "--title", "Orders", "--json", "--fail-on", "refit")
    assert (outcome.status, outcome.json["segments"][0]["verdict"]) == (3, "refit")
    plan = whenfit.plan("log.parquet")
    for path, write in zip(files[1::2], (plan.to_html, plan.to_markdown, plan.to_prometheus), strict=True):
        assert Path(path).read_text(encoding="utf-8") == write(title="Orders")


@pytest.mark.parametrize(("path", "fault"), [("log.parquet", "replace your data"), (".", "cannot be written")])
def test_a_bad_destination_is_explained(command, path, fault):
    forecast_log({"a": 0}).write_parquet("log.parquet")
    outcome = command("plan", "log.parquet", "--html", path)
    assert (outcome.status, fault in outcome.err, len(pl.read_parquet("log.parquet"))) == (2, True, 60)


def test_a_failed_write_leaves_the_old_file_whole(monkeypatch):
    def fail(_):
        raise OSError(28, "No space left on device")

    Path("a.prom").write_text("old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(whenfit.InputError, match="No space"):
        KINDS["one row"]().to_prometheus("a.prom")
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("a.prom", "old")]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="there are no named pipes here")
def test_a_pipe_is_written_to_and_not_replaced():
    os.mkfifo("pipe")
    plan = KINDS["one row"]()
    threading.Thread(target=plan.to_markdown, args=["pipe"], daemon=True).start()
    assert Path("pipe").read_text(encoding="utf-8") == plan.to_markdown()
    assert Path("pipe").is_fifo()


def test_a_page_shows_no_history_of_another_logs_ledger():
    log = shops.levels()
    shops.write(log=log, trainer=False, task="forecast")
    whenfit.apply()
    whenfit.override("north", reason="An audit.", until="1d")
    assert "history" in unpack(whenfit.plan().to_html())
    log.with_columns(pl.col("actual", "prediction") * 30).write_parquet("log.parquet")
    other = whenfit.plan()
    assert any("was not used" in note for note in other.notes)
    assert "history" not in unpack(other.to_html())
