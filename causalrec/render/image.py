"""Lays out and renders the picture with the Graphviz engine inside pygraphviz's wheel."""

import sys

from causalrec.diagnostics import UsageError
from causalrec.identify import Finding, Verdict
from causalrec.interop.graphviz import complaints
from causalrec.render.dot import to_dot
from causalrec.resolve.graph import Graph

FORMATS = ("svg", "png", "pdf", "dot")

_PNG_SETTINGS = {"dpi": "144", "size": "100,100"}
"""Sharp on dense screens, and shrunk if need be to stay under Cairo's limit of 32,767 pixels."""


def draw(graph: Graph, format: str = "svg", finding: Verdict | Finding | None = None) -> bytes:
    """The contents of a picture file, with a whole query's verdict or one finding marked on it."""
    if format not in FORMATS:
        raise UsageError(f"cannot draw a graph as {format!r}", f"use one of {', '.join(FORMATS)}")
    source = to_dot(graph, finding)
    if format == "dot":
        return source.encode()

    import pygraphviz

    picture = pygraphviz.AGraph(string=source)
    if format == "png":
        picture.graph_attr.update(_PNG_SETTINGS)
    with complaints() as said:
        drawn = picture.draw(format=format, prog="dot")
    # The wheel's old Fontconfig complains of harmless settings on newer systems.
    sys.stderr.writelines(f"{line}\n" for line in said if not line.startswith("Fontconfig warning"))
    return drawn
