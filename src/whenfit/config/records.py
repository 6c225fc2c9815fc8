"""The settings that are small tables of their own, such as an event."""

from pydantic import Field, NonNegativeFloat, PositiveFloat

from whenfit.config.values import Frozen, Instant, Names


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
