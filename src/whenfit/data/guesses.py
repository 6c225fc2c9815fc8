"""Which column probably plays which part, from names and values. Only `init` guesses, and it shows its reasons."""

import re
from itertools import combinations
from typing import Any

import polars as pl
import polars.selectors as cs

from whenfit.config.errors import InputError
from whenfit.config.settings import Settings
from whenfit.config.words import listed
from whenfit.data.columns.classes import read_classes
from whenfit.data.columns.features import read_features
from whenfit.data.columns.numbers import Numbers, is_missing, is_textual
from whenfit.data.columns.roles import as_text, implied_prediction
from whenfit.data.columns.times import read_instants
from whenfit.data.layouts.inputs import Inputs
from whenfit.data.sources.tables import Table

_SAMPLE = 20_000
_MOST_KEYS = 6
# Words in a column's name, the most telling first.
_WORDS = {
    "actual_at": "label labelled labeled outcome actual truth resolved observed known arrived arrival settled",
    "trained_through": "trained training train fitted",
    "issued_at": "issued issue cutoff origin vintage",
    "time": "scored predicted prediction timestamp ts time datetime event target date ds",
    "prediction": "proba probability prob prediction yhat forecast predicted pred score p point estimate",
    "actual": "actual actuals label truth outcome target observed observation true y",
    "lower": "lower lo low",
    "upper": "upper hi high",
    "id": "id uuid key",
    "segment": "region country market city store shop site location tenant product channel state",
}
_STAMPED = {"time", "timestamp", "ts", "datetime", "date", "ds", "day", "at", "epoch", "cutoff"}
_DATE_DIGITS = r"\d\D+\d|\d{4}"
_STEPS = ("step", "t", "ds", "period", "week", "day", "month", "year")
_VERSION = re.compile(r"(?i)(model[ _-]?)?version")


def _words_of(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]


def _named(role: str, columns: list[str]) -> list[str]:
    """The columns that have one of the role's words; first those that are nothing else."""
    known = _WORDS[role].split()
    ranks = {name: [known.index(word) for word in _words_of(name) if word in known] for name in columns}
    return sorted(filter(ranks.get, columns), key=lambda name: (name.lower() not in known, min(ranks[name])))


