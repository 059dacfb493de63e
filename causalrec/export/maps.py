"""The maps from a column's text to its codes."""

import re
from typing import TypedDict

import pyarrow as pa

from causalrec.encode.ids import Ids

_WHOLE = re.compile(r"-?(0|[1-9]\d*)")


class Map(TypedDict):
    """`values[code]` is the text with that code. `aliases` gives the codes of other spellings."""

    values: list[str | None]
    aliases: dict[str, int]


def id_map(ids: Ids) -> Map:
    """Ids are spelled as the log spelled them. They are also found as the encoder reads them."""
    texts = ids.texts.to_pylist()
    written = list(map(str, ids.raw.to_pylist()))
    spellings = enumerate(zip(texts, written, strict=True), 1)
    taken = set(written)
    aliases = {text: code for code, (text, _) in spellings if text not in taken}
    return {"values": [None, *written], "aliases": aliases}


def category_map(labels: pa.Array) -> Map:
    """The log's own spelling is not saved, so each that the encoder reads alike is an alias."""
    texts = labels.to_pylist()
    aliases = {
        alias: code for code, text in enumerate(texts, 1) for alias in _other_spellings(text)
    }
    for text in texts:
        aliases.pop(text, None)
    return {"values": [None, *texts], "aliases": aliases}


def _other_spellings(text: str) -> list[str]:
    if text in ("true", "false"):
        return [text.title(), text.upper()]
    return [f"{text}.0"] if _WHOLE.fullmatch(text) else []
