"""Every option of `plan`, `monitor` and `explain`, checked once. docs/inputs.md describes them."""

import re
from collections.abc import Mapping
from datetime import date, datetime, timedelta
from typing import Annotated, Any, Literal, TypeVar, get_args
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import polars as pl
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    ValidationError,
)

from whenfit.config.errors import InputError, suggest

Period = Literal["hour", "day", "week", "month", "quarter"]
Task = Literal["classifier", "regression", "forecast"]

EVERY_OTHER = "*"
UNCORRECTED = "uncorrected"
"""Names the model's own prediction, and with an underscore leads the names of its other outputs."""
ROLES = (
    *("time", "prediction", "id", "actual", "actual_at", "trained_through", "model_version", "issued_at"),
    *("lower", "upper", "decision", "weight", "proxy", "pool", "uncorrected"),
)
"""The settings that name one column."""

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_DURATION = re.compile(r"(\d{1,6}(?:\.\d+)?)\s*(s|seconds?|min|minutes?|h|hours?|d|days?|w|weeks?)")


def _duration(value: Any) -> timedelta:
    if isinstance(value, str) and (match := _DURATION.fullmatch(value.strip().lower())):
        value = timedelta(**{_UNITS[match[2][0]]: float(match[1])})
    elif value in (0, "0"):
        value = timedelta(0)
    if not isinstance(value, timedelta) or not timedelta(0) <= value <= timedelta(days=36500):
        raise ValueError("it should be a length of time with its unit, such as 36h, 14d or 2w")
    return value


def _instant(value: Any) -> datetime:
    if isinstance(value, datetime):
        return value
    if isinstance(value, date):
        return datetime(value.year, value.month, value.day)
    try:
        return datetime.fromisoformat(str(value).strip())
    except ValueError:
        raise ValueError("it should be a date or time such as 2024-07-29 or 2024-07-29T06:00Z") from None


def _instant_or_step(value: Any) -> datetime | int:
    return int(value) if re.fullmatch(r"-?\d{1,6}", str(value)) else _instant(value)


def _zone(name: str) -> str:
    try:
        ZoneInfo(name)
        pl.Series(dtype=pl.Datetime).dt.replace_time_zone(name)
    except (ZoneInfoNotFoundError, ValueError, OSError, pl.exceptions.ComputeError):
        raise ValueError("it should be a time zone such as UTC or Europe/Lisbon") from None
    return name


def _names(value: Any) -> Any:
    return [name.strip() for name in value.split(",") if name.strip()] if isinstance(value, str) else value


def _named(value: Any) -> Any:
    """A mapping, which a flag gives as a=1,b=2."""
    if isinstance(value, str) and "=" in value:
        return {name.strip(): each.strip() for name, _, each in (pair.rpartition("=") for pair in _names(value))}
    return {str(name): each for name, each in value.items()} if isinstance(value, Mapping) else value


def _pairs(value: Any) -> Any:
    """By segment. One value alone, or one under the name *, stands for every segment that is not named."""
    return named if isinstance(named := _named(value), Mapping) else {EVERY_OTHER: value}


Duration = Annotated[timedelta, BeforeValidator(_duration)]
Instant = Annotated[datetime, BeforeValidator(_instant)]
Zone = Annotated[str, AfterValidator(_zone)]
Share = Annotated[float, Field(gt=0, lt=1)]
Names = Annotated[tuple[str, ...], BeforeValidator(_names)]


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class Accepted(Frozen):
    """A step in a feed that the user declares to be the new normal."""

    since: Instant
    columns: Names = ()
    segments: Names = ()


class Span(Frozen):
    """From `since` to the end of the day `until`, or that one day; in the named segments, or in all."""

    since: Instant
    until: Instant | None = None
    segments: Names = ()


class Event(Span):
    """Something known to be out of the ordinary."""

    name: str
    skip_refit: bool = True


class Assumption(Span):
    """Something that a model was told to assume. It is in force until `until`, or for good."""

    name: str
    reason: str = ""
    review: Instant | None = None
    effect: str | None = None
    """The column that holds what it added to each prediction."""


