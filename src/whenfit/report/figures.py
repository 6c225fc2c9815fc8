"""The simulation's three figures: as data, as SVG, and on a page that needs no network."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from whenfit.config.errors import InputError
from whenfit.stats.frames import records

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>whenfit simulate</title>
<style>
body {{ font-family: system-ui, sans-serif; max-width: 56rem; margin: 2rem auto; padding: 0 1rem }}
figure {{ margin: 2rem 0 }}
svg {{ max-width: 100%; height: auto }}
</style>
<h1>Refitting segments at their own rates</h1>
{tables}
{figures}
</html>
"""


@dataclass(frozen=True, eq=False)
class Figures:
    score: pl.DataFrame
    """Figure 1: the staleness `score` at each shared `age`."""
    timers: pl.DataFrame
    """Figure 1: the `age` that each threshold on the `score` equals."""
    rates: pl.DataFrame
    """Figure 2: each funded segment's `risk`, with its optimal `refits` and its `square_root_refits`."""
    slope: float | None
    """Figure 2: the slope of log refits on log risk. The square-root law gives 1/2."""
    savings: pl.DataFrame
    """Figure 3: the mean `saving` and its `sd`, by `group` and `policy`, with any `published` mean."""

    def to_dict(self) -> dict[str, Any]:
        return {
            "equivalence": {"curve": records(self.score), "timers": records(self.timers)},
            "square_root_law": {"points": records(self.rates), "slope": self.slope},
            "savings": records(self.savings),
        }


def write_page(folder: Path, tables: str, figures: Figures) -> Path:
    """`tables` is HTML that is already escaped. The figures hold no text of the user's."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        drawn = _draw(figures)
        for place, svg in enumerate(drawn, start=1):
            (folder / f"figure-{place}.svg").write_text(svg, encoding="utf-8")
        page = folder / "simulation.html"
        body = "\n".join(f"<figure>{svg}</figure>" for svg in drawn)
        page.write_text(_PAGE.format(tables=tables, figures=body), encoding="utf-8")
    except OSError as error:
        raise InputError(str(folder), f"it cannot be written ({error.strerror}).", "Name another folder.") from error
    return page


def _draw(figures: Figures) -> list[str]:
    import altair as alt
    import vl_convert

    def chart(frame: pl.DataFrame) -> alt.Chart:
        return alt.Chart({"values": records(frame)}, width=560, height=300)

    age = alt.X("age:Q", title="Shared age (periods)")
    score = alt.Y("score:Q", title="Weighted staleness score", scale=alt.Scale(domain=[0, 1]))
    timers = chart(figures.timers).encode(age, score)
    guides = timers.mark_rule(strokeDash=[4, 4], color="gray")
    first = (
        chart(figures.score).mark_line().encode(age, score)
        + guides.encode(x2=alt.datum(0))
        + guides.encode(y2=alt.datum(0))
        + timers.mark_point(filled=True, size=60)
    )

    logarithmic = alt.Scale(type="log", nice=False, padding=12)
    rates = chart(figures.rates).encode(alt.X("risk:Q", title="Weight * rate / cost", scale=logarithmic))
    law = rates.mark_line(color="gray").encode(
        alt.Y("square_root_refits:Q", title="Refits per period", scale=logarithmic)
    )
    second = law + rates.mark_point().encode(y="refits:Q")
    slope = "" if figures.slope is None else f" Fitted slope {figures.slope:.3f}, against 0.5."

    bars = chart(figures.savings).encode(
        alt.X("group:N", title=None, sort=None, axis=alt.Axis(labelAngle=0)), alt.XOffset("policy:N", sort=None)
    )
    saving = alt.Y("saving:Q", title="Saving over the timer", axis=alt.Axis(format="%"))
    third = bars.mark_bar().encode(saving, alt.Color("policy:N", sort=None, title=None))
    third += bars.mark_errorbar().encode(saving, yError="sd:Q")
    spread = "Whiskers are one standard deviation over runs."
    if "published" in figures.savings.columns:
        third += bars.mark_point(shape="diamond", color="black", filled=True, size=70).encode(y="published:Q")
        spread = "Whiskers are one standard deviation over the three budgets. Diamonds are the published means."

    titled = [
        (first, "Figure 1. A threshold on the score is a timer", "Each threshold meets the curve at one age."),
        (second, "Figure 2. The optimum (points) and the square-root law (line)", f"Both axes are logarithmic.{slope}"),
        (third, "Figure 3. Realized saving at matched spend", spread),
    ]
    return [
        vl_convert.vegalite_to_svg(figure.properties(title=alt.Title(title, subtitle=note, anchor="start")).to_dict())
        for figure, title, note in titled
    ]
