"""Whether the log can tell what a position does from what the items in it do."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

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
    known = columns[0].known
    pairs = (items[known], columns[0].codes[known])
    shown = sparse.csr_array((np.ones(known.sum()), pairs))
    rows, places = shown.sum(1), np.diff(shown.indptr)
    if (repeated := rows[rows > 1].sum()) < FEWEST_ROWS:
        return
    moving = float(rows[places > 1].sum() / repeated)
    text = f"{moving:.0%} of the rows of repeated items are of an item that changes position"
    yield Figure("position_changes", node, text, {"share": moving})
    confused = f"so the effect of {node} cannot be told from that of the items"
    if moving < LEAST_MOVING:
        yield Diagnostic("warning", f"items hardly ever change position, {confused}", span, _CURE)
    elif (apart := _first_apart(shown[rows > 1])) is not None:
        top, other = columns[0].values[list(apart)]
        message = f"no chain of moving items links positions {top:g} and {other:g}, {confused}"
        yield Diagnostic("warning", message, span, _CURE)


def _first_apart(shown: sparse.csr_array) -> tuple[int, int] | None:
    """Two well-filled positions that no item, or chain of items, has both been in."""
    groups = connected_components(shown.T @ shown, directed=False)[1]
    filled = np.flatnonzero(shown.sum(0) >= FEWEST_ROWS)
    apart = filled[groups[filled] != groups[filled[:1]]]
    return (filled[0], apart[0]) if len(apart) else None
