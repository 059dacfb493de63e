"""`mean(x, by=, on=)` and its kin, over a sample of the log or over all pairs."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from causalrec.simulate.arrays import Array
from causalrec.syntax import tree

if TYPE_CHECKING:
    from causalrec.simulate.expressions import Scope


def statistic(scope: Scope, call: tree.Call) -> Array:
    world = scope.draw.world
    is_log = call.keywords.get("on") == tree.Name("log")
    rows = world.traffic if is_log else world.census
    subject, by = next(iter(call.positional), tree.Number(1)), call.keywords.get("by")

    def of_all(expr: tree.Expr) -> Array:
        values = rows.spread_out(scope.on(rows).value(expr))
        # A mechanism cannot wait for filters that may depend on it.
        return values[rows.passes(world.reading.filters)] if is_log and not scope.node else values

    def summary(function: str, values: tree.Expr, groups: tree.Expr | None) -> Array:
        keys, table = world.remembered(
            (function, id(call), groups is None, values is subject),
            lambda: _by_group(function, of_all(values), None if groups is None else of_all(groups)),
        )
        if groups is None:
            return table[-1]
        asked = scope.value(groups)[..., 0]
        place = np.searchsorted(keys, asked).clip(max=len(keys) - 1)
        return table[np.where(keys[place] == asked, place, -1)]

    match call.function:
        case "minmax":
            low, high = summary("min", subject, by), summary("max", subject, by)
            return ((scope.value(subject) - low) / np.maximum(high - low, 1e-12)).clip(0, 1)
        case "share" if by is None:
            return summary("size", subject, subject) / summary("size", subject, None)
        case "share":
            raise world.refusal("share(..., by=) cannot be simulated outside training", call)
        case "count":
            return summary("size", subject, by)
    return summary(call.function, subject, by)


def _by_group(function: str, values: Array, groups: Array | None) -> tuple[Array, Array]:
    """The groups' keys, and a row for each followed by one for all rows."""

    def reduce(rows: Array) -> Array:
        if function == "size":
            return np.array([float(len(rows))])
        return np.asarray(getattr(np, function)(rows, axis=0))

    if groups is None:
        return np.zeros(0), reduce(values)[None]
    order = np.argsort(groups[:, 0], kind="stable")
    keys, starts = np.unique(groups[order, 0], return_index=True)
    return keys, np.stack([*map(reduce, np.split(values[order], starts[1:])), reduce(values)])
