"""How much bias there is to correct."""

from collections.abc import Iterator

import numpy as np

from causalrec.diagnose.columns import Array
from causalrec.diagnose.nodes import positions
from causalrec.diagnose.remarks import Figure
from causalrec.diagnose.sample import Sample
from causalrec.metrics import gini
from causalrec.resolve.graph import Role
from causalrec.schema import Number

MOST_POSITIONS = 10


def measure_bias(log: Sample, random: Sample | None) -> Iterator[Figure]:
    graph = log.graph
    if graph.item and (items := log.ids(graph.item)) is not None:
        yield _popularity(graph.item, items, log.schema.items)
    for name, node in graph.nodes.items():
        if node.role is Role.OUTCOME and not node.is_logged and _is_number(log, name):
            yield from (_by_position(log, name, each) for each in positions(graph, log.schema))
            if random is not None and _is_number(random, name):
                yield _against_random(name, _numbers(log, name), _numbers(random, name))


def _popularity(node: str, items: Array, catalogue: int) -> Figure:
    head = -(-catalogue // 10)
    share = float(np.sort(np.bincount(items))[-head:].sum() / len(items))
    index = gini(items[None], catalogue).value
    text = (
        f"the top {head:,} of {catalogue:,} items have {share:.0%} of the rows (Gini {index:.2f})"
    )
    return Figure("popularity", node, text, {"top_tenth": share, "gini": index})


def _by_position(log: Sample, outcome: str, node: str) -> Figure:
    places, values = _numbers(log, node), _numbers(log, outcome)
    known = ~np.isnan(places)
    levels, codes, rows = np.unique(places[known], return_inverse=True, return_counts=True)
    means = np.bincount(codes, values[known]) / rows
    shown = [f"{level:g}: {mean:.3g}" for level, mean in zip(levels, means, strict=True)]
    if len(shown) > MOST_POSITIONS:
        shown[MOST_POSITIONS - 1 : -1] = ["..."]
    figures = {"positions": levels.tolist(), "means": means.tolist(), "rows": rows.tolist()}
    text = f"the mean of {outcome} by {node} is {', '.join(shown)}"
    return Figure("outcome_by_position", node, text, {"outcome": outcome, **figures})


def _against_random(node: str, logged: Array, random: Array) -> Figure:
    means = {"logged": float(logged.mean()), "random": float(random.mean())}
    error = float(np.sqrt(logged.var() / len(logged) + random.var() / len(random)))
    text = (
        f"the mean of {node} is {means['logged']:.3g} in the log and {means['random']:.3g} in the "
        f"random traffic (a gap of {means['logged'] - means['random']:+.2g} ± {1.96 * error:.2g})"
    )
    return Figure("logged_against_random", node, text, {**means, "standard_error": error})


def _is_number(sample: Sample, node: str) -> bool:
    return isinstance(sample.schema.types[node], Number) and sample.has(node)


def _numbers(sample: Sample, node: str) -> Array:
    return np.asarray(sample.rows[node], float)
