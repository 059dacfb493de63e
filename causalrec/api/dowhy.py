"""A DoWhy `CausalModel` of a query's effect. There each node is one column of a data frame."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations, product
from typing import TYPE_CHECKING, Any

import networkx as nx
import numpy as np
import pandas as pd

from causalrec.api.reading import read_for_fit
from causalrec.diagnostics import DataError, UsageError
from causalrec.encode import Encoder
from causalrec.identify import Verdict
from causalrec.identify.confirm import load_dowhy
from causalrec.resolve.graph import Contrast, Estimand, Graph, Node, Role
from causalrec.schema import Category, InputType, Number
from causalrec.syntax import show, tree
from causalrec.tables import TableSource

if TYPE_CHECKING:
    from dowhy import CausalModel


def causal_model(
    graph: Graph, verdict: Verdict, log: TableSource, join: TableSource | Sequence[TableSource]
) -> CausalModel:
    estimand = _estimand(graph, verdict)
    parts = {name: _parts(node) for name, node in graph.nodes.items()}
    single = {part.name: part for each in parts.values() for part in each}
    tables = read_for_fit(log, None, None, join)
    encoder = Encoder.learn(replace(graph, nodes=single), [tables.log], list(tables.joins))
    measured = [name for name, node in single.items() if node.measured]
    rows = encoder.encode(tables.log, measured, events=True)
    types, codes = encoder.schema.types, {graph.user: rows.users, graph.item: rows.items}
    frame = pd.DataFrame(
        {
            name: pd.Categorical(np.asarray(codes[name]))
            if name in codes
            else _column(name, rows[name], types[name])
            for name in measured
        }
    )
    for name in (*estimand.treatments, estimand.outcome):
        frame[name] = _as_number(name, frame[name], graph.references.get(name))

    with warnings.catch_warnings():
        # DoWhy warns of each node that has no column, and here those are latent on purpose.
        warnings.filterwarnings("ignore", "(?s).*assumed unobserved")
        return load_dowhy().CausalModel(
            frame,
            treatment=list(estimand.treatments),
            outcome=estimand.outcome,
            graph=_spread_out(graph.dag, parts),
            effect_modifiers=[part.name for name in estimand.conditions for part in parts[name]],
        )


def _estimand(graph: Graph, verdict: Verdict) -> Estimand:
    """Refuses what DoWhy would answer as if it were another question."""
    estimands = [each.estimand for each in verdict.findings if each.estimand.treatments]
    hint = "add a query for one effect, such as query effect = TE(X -> Y), and pass its name"
    natural = any(isinstance(each, Contrast) and each.kind != "TE" for each in estimands)
    if natural or len({(each.treatments, each.outcome) for each in estimands}) != 1:
        raise UsageError(f"DoWhy takes one total effect, and {verdict.name} is not that", hint)
    estimand = estimands[0]
    for node in (graph.nodes[name] for name in (*estimand.treatments, estimand.outcome)):
        if not node.measured or len(node.columns) > 1 or node.name in (graph.user, graph.item):
            raise UsageError(f"DoWhy needs {node.name} to be one measured quantity", hint)
    if verdict.needs or any(node.is_logged for node in graph.nodes.values()):
        message = "the log is a selected sample, which DoWhy would take for the whole population"
        raise UsageError(message, "use fit, which corrects for selection")
    return estimand


def _parts(node: Node) -> list[Node]:
    """A node for each column. The first keeps the name and the role."""
    if not node.measured:
        return [node]
    first, *others = node.columns
    return [
        replace(node, columns=(first,)),
        *(Node(f"{node.name}.{show(column)}", Role.OBSERVED, (column,)) for column in others),
    ]


def _spread_out(dag: nx.DiGraph, parts: Mapping[str, list[Node]]) -> nx.DiGraph:
    """A node's columns share its edges, and are linked so that none seems independent."""
    names = {node: [part.name for part in each] for node, each in parts.items()}
    spread = nx.DiGraph()
    for own in names.values():
        spread.add_nodes_from(own)
        spread.add_edges_from(combinations(own, 2))
    for cause, effect in dag.edges:
        spread.add_edges_from(product(names[cause], names[effect]))
    return spread


def _column(name: str, values: Any, kind: InputType) -> Any:
    if isinstance(kind, Category):
        return pd.Categorical.from_codes(np.asarray(values) - 1, kind.labels)
    if isinstance(kind, Number):
        return np.asarray(values, dtype=float)
    message = f"{name} holds many values on each row, and DoWhy takes one"
    raise DataError(message, "bind it to summary columns, with graph.with_overrides")


def _as_number(name: str, column: pd.Series, reference: tree.Expr | None) -> pd.Series:
    """Of two categories, the reference or else the commoner one is 0."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return column
    if len(labels := list(column.cat.categories)) != 2:
        hint = f'compare one value with the rest: {name} from column == "value"'
        raise DataError(f"DoWhy needs {name} to be a number, or a category of two values", hint)
    zero = labels[0] if reference is None else str(getattr(reference, "value", show(reference)))
    if zero not in labels:
        raise DataError(
            f"the reference of {name} is {zero}, and its values are {', '.join(labels)}"
        )
    return (column != zero).astype(float).where(column.notna())
