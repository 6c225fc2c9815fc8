"""Opens the models that 0.2.0 stored. Their pickles name whenfit's classes by modules that have since gone."""

import pickle
from typing import Any

from whenfit.deploy.trainers.tags import tagged


class Version1Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        # Each class had the name that is now its tag.
        return tagged(name) if module.startswith("whenfit.") else super().find_class(module, name)