class Prices(Frozen):
    """In one currency."""

    loss: PositiveFloat = 1
    refit: NonNegativeFloat = 0
    respecify: NonNegativeFloat | None = None
    periods: int | None = Field(default=None, ge=1)
    """How far ahead costs are counted."""
    risk: float | None = Field(default=None, ge=0, le=1)
    """The chance that a new model is worse."""


class ErrorCosts(Frozen):
    """What each kind of wrong decision costs, in one currency."""

    false_positive: PositiveFloat
    false_negative: PositiveFloat


class Settings(Frozen):
    time: str | None = None
    prediction: str | None = None
    segment: Names | None = None
    id: str | None = None
    actual: str | None = None
    actual_at: str | None = None
    trained_through: str | None = None
    model_version: str | None = None
    issued_at: str | None = None
    lower: str | None = None
    upper: str | None = None
    decision: str | None = None
    weight: str | None = None
    proxy: str | None = None
    pool: str | None = None
    uncorrected: str | None = None
    classes: Annotated[dict[str, str], BeforeValidator(_named)] = {}
    """The column that holds each class's probability."""
    quantiles: Annotated[dict[Share, str], BeforeValidator(_named)] = {}
    features: Names | None = None
    categorical: Names = ()
    ignore: Names = ()

    task: Task | None = None
    positive: str | bool | int | None = None
    threshold: float | None = None
    loss: Any = None
    """A name, a function, or a reference to one. By default, the one that suits the data."""
    error_costs: Annotated[ErrorCosts | None, BeforeValidator(_named)] = None
    level: Share = 0.8
    label_delay: Duration | None = None
    proxy_delay: Duration = timedelta(0)

    as_of: Annotated[datetime | int, BeforeValidator(_instant_or_step)] | None = None
    period: Period | None = None
    timezone: Zone = "UTC"
    baseline: Literal["early", "rolling", "seasonal"] = "early"
    baseline_periods: int | None = Field(default=None, ge=1)
    accept: tuple[Accepted, ...] = ()
    events: tuple[Event, ...] = ()
    assumptions: tuple[Assumption, ...] = ()

    psi_threshold: PositiveFloat | None = None
    alerts_per_month: NonNegativeFloat | None = None
    past_incidents: tuple[Span, ...] = ()

    budget: float | None = Field(default=None, ge=0)
    banked: float = Field(default=0, ge=0)
    can_correct: bool = True
    weights: Annotated[dict[str, NonNegativeFloat], BeforeValidator(_pairs)] = {}
    costs: Annotated[dict[str, PositiveFloat], BeforeValidator(_pairs)] = {}
    models: Annotated[dict[str, str], BeforeValidator(_pairs)] = {}
    """The model that serves each segment, where several share one."""
    max_age: Duration | None = None
    cooldown: Duration | None = None
    prices: Annotated[Prices | None, BeforeValidator(_named)] = None

    layout: Literal["nixtla", "prophet", "nannyml", "hubverse", "sagemaker", "none"] | None = None
    date_format: str | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None


Options = TypeVar("Options", bound=Frozen)


def check_settings(given: Mapping[str, Any], place: str) -> Settings:
    return check_options(Settings, given, place)


def check_options(model: type[Options], given: Mapping[str, Any], place: str) -> Options:
    try:
        return model.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        name = ".".join(part for part in first["loc"] if isinstance(part, str))
        if first["type"] == "extra_forbidden":
            allowed = _fields_at(model, name.split(".")[:-1])
            repair = f"{suggest(name.rpartition('.')[2], allowed)}The settings are: {', '.join(allowed)}."
            raise InputError(place, f'there is no setting "{name}".', repair) from None
        if first["type"] == "missing":
            raise InputError(place, f"{name} is not given.", "Add it.") from None
        wanted = first["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        raise InputError(place, f"{name} cannot be {first['input']!r}.", f"Correct it: {wanted}.") from None


def _fields_at(model: type[Frozen], path: list[str]) -> list[str]:
    """The settings of a table within the settings, such as `events`."""
    if path and path[0] in model.model_fields:
        hint = model.model_fields[path[0]].annotation
        for inner in (hint, *get_args(hint)):
            if isinstance(inner, type) and issubclass(inner, Frozen):
                return _fields_at(inner, path[1:])
    return list(model.model_fields)
