"""`whenfit.demo`."""

from pathlib import Path

from whenfit.api.arguments import FilePath
from whenfit.api.plan import plan
from whenfit.example.project import write_project
from whenfit.report.plan import Plan


def demo(*, out: FilePath = "whenfit-demo") -> Plan:
    """Write a generated example project to `out`. Every verdict appears in it.

    Returns:
        The project's `Plan`.

    Example:
        >>> import whenfit
        >>> whenfit.demo(out="demo").to_frame()["verdict"].n_unique()
        7
    """
    found = plan(config=write_project(Path(out)))
    found.to_html(Path(out) / "report.html")
    return found
