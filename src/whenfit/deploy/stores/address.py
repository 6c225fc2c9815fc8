"""The setting `store` into a store."""

from importlib.metadata import entry_points

from whenfit.config.errors import InputError
from whenfit.deploy.stores.folder import Folder
from whenfit.deploy.stores.registry import PREFIX, Registry
from whenfit.deploy.stores.store import Store

_GROUP = "whenfit.stores"
"""Entry points named for a URL's scheme. Each takes the address and returns a `Store`."""


def open_store(address: str) -> Store:
    if address.startswith(PREFIX):
        return Registry(address)
    scheme, is_url, _ = address.partition("://")
    if not is_url:
        return Folder(address)
    if scheme not in (installed := entry_points(group=_GROUP)).names:
        # The address is not quoted, since it may hold a password.
        repair = f'Give a folder, or "{PREFIX}NAME" for an MLflow registry.'
        raise InputError("store", "it is a URL, and no installed package keeps models at such an address.", repair)
    store: Store = installed[scheme].load()(address)
    return store
