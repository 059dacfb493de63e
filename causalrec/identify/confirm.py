"""A second opinion from DoWhy on each set that a verdict reports."""

import sys
from collections.abc import Collection, Mapping
from functools import cached_property
from types import ModuleType
from typing import Any

import networkx as nx

from causalrec.identify.paths import separated, without_edges_from


def confirm_closed(
    dag: nx.DiGraph, causes: Collection[str], effects: Collection[str], given: Collection[str]
) -> None:
    """Has DoWhy check that `given` closes every back-door path from `causes` to `effects`."""
    if not given and separated(without_edges_from(dag, causes), causes, effects):
        return
    # DoWhy would split a bare string into letters, so it gets lists.
    check = load_dowhy().graph.check_valid_backdoor_set
    answer = check(_SingleVisitGraph(dag), list(causes), list(effects), list(given))
    if not answer["is_dseparated"]:
        raise RuntimeError(
            f"this is a bug in causalrec: DoWhy finds an open back-door path from {list(causes)} "
            f"to {list(effects)} given {list(given)}"
        )


def load_dowhy() -> ModuleType:
    """Importing DoWhy takes seconds, and replaces the hook that prints results in a REPL."""
    hook = sys.displayhook
    try:
        import dowhy.graph
    finally:
        sys.displayhook = hook
    return dowhy


class _SingleVisitGraph(nx.DiGraph):
    """The same graph, whose `pred` and `succ` hand out each node's neighbours only once.

    DoWhy's check is networkx's `is_d_separator`, which queues a node's neighbours again for each
    route to it: 2^n times on n layers. The repeats add nothing, so they can be left empty.
    """

    @cached_property
    def pred(self) -> "_FirstRead":
        return _FirstRead(self._pred)

    @cached_property
    def succ(self) -> "_FirstRead":
        return _FirstRead(self._succ)


class _FirstRead:
    def __init__(self, neighbours: Mapping[str, Mapping[str, Any]]) -> None:
        self._unread = dict(neighbours)

    def __getitem__(self, node: str) -> Mapping[str, Any]:
        return self._unread.pop(node, {})
