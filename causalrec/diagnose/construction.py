"""Statements that the making of the columns settles, whatever the world is like."""

from dataclasses import replace

from causalrec.diagnose.nodes import columns_read, is_history, is_pooled, owner_of
from causalrec.diagnose.outcomes import Outcome, Result
from causalrec.identify.independences import Independence, filters_of
from causalrec.identify.wording import listed
from causalrec.resolve.graph import Graph
from causalrec.schema import Schema

CERTAIN = 2.0
"""Stronger evidence than any correlation."""


def by_construction(graph: Graph, schema: Schema, statement: Independence) -> Result | None:
    left, right = nodes = [graph.nodes[name] for name in (statement.left, statement.right)]
    if shared := columns_read(graph, left) & columns_read(graph, right):
        return Result.untested(statement, f"both are computed from {listed(sorted(shared))}")
    for node, owner in (nodes, nodes[::-1]):
        if owner_of(graph, schema, node.name) == owner.name and not is_pooled(node):
            reason = f"{node.name} has one value for each {owner.role}"
            if any(owner_of(graph, schema, each) == owner.name for each in statement.given):
                return Result.untested(statement, reason)
            refuted = Result(statement, Outcome.REFUTED, 1.0, rows=schema.rows, reason=reason)
            return replace(refuted, cause=owner.name, evidence=CERTAIN)
    if any(map(is_history, nodes)) or not _holds_as_built(graph, schema, statement):
        return Result.untested(statement, "a column that follows from an id ties them")
    return None


def held_fixed(graph: Graph, schema: Schema, statement: Independence) -> tuple[str, ...]:
    """A pooled column only estimates its node, so its id is held fixed as well."""
    pooled = (name for name in statement.given if is_pooled(graph.nodes[name]))
    ids = filter(None, (owner_of(graph, schema, name) for name in pooled))
    return tuple(dict.fromkeys([*statement.given, *ids]))


def _holds_as_built(graph: Graph, schema: Schema, statement: Independence) -> bool:
    """Whether it survives an edge from each id to what is pooled over it, and from an id that is
    being compared to each of its attributes.
    """
    built, given = graph.dag.copy(), set(held_fixed(graph, schema, statement))
    for name, node in graph.nodes.items():
        owner = owner_of(graph, schema, name)
        if owner and (is_pooled(node) or owner in (statement.left, statement.right)):
            built.add_edge(owner, name)
        # A column pooled over an id cannot show what other causes did to its node in one row.
        if is_pooled(node) and set(graph.parents(name)) - {owner}:
            given.discard(name)
    return replace(statement, given=tuple(given)).holds_in(built, filters_of(graph))
