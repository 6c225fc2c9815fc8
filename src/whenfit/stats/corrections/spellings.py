"""A segment, category or version is the same whether it comes from a text file or from a typed column."""

import re

_DRESSED = re.compile(r"(?<![^/])(?:(-?\d+)\.0+|(True|TRUE|False|FALSE))(?![^/])")


def plain_spelling(name: str) -> str:
    """As a typed column is spelt: 7 for 7.0, and true for True, in each part of the name."""
    return _DRESSED.sub(lambda found: found[1] or found[2].lower(), name)


def with_plain_spellings(codes: dict[str, float]) -> dict[str, float]:
    return {plain_spelling(name): code for name, code in codes.items()} | codes
