"""A user's own code, named as "file.py:name" or "module:name"."""

import sys
from functools import reduce
from hashlib import sha256
from importlib import import_module, util
from pathlib import Path
from types import ModuleType
from typing import Any

from whenfit.config.errors import InputError, suggest


def anchored(reference: str, folder: Path) -> str:
    """The reference with any file in it taken as relative to `folder`."""
    home, _, name = reference.rpartition(":")
    return f"{folder / Path(home).expanduser()}:{name}" if home.endswith(".py") else reference


def load_plugin(reference: str, setting: str) -> Any:
    """Run the file or import the module, and return what it calls `name`. `setting` is the place in messages."""
    home, _, name = reference.rpartition(":")
    if not home or not name:
        raise InputError(setting, f'"{reference}" names no code.', 'Write it as "file.py:name" or "module:name".')
    if home.endswith(".py") and not Path(home).expanduser().is_file():
        raise InputError(setting, f"there is no file {home}.", "Correct the path.")
    try:
        module = _run_file(Path(home).expanduser().resolve()) if home.endswith(".py") else import_module(home)
    except (Exception, SystemExit) as error:
        fault = f"{home} cannot be imported ({type(error).__name__}: {error})."
        raise InputError(setting, fault, "Check that Python can import it in this environment.") from error
    try:
        return reduce(getattr, name.split("."), module)
    except AttributeError:
        raise InputError(setting, f'{home} has no "{name}".', f"{suggest(name, dir(module))}Correct it.") from None


def _run_file(path: Path) -> ModuleType:
    import cloudpickle

    # Named after the file alone, so that a pickled model still finds its class once the project has moved.
    name, source = f"whenfit_plugin_{path.stem.replace('.', '_')}", path.read_bytes()
    stamp = (path, sha256(source).digest())
    if getattr(sys.modules.get(name), "__stamp__", None) == stamp:
        return sys.modules[name]
    spec = util.spec_from_file_location(name, path)
    assert spec is not None
    module = sys.modules[name] = util.module_from_spec(spec)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # For the files beside it.
    exec(compile(source, path, "exec"), vars(module))
    vars(module)["__stamp__"] = stamp
    # Its classes go into each pickle, so a model outlives edits to the file and serves without it.
    cloudpickle.register_pickle_by_value(module)
    return module
