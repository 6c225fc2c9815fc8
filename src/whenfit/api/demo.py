"""`whenfit.demo`."""

import os
from pathlib import Path

from whenfit.api.plan import plan
from whenfit.example.project import write_project
from whenfit.report.plan import Plan


def demo(*, out: str | os.PathLike[str] = "whenfit-demo") -> Plan:
    """Write a generated example project to `out`, and return its plan. Every verdict appears in it."""
    found = plan(config=write_project(Path(out)))
    found.to_html(Path(out) / "report.html")
    return found
