"""Whether the log can tell what a position does from what the items in it do."""

from collections.abc import Iterator

import networkx as nx
import numpy as np

from causalrec.diagnose.columns import Array
from causalrec.diagnose.remarks import Figure, Remark
from causalrec.diagnose.sample import Sample
from causalrec.diagnostics import Diagnostic

FEWEST_ROWS = 100
LEAST_MOVING = 0.05
_CURE = "swap or shuffle positions in a part of the traffic, or state the position curve yourself"


def check_position(sample: Sample, node: str) -> Iterator[Remark]:
    span, columns = sample.graph.nodes[node].span, sample.columns(node)
    if not columns:
        hint = f"bind {node} to the right column with --column {node}=..., or take it out"
        yield Diagnostic("warning", f"every row has the same position {node}", span, hint)
    items = sample.ids(sample.graph.item)
    if not columns or items is None:
        return
    (column,) = columns
    repeated = column.known & (np.bincount(items, column.known)[items] > 1)
    items, places = items[repeated], column.codes[repeated]
    if len(items) < FEWEST_ROWS:
        return
    homes = np.zeros(items.max() + 1, np.intp)
    homes[items] = places
    moving = float((np.bincount(items, places != homes[items]) > 0)[items].mean())
    text = f"{moving:.0%} of the rows of repeated items are of an item that changes position"
    yield Figure("position_changes", node, text, {"share": moving})
    confused = f"so the effect of {node} cannot be told from that of the items"
    if moving < LEAST_MOVING:
        yield Diagnostic("warning", f"items hardly ever change position, {confused}", span, _CURE)
    elif apart := _first_apart(places, homes[items]):
        top, other = column.values[apart]
        message = f"no chain of moving items links positions {top:g} and {other:g}, {confused}"
        yield Diagnostic("warning", message, span, _CURE)


def _first_apart(places: Array, homes: Array) -> list[int]:
    """Two well-filled positions that no chain of items links. A home is one of an item's places."""
    counts = np.bincount(places)
    moves = np.divmod(np.unique(places * len(counts) + homes), len(counts))
    links = nx.from_edgelist(np.transpose(moves).tolist())
    filled = np.flatnonzero(counts >= FEWEST_ROWS).tolist()
    linked = nx.node_connected_component(links, filled[0]) if filled else set()
    return next(([filled[0], place] for place in filled if place not in linked), [])
