"""Reads and writes DOT, with the Graphviz library inside pygraphviz's wheel."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from tempfile import TemporaryFile
from threading import Lock

import networkx as nx

from causalrec.diagnostics import DataError
from causalrec.interop.quoting import decoded, pairs, quoted

COPY = "copy"
"""The attribute of a node that a picture draws for a second time."""

_NODE_KEYS = f"role columns observed latent selected exposure outcome bidirected style label {COPY}"
_EDGE_KEYS = "dir arrowhead arrowtail bidirected style"
_STDERR_LOCK = Lock()


def read(text: str, name: str) -> nx.MultiDiGraph:
    import pygraphviz

    try:
        with complaints() as said:
            parsed = pygraphviz.AGraph().from_string(text.encode())
    except pygraphviz.DotError:
        reason = said[0].removeprefix("Error:").strip() if said else "it holds no graph"
        raise DataError(f"{name} is not DOT: {reason}") from None
    if not parsed.directed:
        raise DataError(f"{name} is not a directed graph", "write digraph, and -> for each edge")
    nodes = {str(node): _stated(node.attr, _NODE_KEYS) for node in parsed.nodes()}
    names = _names({node: stated for node, stated in nodes.items() if COPY not in stated})
    drawing = nx.MultiDiGraph(**_stated(parsed.graph_attr, "statements"))
    drawing.add_nodes_from((name, nodes[node]) for node, name in names.items())
    for edge in parsed.edges():
        stated = _stated(edge.attr, _EDGE_KEYS)
        if set(edge) <= names.keys() and "invis" not in stated.get("style", ""):
            drawing.add_edge(*(names[end] for end in edge), **stated)
    return drawing


def write(dag: nx.DiGraph) -> str:
    lines = pairs(dag.graph)
    for node, attributes in dag.nodes(data=True):
        look = {"style": "dashed"} if attributes["role"] == "latent" else {}
        lines.append(f"{quoted(node)} [{', '.join(pairs(attributes | look))}]")
    lines += [f"{quoted(cause)} -> {quoted(effect)}" for cause, effect in dag.edges]
    return "digraph {\n" + "".join(f"  {line};\n" for line in lines) + "}\n"


@contextmanager
def complaints() -> Iterator[list[str]]:
    """Graphviz writes to stderr from C. The list has those lines once the block has ended."""
    lines: list[str] = []
    with _STDERR_LOCK, TemporaryFile() as captured:
        stderr = os.dup(2)
        os.dup2(captured.fileno(), 2)
        try:
            yield lines
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)
            captured.seek(0)
            lines += captured.read().decode(errors="replace").splitlines()


def _stated(attributes: Mapping[str, str], keys: str) -> dict[str, str]:
    """Asks for each key, since a listing leaves out what a node or an edge has by default."""
    return decoded({key: value for key in keys.split() if (value := attributes.get(key))})


def _names(nodes: Mapping[str, Mapping[str, str]]) -> dict[str, str]:
    """A tool that numbers its nodes keeps their names in the labels."""
    labels = {node: stated.get("label", "\\N") for node, stated in nodes.items() if node.isdigit()}
    uses = Counter([*labels.values(), *nodes, "\\N"])
    return {node: labels[node] if uses[labels.get(node, "")] == 1 else node for node in nodes}
