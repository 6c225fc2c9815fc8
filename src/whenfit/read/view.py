"""The one function that makes a view of the past. Nothing later than `as_of` gets through it."""

import polars as pl

from whenfit.core import words
from whenfit.core.errors import InputError
from whenfit.core.periods import DAY, MICROSECOND, to_clock, to_instant, to_iso
from whenfit.core.settings import Settings
from whenfit.core.view import Column, Scope, View
from whenfit.read.config import Request
from whenfit.read.features import read_features, values_of
from whenfit.read.numbers import Numbers, refuse_rows
from whenfit.read.outcomes import join_labels, read_classes, read_labels
from whenfit.read.roles import Roles, as_text, find_roles, segment_name
from whenfit.read.survey import infer_period, infer_task, lay_periods, list_segments, survey
from whenfit.read.tables import Table, open_table
from whenfit.read.times import read_instants

_NUMBERS = ("prediction", "lower", "upper", "weight")


def read_view(request: Request) -> View:
    settings = request.settings
    as_of = None if settings.as_of is None else to_instant(settings.as_of, settings.timezone)
    log = open_table(request.log, "log", settings.encoding)
    roles = find_roles(log, settings, has_labels=request.labels is not None)
    rows, columns, notes = _canonical_rows(log, roles, settings, as_of, has_labels=request.labels is not None)
    is_forecast = "issued_at" in roles.columns or settings.task == "forecast"
    labels = log
    if request.labels is not None:
        labels = open_table(request.labels, "labels", settings.encoding)
        rows, join_notes = join_labels(rows, *read_labels(labels, log, roles, settings, as_of), labels.name)
        notes += join_notes
    if "known" in rows.collect_schema() and not is_forecast:
        _refuse_early_outcomes(rows, labels.name, settings)
    rows = _hide_unknown_outcomes(rows, settings, as_of)
    if log.is_small:
        rows = rows.collect().lazy()

    found = survey(rows)
    if found is None:
        fault = f"no prediction was made before as_of, {to_iso(as_of or 0)}."
        raise InputError(log.name, fault, "Choose a later --as-of, or leave it out.")
    segments = list_segments(rows.select("name", pl.col(r"^part\d+$")), roles.segment, log.name)
    code = pl.col("name").cast(pl.Enum(segments["segment"]), strict=False).to_physical().alias("segment")
    now = max(found.last_made, found.last_known) + 1 if as_of is None else as_of
    log_end = found.last_made + 1 if as_of is None else as_of
    unit = settings.period or infer_period(found)
    task = infer_task(found, settings, is_forecast or "lower" in roles.columns, log.name)
    # A forecast's outcomes run on past the last issue; anything else is dated by its prediction.
    last = (now if "issued_at" in roles.columns else log_end) - 1
    delay_is_known = "known" in rows.collect_schema()
    if found.has_outcomes and not delay_is_known:
        notes.append("Outcomes count as known at once, since neither actual_at nor label_delay is given.")
    if now - log_end > DAY:
        ended = words.day(to_clock(found.last_made, settings.timezone))
        notes.append(f"Predictions end on {ended}, before the last outcomes. Give as_of to check volume since.")
    scope = Scope(
        task=task,
        as_of=now,
        log_end=log_end,
        log_start=found.first,
        grain=found.grain,
        periods=lay_periods(found.first, last, unit, settings.timezone, len(segments), log.name),
        segments=segments,
        columns=columns,
        actual=settings.actual or roles.columns.get("actual", "actual"),
        threshold=0.5 if settings.threshold is None and task == "classifier" else settings.threshold,
        level=settings.level,
        delay_is_known=delay_is_known,
        notes=tuple(notes),
    )
    reference = None if request.reference is None else _read_reference(request, roles, columns, code)
    rows = rows.with_columns(code).drop("name", pl.col(r"^part\d+$"))
    return View(scope, rows.collect().lazy() if log.is_small else rows, found.rows, reference)


