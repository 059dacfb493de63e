"""Which format a file's extension names."""

from __future__ import annotations

from importlib import import_module
from pathlib import PurePath
from types import ModuleType
from typing import TYPE_CHECKING

from causalrec.diagnostics import UsageError
from causalrec.syntax import parse, tree

if TYPE_CHECKING:
    from causalrec.resolve.graph import Graph

_FOREIGN = {".dagitty": "dagitty", ".dag": "dagitty", ".dot": "graphviz", ".gv": "graphviz"}


def read(text: str, name: str, serve: str | None = None) -> tree.Program:
    """A file with any other extension is `.cgraph` text."""
    if foreign := _foreign(name):
        from causalrec.interop.incoming import from_networkx

        return from_networkx(foreign.read(text.removeprefix("\ufeff"), name), name, serve)
    if serve is not None:
        raise UsageError(f"{name} already says what it serves", "edit its serve line")
    return parse(text, name)


def write(graph: Graph, name: str) -> str:
    if foreign := _foreign(name):
        from causalrec.interop.outgoing import to_networkx

        return foreign.write(to_networkx(graph))
    if not name.lower().endswith(".cgraph"):
        hint = f"end it in one of .cgraph, {', '.join(_FOREIGN)}; render draws pictures"
        raise UsageError(f"the name {name} does not say which format to write", hint)
    return graph.source.text


def _foreign(name: str) -> ModuleType | None:
    module = _FOREIGN.get(PurePath(name).suffix.lower())
    return import_module(f"causalrec.interop.{module}") if module else None
