"""MLflow versions name this module as their loader, so it is part of a stored format."""

from whenfit.deploy.serving import load_pyfunc as _load_pyfunc

__all__ = ["_load_pyfunc"]
