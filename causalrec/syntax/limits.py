"""How large a graph may be. Later stages recurse over expressions, and rely on `DEPTH`."""

from collections.abc import Mapping

from causalrec.syntax import tree

CHARACTERS = 1_000_000
NODES = 10_000
EDGES = 200_000
BRACKETS = 50
DEPTH = 100
SIZE = 20_000
LATENT_CHAIN = 20
LAYERS = 1_000
WIDTH = 10_000_000
ERRORS = 50


def depth(syntax: tree.Syntax, named: Mapping[str, int]) -> int:
    """The most expressions that lie one inside another. A name in `named` is as deep as it says."""
    deepest, pending = 0, [(syntax, 0)]
    while pending:
        part, level = pending.pop()
        if isinstance(part, tree.Name):
            level += named.get(part.text, 0)
        level += isinstance(part, tree.Expr)
        deepest = max(deepest, level)
        pending += [(child, level) for child in tree.children(part)]
    return deepest


def size(syntax: tree.Syntax, named: Mapping[str, int]) -> int:
    """How many parts it has. A name in `named` has as many as it says."""
    parts = tree.walk(syntax)
    return sum(named.get(part.text, 1) if isinstance(part, tree.Name) else 1 for part in parts)
