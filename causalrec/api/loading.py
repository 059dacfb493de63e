"""A graph from text, from a file, or from another tool. A syntax error costs no networkx."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from causalrec import syntax
from causalrec.diagnostics import DataError, did_you_mean
from causalrec.interop import formats
from causalrec.resources import shipped_graphs

if TYPE_CHECKING:
    import networkx as nx

    from causalrec.api.graph import CausalGraph


def parse(text: str, name: str = "<graph>") -> CausalGraph:
    return _resolved(syntax.parse(text, name))


def load(graph: str | os.PathLike[str], *, serve: str | None = None) -> CausalGraph:
    """A file, or the shipped graph of that name where there is no such file.

    The file holds `.cgraph` text, unless its extension says dagitty or DOT.
    """
    path, shipped = Path(graph).expanduser(), shipped_graphs()
    if not path.is_file() and str(graph) in shipped:
        path, graph = shipped[str(graph)], f"{graph}.cgraph"
    try:
        text = syntax.read_source(path)
    except UnicodeDecodeError:
        raise DataError(f"{graph} is not UTF-8 text", "save it as UTF-8") from None
    except (FileNotFoundError, IsADirectoryError):
        hint = did_you_mean(path.stem, shipped) or "`causalrec graphs` lists the shipped ones"
        raise DataError(f"there is no graph file or shipped graph named {graph}", hint) from None
    except OSError as error:
        raise DataError(f"{graph} cannot be read: {error.strerror}") from None
    return _resolved(formats.read(text, str(graph), serve))


def from_networkx(graph: nx.DiGraph, *, serve: str | None = None) -> CausalGraph:
    """`serve` is a query, such as "E[Y | do(X)]". Without it, the graph's own marks give one."""
    from causalrec.interop import incoming

    return _resolved(incoming.from_networkx(graph, "the networkx graph", serve))


def from_dagitty(text: str, *, serve: str | None = None) -> CausalGraph:
    return _resolved(formats.read(text, "graph.dagitty", serve))


def from_dot(text: str, *, serve: str | None = None) -> CausalGraph:
    return _resolved(formats.read(text, "graph.dot", serve))


def _resolved(program: syntax.tree.Program) -> CausalGraph:
    from causalrec.api.graph import CausalGraph

    return CausalGraph(program)
