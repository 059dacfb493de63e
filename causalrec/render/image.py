"""Lays out and renders the picture with the Graphviz engine inside pygraphviz's wheel."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryFile
from threading import Lock

from causalrec.diagnostics import UsageError
from causalrec.identify import Finding
from causalrec.render.dot import to_dot
from causalrec.resolve.graph import Graph

FORMATS = ("svg", "png", "pdf", "dot")

_PNG_SETTINGS = {"dpi": "144", "size": "100,100"}
"""Sharp on dense screens, and shrunk if need be to stay under Cairo's limit of 32,767 pixels."""

_STDERR_LOCK = Lock()


def draw(graph: Graph, format: str = "svg", finding: Finding | None = None) -> bytes:
    """The contents of a picture file."""
    if format not in FORMATS:
        raise UsageError(f"cannot draw a graph as {format!r}", f"use one of {', '.join(FORMATS)}")
    source = to_dot(graph, finding)
    if format == "dot":
        return source.encode()

    import pygraphviz

    picture = pygraphviz.AGraph(string=source)
    if format == "png":
        picture.graph_attr.update(_PNG_SETTINGS)
    with _without_font_warnings():
        return picture.draw(format=format, prog="dot")


@contextmanager
def _without_font_warnings() -> Iterator[None]:
    """The wheel's old Fontconfig complains, from C, of harmless settings on newer systems."""
    with _STDERR_LOCK, TemporaryFile() as captured:
        stderr = os.dup(2)
        os.dup2(captured.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)
            captured.seek(0)
            for line in captured:
                if not line.startswith(b"Fontconfig warning"):
                    os.write(2, line)
