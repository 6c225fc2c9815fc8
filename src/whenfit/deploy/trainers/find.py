"""The trainer that the settings name. Its own process loads it from here, without importing the planner."""

from pathlib import Path

from whenfit.config.loop import LoopSettings
from whenfit.config.plugins import load_plugin
from whenfit.deploy.trainers.adapt import as_trainer
from whenfit.deploy.trainers.protocol import Trainer


def find_trainer(settings: LoopSettings, folder: Path) -> Trainer:
    given = load_plugin(settings.trainer, "trainer") if isinstance(settings.trainer, str) else settings.trainer
    return as_trainer(given, folder, settings.fit_limit.total_seconds())
