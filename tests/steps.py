"""A fleet whose steps are taken by hand."""

import numpy as np
import polars as pl
from histories import Mean, instant

from whenfit.backtesting.models import CachedModels
from whenfit.data.request import read_request
from whenfit.deploy.decisions import DeploymentState, Version
from whenfit.deploy.policies.past import Past
from whenfit.deploy.project import make_loop, open_project
from whenfit.deploy.step import step


class Fleet:
    """Every segment starts with a model from week 4."""

    def __init__(self, rows, trainer=None, **settings):
        self.trainer = trainer or Mean()
        given = {"training": rows, "trainer": self.trainer, "period": "week", **settings}
        project = open_project(read_request(given, None, needs="training"))
        self.training = project.training
        self.loop = make_loop(project.request, self.training, CachedModels(project.trainer, self.training))
        self.standings = {n: DeploymentState(Version(self.training.fit_at(n, instant(4)))) for n in self.training.cases}

    def step(self, number, *proposals, money=np.inf, costs=None, **advice):
        costs = dict.fromkeys(self.standings, 1.0) | (costs or {})
        past = Past(
            instant(number), self.training.scope.periods, money, costs, self.standings, pl.DataFrame, lambda: advice
        )
        decisions = step(lambda past: proposals, past, self.loop)
        for each in decisions:
            self.standings = self.standings | {each.segment: self.standings[each.segment].after(each)}
        return decisions

    def serving(self, name="a"):
        return self.standings[name].serving


def kinds(decisions):
    return [(each.segment, each.kind) for each in decisions]
