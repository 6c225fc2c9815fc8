"""The first rule: while a feed is broken, nothing else about the model can be trusted."""

import numpy as np

from whenfit.diagnose.checks.feed import Feed
from whenfit.diagnose.facts import Facts, ragged
from whenfit.diagnose.rules.rule import RuleMatch, VerdictRule
from whenfit.stats.arrays import count_true


def feed_rule(feed: Feed) -> VerdictRule:
    size, faulty = len(feed.faults), np.flatnonzero(feed.faults).tolist()
    cause, since = np.full(size, "", dtype=object), np.zeros(size, dtype=np.intp)
    for segment in faulty:
        cause[segment], since[segment] = feed.faults[segment][0].cause, feed.faults[segment][0].since
    facts = Facts.of("broken_feed", faults=feed.faults)
    columns = ragged(((segment, feed.columns(segment)) for segment in faulty), size)
    matches = [RuleMatch(name, cause == name, facts, since, columns=columns) for name in sorted(set(cause) - {""})]
    return VerdictRule("feed", "fix", matches, Facts.of("sound_feed", spoilt_periods=count_true(feed.broken)))
