"""Attribute lists, which dagitty and DOT write alike."""

import re
from collections.abc import Mapping
from urllib.parse import quote, unquote

_OUR_TEXT = ("columns", "statements")
_UNQUOTABLE = re.compile(r"[%\\\x00-\x1f\x7f]")


def quoted(text: str) -> str:
    """Neither language can escape a backslash, so that and its like are percent-encoded."""
    return '"' + _UNQUOTABLE.sub(lambda found: quote(found[0]), text).replace('"', '\\"') + '"'


def pairs(attributes: Mapping[str, object]) -> list[str]:
    return [
        f"{key}={quoted('true' if value is True else str(value))}"
        for key, value in attributes.items()
    ]


def decoded(attributes: Mapping[str, str]) -> dict[str, str]:
    return {key: unquote(text) if key in _OUR_TEXT else text for key, text in attributes.items()}
