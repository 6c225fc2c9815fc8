"""From a table of segments, and any evidence of change, to a fleet with rates."""

from dataclasses import dataclass
from datetime import date

from whenfit.allocation.amounts import Layout, check_instant
from whenfit.allocation.changes import Sightings, read_changes
from whenfit.allocation.fleet_table import CheckCounts, FleetTable
from whenfit.allocation.rates import rates_from_checks, rates_from_events, rates_from_gaps
from whenfit.config.errors import InputError
from whenfit.data.sources.tables import Source
from whenfit.stats.arrays import Array


@dataclass(frozen=True)
class ChangeLog:
    """A table of changes or checks, and the time that it covers."""

    changes: Source | None = None
    since: str | date | None = None
    until: str | date | None = None


def find_rates(table: FleetTable, watch: ChangeLog, layout: Layout) -> tuple[Array, list[str]]:
    """Each segment's changes per period, and notes on where they came from."""
    if watch.changes is None:
        if watch.since is not None or watch.until is not None:
            raise InputError("--since and --until", "they need a table of changes.", "Name one with --changes.")
        given = table.rates()
        if not isinstance(given, CheckCounts):
            return given, []
        return rates_from_checks(given.checks, given.changes, given.interval), ["Rates are estimated from checks."]
    since = None if watch.since is None else check_instant("since", watch.since)
    until = None if watch.until is None else check_instant("until", watch.until)
    evidence, notes = read_changes(watch.changes, table.segments, layout, since, until)
    if isinstance(evidence, Sightings):
        return rates_from_events(evidence.changes, evidence.watched), notes
    return rates_from_gaps(evidence.segment, evidence.gap, evidence.changed, len(table.segments)), notes
