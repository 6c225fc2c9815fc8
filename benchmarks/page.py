"""The page's size, and how long it takes to write and to become usable in Chromium."""

import re
import shutil
import statistics
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright
from workloads import classifier_log, forecast_log

import whenfit

RUNS = 3
# Milliseconds until the first screen's map is drawn, and then from a click on a segment until its charts are.
TIMING = """async () => {
    const drawn = (view) => {
        const plots = [...document.querySelectorAll(`${view}:not([hidden]) .plot`)];
        return plots.length && plots.every((plot) => plot.view);
    };
    const until = async (view) => { while (!drawn(view)) await new Promise((go) => setTimeout(go, 5)); };
    await until("#view-plan");
    const opened = performance.now();
    [...document.querySelectorAll("#fleet td a")].at(-1).click();
    await until("#view-segment");
    return [opened, performance.now() - opened];
}"""


def plans(folder):
    yield "The demo", whenfit.demo(out=folder / "demo")
    for rows in (10_000, 1_000_000):
        yield f"20 classifiers, {rows:,} rows", whenfit.plan(classifier_log(rows, 20), period="week")
    yield "5,000 forecasts, 104 weeks", whenfit.plan(forecast_log(5_000), period="week")
    yield "5,000 classifiers, 2,000,000 rows", whenfit.plan(classifier_log(2_000_000, 5_000), period="week")
    yield "50,000 forecasts, 104 weeks", whenfit.plan(forecast_log(50_000), period="week")


def time_in(browser, path):
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    page.goto(path.as_uri())
    timings = page.evaluate(TIMING)
    page.close()
    return timings


if __name__ == "__main__":
    small, start = whenfit.plan(forecast_log(1)), time.process_time()
    small.to_html()
    print(f"A process's first page also bundles the chart library: {time.process_time() - start:.1f} s of CPU.\n")
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser, path = playwright.chromium.launch(executable_path=shutil.which("chromium")), Path(folder) / "page.html"
        print("| Plan | MB | With charts | CPU to write, s | First screen, s | A segment, s |\n" + "|---" * 6 + "|")
        for name, plan in plans(Path(folder)):
            start = time.process_time()
            html = plan.to_html(path)
            writing = time.process_time() - start
            charted = min(100 * len(re.findall('<script id="block-', html)), plan.scope.shape[0])
            runs = [time_in(browser, path) for _ in range(RUNS)]
            first, segment = (statistics.median(each) / 1000 for each in zip(*runs, strict=True))
            megabytes = path.stat().st_size / 1e6
            print(
                f"| {name} | {megabytes:.2f} | {charted:,} | {writing:.1f} | {first:.2f} | {segment:.2f} |", flush=True
            )
