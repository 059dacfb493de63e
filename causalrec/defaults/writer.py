"""Adds statements, written as text, to a graph."""

from dataclasses import replace
from itertools import count

from causalrec.resolve import resolve
from causalrec.resolve.graph import Graph
from causalrec.syntax import parse, tree


def statements(text: str) -> tuple[tree.Statement, ...]:
    """The text as statements without spans, since it stands on no line of the user's file."""

    def without_span(part: tree.Syntax) -> tree.Syntax | None:
        return tree.rewrite(replace(part, span=None), without_span) if part.span else None

    return tuple(tree.rewrite(each, without_span) for each in parse(text, "<default>").statements)


def extended(graph: Graph, added: tuple[tree.Statement, ...]) -> Graph:
    """The graph with one train block, in which added steps come before the written ones."""
    every = (*graph.program.statements, *added)
    blocks = [each for each in (*added, *graph.program.statements) if isinstance(each, tree.Train)]
    rest = tuple(each for each in every if not isinstance(each, tree.Train))
    steps = sorted(
        (step for block in blocks for step in block.steps),
        key=lambda step: not isinstance(step, tree.Setting),
    )
    train = (tree.Train(tuple(steps)),) if blocks else ()
    return resolve(replace(graph.program, statements=rest + train))


def unused_name(graph: Graph, wish: str) -> str:
    options = (f"{wish}{number}" if number > 1 else wish for number in count(1))
    return next(name for name in options if name not in graph.nodes and name not in graph.lets)
