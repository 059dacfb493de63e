"""The graphs that come with the package."""

import re
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from causalrec.resources import shipped_graphs


class ShippedGraph(NamedTuple):
    name: str
    bias: str
    summary: str


def list_graphs() -> list[ShippedGraph]:
    """Each one's name, its kind of bias, and the first sentence of its comment."""
    return [
        ShippedGraph(name, path.parent.name, _first_sentence(path))
        for name, path in shipped_graphs().items()
    ]


def _first_sentence(path: Path) -> str:
    lines = path.read_text(encoding="utf-8").splitlines()
    comment = " ".join(line[1:].strip() for line in takewhile(lambda s: s.startswith("#"), lines))
    return re.split(r"(?:(?<=[.?!])|(?<=[.?!]\"))\s+(?=[A-Z`])", comment)[0]