def _sampled(table: Table) -> Table:
    """Without the columns whose type suits no role."""
    plain = cs.numeric() | cs.by_dtype(pl.String, pl.Categorical, pl.Enum, pl.Boolean, pl.Date, pl.Datetime, pl.Null)
    rows = table.frame.select(plain).gather_every(table.rows // _SAMPLE + 1).collect()
    return Table(table.name, rows.lazy(), rows.schema, table.is_text, len(rows))


class Guesses:
    """Fills in the roles that neither the user, nor a column's name, nor a layout has settled."""

    def __init__(self, inputs: Inputs) -> None:
        self._inputs, self._log = inputs, _sampled(inputs.log)
        self._labels = inputs.labels and _sampled(inputs.labels)
        self._distinct: dict[str, int] = self._log.frame.select(pl.all().n_unique()).collect().row(0, named=True)
        self.reasons: dict[str, str] = {}
        self.notes: list[str] = []
        self.classes: list[str] = []
        """Where the outcome is one of two names. The first is tried as the positive one."""
        self._times()
        self._keys()
        self._amounts()
        self._outcome()
        self._segment()

    @property
    def settings(self) -> Settings:
        return self._inputs.settings

    def _free(self) -> list[str]:
        return [name for name in self._inputs.unplaced() if name in self._log.schema]

    def _column(self, role: str, table: Table | None = None) -> str | None:
        return (table or self._log).find(getattr(self.settings, role) or role)

    def _propose(self, role: str, candidates: list[Any], reason: str, table: Table | None = None) -> None:
        if candidates and not getattr(self.settings, role) and not (table or self._log).find(role):
            self._inputs, self.reasons[role] = self._inputs.implying(**{role: candidates[0]}), reason

    def _dates(self, table: Table, columns: list[str]) -> list[str]:
        def is_dated(name: str) -> bool:
            try:
                instants = read_instants(table, name, "time", self.settings)
            except InputError as error:
                # An unclear order of day and month is asked about later.
                return "month first" in error.fault
            return bool(table.frame.select(instants.count()).collect().item())

        def may_be_dated(name: str) -> bool:
            """Many an amount would pass for a time stamp. Trying every format is slow, so labels are not tried."""
            if _STAMPED & {*_words_of(name)}:
                return True
            text = table.text(name)
            has_digits = text.str.contains(_DATE_DIGITS).any() | (self.settings.date_format is not None)
            is_number = text.cast(pl.Float64, strict=False).count() > 0
            return bool(table.frame.select(has_digits & ~is_number).collect().item())

        return [name for name in columns if may_be_dated(name) and is_dated(name)]

    def _times(self) -> None:
        if self._labels:
            added = self._dates(self._labels, [name for name in self._labels.schema if not self._log.find(name)])
            self._propose("actual_at", _named("actual_at", added) or added, "the labels' own date", self._labels)
        dates = self._dates(self._log, self._free())
        for role in ("actual_at", "trained_through", "issued_at"):
            if len(dates) > (self._column("time") is None):
                self._propose(role, _named(role, dates), "by its name")
                dates = [name for name in dates if name in self._free()]
        whole = [name for name in dates if not self._log.frame.select(pl.col(name).has_nulls()).collect().item()]
        steps = [name for name in self._free() if name.lower() in _STEPS]
        self._propose("time", _named("time", whole) or whole or steps, "when it was made, or what a forecast is about")

    def _keys(self) -> None:
        free = self._free()
        self._propose("model_version", list(filter(_VERSION.fullmatch, free)), "a change marks a refit")
        unique = [name for name in free if self._distinct[name] >= 0.99 * self._log.rows]
        if labels := self._labels:
            self._propose("id", [name for name in unique if labels.find(name)], "joins the labels")
        if self._labels is None or self._labels.find("id"):
            self._propose("id", _named("id", unique), "one for each row")

    def _numbers(self, columns: list[str]) -> pl.DataFrame:
        numbers = Numbers(self._log, columns, self.settings.decimal)
        features = read_features(self._log, tuple(columns), self.settings, numbers)
        values = [features.values[each.key].alias(each.name) for each in features.columns if each.numeric]
        return self._log.frame.select(values).collect().fill_nan(None)

    def _amounts(self) -> None:
        free = self._free()
        values = self._numbers([name for name in free if _named("prediction", [name]) or _is_end(name)])
        shares = [each.name for each in values if each.is_between(0, 1).all()]
        # A credit score is a feature, and a score of only 0 and 1 is a decision.
        likely = [name for name in values.columns if name in shares or _words_of(name)[1:] != ["score"]]
        likely = sorted(_named("prediction", likely), key=lambda name: values[name].n_unique() <= 2)
        if not implied_prediction(self._log, self.settings):
            self._propose("prediction", [name for name in likely if not _is_end(name)], "by its name")
        if (prediction := self._column("prediction")) is None:
            return
        ends = [_named(role, values.columns) for role in ("lower", "upper")]
        if all(ends) and len(point := self._numbers([prediction]).get_columns()):
            is_between = (values[ends[0][0]] <= point[0]) & (point[0] <= values[ends[1][0]])
            if is_between.sum() >= 0.9 * is_between.count() > 0:
                self._propose("lower", ends[0], "lies below the prediction")
                self._propose("upper", ends[1], "lies above it; set level if the interval is not 80%")

    def _outcome(self) -> None:
        if labels := self._labels:
            keys = (self.settings.actual_at, *map(labels.find, ("id", "actual_at", "time")))
            added = [name for name in labels.schema if not self._log.find(name) and name not in keys]
            self._propose("actual", _named("actual", added) or added[: len(added) == 1], "in the labels", labels)
        elif self._column("actual") is None:
            free = [name for name in self._free() if not _named("prediction", [name])]
            self._propose("actual", [name for name in _named("actual", free) if _is_all(name)], "by its name")
            tracked = [] if self.settings.actual else self._tracked(free)
            self._propose("actual", tracked, "the prediction tracks it: check that it is the outcome")
            self._propose("actual", _named("actual", free), "by a word in its name: check that it is the outcome")
        table = self._labels or self._log
        if (actual := self._column("actual", table)) and not implied_prediction(self._log, self.settings):
            self.classes = self._named_classes(table, actual)
            self._propose("positive", self.classes, "the class that is likelier where scores are high")

    def _tracked(self, columns: list[str]) -> list[str]:
        """The columns that the prediction is calibrated for, the best first."""
        prediction = self._column("prediction")
        if prediction is None or not len(points := self._numbers([prediction]).get_columns()):
            return []
        x, y = pl.col("x"), pl.col("y")
        misfit = ((pl.cov(x, y) / x.var() - 1).abs() + (x - y).mean().abs() / y.std()).fill_nan(None).fill_null(9)
        misfits = sorted(
            (self._log.frame.select(x=points[0], y=values).drop_nulls().select(misfit).collect().item(), name)
            for name in columns
            for positive in (None, *self._named_classes(self._log, name))
            if (values := self._as_outcome(self._log, name, positive)) is not None
        )
        return [name for misfit, name in misfits if misfit < 0.6]

    def _as_outcome(self, table: Table, name: str, positive: str | None = None) -> pl.Expr | None:
        settings = self.settings.model_copy(update={"positive": positive or self.settings.positive})
        try:
            return read_classes(table, name, "actual", settings, Numbers(table, [name], settings.decimal))
        except InputError:
            return None

    def _named_classes(self, table: Table, name: str) -> list[str]:
        if not is_textual(table.schema[name]) or self._as_outcome(table, name) is not None:
            return []
        text = table.text(name).str.to_lowercase()
        found = table.frame.select(text.filter(~is_missing(text)).unique().sort()).collect().to_series()
        return found.to_list() if len(found) == 2 else []

    def _segment(self) -> None:
        log, own = self._inputs.log, list(filter(None, [self._log.find("segment")]))
        if self.settings.segment is not None or (time := self._column("time")) is None:
            return
        free = self._free() + sorted(log.partitions)
        few = [name for name in free if 1 < self._distinct[name] <= self._log.rows / 10]
        numeric = self._numbers(few).columns
        keys = [name for name in few if name not in numeric or _named("segment", [name]) or _named("id", [name])]
        times = list(filter(None, [time, self._column("issued_at")]))
        if self._distinct.get(time, self._log.rows) <= self._log.rows / 2:
            for names in (names for size in range(4) for names in combinations(keys[:_MOST_KEYS], size)):
                key = pl.struct(*times, *(as_text(log, name) for name in (*own, *names)))
                if log.frame.select(key.hash().n_unique()).collect().item() >= 0.99 * log.rows:
                    if names:
                        self._inputs = self._inputs.implying(segment=(*names, *own))
                        self.reasons["segment"] = "each has one row at a time"
                    return
        ample = [name for name in keys if self._distinct[name] <= max(50, log.rows / 1000)]
        self._propose("segment", [(name,) for name in _named("segment", ample)], "by its name")
        if ample and not own and self.settings.segment is None:
            self.notes.append(f'For a verdict by group, add segment = "COLUMN". These could serve: {listed(ample)}.')


def _is_end(name: str) -> bool:
    return bool(_named("lower", [name]) or _named("upper", [name]))


def _is_all(name: str) -> bool:
    """Whether the name says nothing but that it is the outcome, as `y_true` does and `target_market` does not."""
    return set(_words_of(name)) <= {*_WORDS["actual"].split(), "ground", "value"}
