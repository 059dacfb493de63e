"""What kind of thing a node is, from its columns and its place in the graph."""

from causalrec.encode.calls import Calls
from causalrec.identify.cautions import is_placement
from causalrec.identify.paths import in_order, reach
from causalrec.resolve.graph import Graph, Node, Role
from causalrec.schema import Number, Schema
from causalrec.syntax import tree


def is_history(node: Node) -> bool:
    return _calls(node, "history")


def is_pooled(node: Node) -> bool:
    """Whether the node is computed from the log's other rows, as a popularity is."""
    return _calls(node, "history", "popularity", "forecast", "last")


def columns_read(graph: Graph, node: Node) -> set[str]:
    return {column for expr in node.columns for column in Calls(graph).needs(expr).columns}


def owner_of(graph: Graph, schema: Schema, node: str) -> str | None:
    """The user or item node whose id fixes this node's value."""
    owner = {"user": graph.user, "item": graph.item}.get(schema.owners.get(node, ""))
    return None if owner == node else owner


def measured_causes(graph: Graph, node: str) -> tuple[str, ...]:
    """The measured parents, and those that reach the node through latents alone."""

    def step(name: str) -> tuple[str, ...]:
        return graph.parents(name) if name == node or not graph.nodes[name].measured else ()

    found = (graph.nodes[name] for name in reach([node], step) - {node})
    return in_order(
        graph.dag, [each.name for each in found if each.measured and not each.is_logged]
    )


def positions(graph: Graph, schema: Schema) -> list[str]:
    """Nodes bound as places in a list, or that count up from the top and follow from the pair."""

    def is_position(node: Node) -> bool:
        kind = schema.types[node.name]
        if not (isinstance(kind, Number) and kind.levels):
            return False
        top, count = kind.levels[0], len(kind.levels)
        counts_up = (
            top in (0, 1) and count > 2 and kind.levels == (*range(int(top), int(top) + count),)
        )
        is_ranked = {graph.user, graph.item} <= set(graph.parents(node.name))
        return is_placement(node) or (counts_up and is_ranked and bool(graph.dag[node.name]))

    observed = (node for node in graph.nodes.values() if node.role is Role.OBSERVED)
    return [node.name for node in observed if is_position(node)]


def _calls(node: Node, *functions: str) -> bool:
    parts = (part for column in node.columns for part in tree.walk(column))
    return any(isinstance(part, tree.Call) and part.function in functions for part in parts)
