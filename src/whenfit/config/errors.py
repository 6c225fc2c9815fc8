"""The errors that users are meant to see."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

_PASSWORD = re.compile(r"(://[^\s:/]*:)\S*(?=@)|(password=)[^&\s]+")


class InputError(ValueError):
    """Bad input. The message gives the place, the fault and the repair."""

    def __init__(self, place: str, fault: str, repair: str) -> None:
        # A URL may turn up in any option, and be quoted back.
        place, fault, repair = (_PASSWORD.sub(r"\1\2***", part) for part in (place, fault, repair))
        super().__init__(place, fault, repair)
        self.place, self.fault, self.repair = place, fault, repair

    def __str__(self) -> str:
        return f"{self.place}: {self.fault}\n{self.repair}"


class Failure(Exception):
    """Sound input that could not be acted on, as when a disk is full or a ledger is out of reach."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A question naming the nearest known name, or nothing where none is near."""
    nearest = get_close_matches(name, list(known), n=1)
    return f'Did you mean "{nearest[0]}"? ' if nearest else ""


def flag(setting: str) -> str:
    return "--" + setting.replace("_", "-")
