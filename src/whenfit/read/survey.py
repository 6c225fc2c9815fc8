"""What a first narrow pass shows of a log: its span, its rhythm, its task and its segments."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from whenfit.core import words
from whenfit.core.errors import InputError
from whenfit.core.periods import DAY, HOUR, RHYTHMS, Periods, to_clock
from whenfit.core.settings import Period, Settings, Task

MOST_SEGMENTS = 200_000
MOST_CELLS = 30_000_000
MOST_PERIODS = 50_000


@dataclass(frozen=True)
class Survey:
    rows: int
    first: int
    last_made: int
    last_known: int
    grain: int
    scores_are_shares: bool
    outcome_range: tuple[float, float] | None
    """The lowest and highest early outcome, where no other value occurs among them."""
    has_outcomes: bool


def survey(rows: pl.LazyFrame) -> Survey | None:
    time, made, actual = pl.col("time"), pl.col("made"), pl.col("actual")
    known = pl.col("known") if "known" in rows.collect_schema() else time
    hours = (
        rows.group_by(hour=time // HOUR)
        .agg(
            rows=pl.len(),
            first=time.min(),
            last=time.max(),
            first_made=made.min(),
            last_made=made.max(),
            last_known=pl.when(actual.is_not_null()).then(known).max(),
            unlike_share=(~pl.col("prediction").is_between(0, 1)).sum(),
            labelled=actual.count(),
            low=actual.min(),
            high=actual.max(),
            classes=actual.is_in([-1.0, 0.0, 1.0, 2.0]).sum(),
        )
        .sort("hour")
        .collect()
    )
    if hours.is_empty():
        return None
    # A broken feed late in the log must not change what kind of model it is taken for.
    early = hours.filter(_is_early("rows"))
    first_outcomes = hours.filter(pl.col("labelled") > 0).filter(_is_early("labelled"))
    low, high = first_outcomes.select(pl.col("low").min(), pl.col("high").max()).row(0)
    are_classes = low is not None and first_outcomes["classes"].sum() >= 0.98 * first_outcomes["labelled"].sum()
    steps = np.diff(hours["first"].to_numpy())
    last_made = int(hours["last_made"].to_numpy().max())
    return Survey(
        rows=int(hours["rows"].sum()),
        first=min(hours["first"][0], int(hours["first_made"].to_numpy().min())),
        last_made=last_made,
        last_known=hours.select(pl.col("last_known").max().fill_null(last_made)).item(),
        grain=int(np.median(steps)) if len(steps) and (hours["first"] == hours["last"]).mean() == 1 else 0,
        scores_are_shares=early["unlike_share"].sum() <= 0.02 * early["rows"].sum(),
        outcome_range=(low, high) if are_classes else None,
        has_outcomes=low is not None,
    )


def _is_early(count: str) -> pl.Expr:
    return pl.col(count).cum_sum() - pl.col(count) < (pl.col(count).sum() / 3).clip(lower_bound=200)


def infer_task(found: Survey, settings: Settings, is_forecast: bool, place: str) -> Task:
    are_binary = found.outcome_range in ((0, 1), (0, 0), (1, 1))
    if settings.task == "classifier" or (settings.task is None and settings.positive is not None):
        if not found.scores_are_shares:
            fault = "a classifier's predictions must be probabilities between 0 and 1."
            raise InputError(place, fault, "Check --prediction, or convert scores and percentages to probabilities.")
        if found.has_outcomes and not are_binary:
            raise InputError(place, "the outcomes are not 0 and 1.", "Name the positive class with --positive.")
        return "classifier"
    if settings.task:
        return settings.task
    if found.scores_are_shares and (are_binary or not (found.has_outcomes or is_forecast)):
        return "classifier"
    if found.scores_are_shares and found.outcome_range in ((-1, 1), (1, 2)):
        fault = "the predictions look like probabilities, but the outcomes are not 0 and 1."
        raise InputError(place, fault, "Name the positive class with --positive, or pass --task regression.")
    if found.outcome_range == (0, 1) and not is_forecast and found.rows >= 200:
        fault = "the outcomes are 0 and 1, but the predictions are not probabilities."
        raise InputError(place, fault, "Convert them to probabilities between 0 and 1, or pass --task regression.")
    return "forecast" if is_forecast or found.grain else "regression"


def infer_period(found: Survey) -> Period:
    span = found.last_made - found.first
    if found.grain >= 28 * DAY:
        return "quarter" if found.grain >= 85 * DAY else "month"
    if found.grain >= 6 * DAY or span >= 54 * DAY:
        return "week"
    return "day" if found.grain >= 23 * HOUR or span >= 3 * DAY else "hour"


def lay_periods(first: int, last: int, unit: Period, timezone: str, segments: int, place: str) -> Periods:
    periods = (last - first) // RHYTHMS[unit].length + 1
    if periods > MOST_PERIODS or periods * segments > MOST_CELLS:
        span = f"{words.day(to_clock(first))} to {words.day(to_clock(last))}"
        raise InputError(
            place,
            f"{words.counted(segments, 'segment')} over {words.counted(periods, unit)}, from {span}, is past the "
            f"limit of {MOST_PERIODS:,} periods and {MOST_CELLS:,} segment-periods.",
            "Check for a stray date, or choose a longer --period.",
        )
    return Periods.spanning(first, last, unit, timezone)


def list_segments(values: pl.LazyFrame, columns: tuple[str, ...], place: str) -> pl.DataFrame:
    """`values` has each row's segment `name` and its separate values as `part0`, `part1` and so on."""
    found = values.unique().head(MOST_SEGMENTS + 1).collect().sort("name")
    if len(found) > MOST_SEGMENTS:
        fault = f"it has more than {MOST_SEGMENTS:,} segments, which is the limit."
        raise InputError(place, fault, f"Check that --segment does not name an id; it is now {','.join(columns)}.")
    if len(shared := found.filter(pl.col("name").is_duplicated())):
        fault = f'two different segments would both be named "{shared["name"][0]}".'
        raise InputError(place, fault, 'Rename one of them: "/" joins values, and "(missing)" stands for null.')
    parts = [pl.col(f"part{index}").alias(name) for index, name in enumerate(columns)]
    return found.select(segment="name", values=pl.struct(parts) if parts else None)