def _canonical_rows(
    log: Table, roles: Roles, settings: Settings, as_of: int | None, *, has_labels: bool
) -> tuple[pl.LazyFrame, tuple[Column, ...], list[str]]:
    named = roles.columns

    def instants(role: str) -> pl.Expr:
        return read_instants(log, named[role], role, settings, required=role in ("time", "issued_at"))

    values = {"time": instants("time")}
    values["made"] = instants("issued_at") if "issued_at" in named else values["time"]
    visible = pl.lit(True) if as_of is None else values["made"] < as_of
    for role, key in (("trained_through", "trained"), ("actual_at", "known")):
        if role in named:
            values[key] = instants(role)
    maybe_numbers = [named[role] for role in (*_NUMBERS, "actual", "decision") if role in named]
    numbers = Numbers(log, [*maybe_numbers, *(roles.features if log.is_text else ())], settings.decimal)
    values |= {role: numbers.strict(named[role], role).fill_nan(None) for role in _NUMBERS if role in named}
    if "weight" in named:
        is_wrong = visible & ~values["weight"].is_between(0, 1e100).fill_null(False)
        refuse_rows(log, named["weight"], is_wrong, "a weight of zero or more", "Correct it, or leave --weight out.")
    values["actual"] = pl.lit(None, pl.Float64)
    for role in ("decision",) if has_labels else ("decision", "actual"):
        if role in named:
            arrived = role == "actual" and as_of is not None and "known" in values
            seen = visible & (values["known"] <= as_of) if arrived else visible
            values[role] = read_classes(log, named[role], role, settings, numbers, seen).fill_nan(None)
    if "id" in named:
        values["id"] = pl.col(named["id"]) if log.schema[named["id"]].is_integer() else as_text(log, named["id"])
    values["name"] = segment_name(log, roles.segment)
    if "model_version" in named and "trained" not in values:
        # A version cannot have been trained on anything after its first prediction.
        version = as_text(log, named["model_version"])
        first_use = values["made"].min().over(*roles.segment, named["model_version"])
        values["trained"] = pl.when(version.is_not_null()).then(first_use - 1)
    values |= {f"part{index}": as_text(log, column) for index, column in enumerate(roles.segment)}
    features = read_features(log, roles.features, settings, numbers, visible)
    rows = log.frame.select(**values, **features.values)
    if as_of is not None:
        rows = rows.filter(pl.col("made") < as_of)
    return rows, (*features.columns, Column(named["prediction"], "prediction", numeric=True)), features.notes


def _refuse_early_outcomes(rows: pl.LazyFrame, place: str, settings: Settings) -> None:
    # A day's grace, since arrivals are often dated without a time.
    early = rows.filter(pl.col("known") < pl.col("made") - DAY, pl.col("actual").is_not_null())
    has_id = "id" in rows.collect_schema()
    many, first = early.select(pl.len(), pl.col("id" if has_id else "made").min()).collect().row(0)
    if many:
        raise InputError(
            place,
            f"outcomes arrive before their predictions in {words.counted(many, 'row')} "
            f"(first: {f'id {first}' if has_id else to_iso(first)}).",
            f'Check that --actual-at names the arrival column; it is now "{settings.actual_at or "actual_at"}".',
        )


def _hide_unknown_outcomes(rows: pl.LazyFrame, settings: Settings, as_of: int | None) -> pl.LazyFrame:
    time = pl.col("time")
    assumed = time + (settings.label_delay // MICROSECOND if settings.label_delay else 0)
    if "known" in rows.collect_schema():
        rows = rows.with_columns(known=pl.max_horizontal(pl.col("known").fill_null(assumed), time))
    elif settings.label_delay is not None:
        rows = rows.with_columns(known=assumed)
    if as_of is None:
        return rows
    is_known = time < as_of
    if "known" in rows.collect_schema():
        is_known &= pl.col("known") <= as_of
    return rows.with_columns(actual=pl.when(is_known).then("actual"))


def _read_reference(request: Request, roles: Roles, columns: tuple[Column, ...], code: pl.Expr) -> pl.LazyFrame:
    settings = request.settings
    table = open_table(request.reference, "reference", settings.encoding)
    shared = {name: column for column in columns if (name := table.find(column.name))}
    if not shared:
        wanted = words.listed([column.name for column in columns])
        raise InputError(table.name, "it has none of the log's columns.", f"A reference needs some of {wanted}.")
    numbers = Numbers(table, [name for name, column in shared.items() if column.numeric], settings.decimal)
    values = {column.key: values_of(table, name, column, numbers) for name, column in shared.items()}
    frame = table.frame
    if settings.as_of and (time := table.find(roles.columns.get("issued_at", roles.columns["time"]))):
        made = read_instants(table, time, "time", settings)
        frame = frame.filter((made < to_instant(settings.as_of, settings.timezone)).fill_null(True))
    if not any(map(table.find, roles.segment)):
        return frame.select(**values)
    return frame.select(**values, name=segment_name(table, roles.segment)).select(code, *values).drop_nulls("segment")
