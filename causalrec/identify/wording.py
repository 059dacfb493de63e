"""Nodes and paths as they appear in messages."""

from collections.abc import Sequence
from itertools import pairwise

import networkx as nx

_LONGEST_LIST = 8


def is_implicit(node: str) -> bool:
    """Whether the node is the hidden cause that `A <-> B` stands for."""
    return "<->" in node


def listed(names: Sequence[str], conjunction: str = "and") -> str:
    if len(names) > _LONGEST_LIST:
        names = [*names[: _LONGEST_LIST - 1], f"{len(names) - _LONGEST_LIST + 1} more"]
    *others, last = names
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def drawn(dag: nx.DiGraph, path: Sequence[str]) -> str:
    """The path in the language's own arrows, such as `X <- H -> Y` or `X <-> M -> Y`."""
    words = [path[0]]
    for before, node in pairwise(path):
        if not is_implicit(node):
            arrow = "<->" if is_implicit(before) else "->" if dag.has_edge(before, node) else "<-"
            words.append(f"{arrow} {node}")
    if len(words) > 2 * _LONGEST_LIST:
        words[_LONGEST_LIST:-_LONGEST_LIST] = ["..."]
    return " ".join(words)
