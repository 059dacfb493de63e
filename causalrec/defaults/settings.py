"""Default settings, which scale with the size and density of the log."""

import math

from causalrec.plan.structure import Structure
from causalrec.resolve.graph import Graph
from causalrec.schema import Number, Record, Schema
from causalrec.syntax import tree

NETWORKS = ("mlp", "ncf", "dcn", "mmoe", "module")
ASSUMED_ROWS, ASSUMED_IDS = 100_000, 2_000


def default_settings(structure: Structure) -> str:
    graph, schema = structure.graph, structure.schema
    calls = {part.function for part in tree.walk(graph.program) if isinstance(part, tree.Call)}
    rows = schema.rows or ASSUMED_ROWS
    is_implicit = any(node.is_logged for node in graph.nodes.values())
    batch = _batch_size(
        rows, is_deep=not calls.isdisjoint(NETWORKS), has_ids=bool(graph.user and graph.item)
    )
    settings: dict[str, object] = {
        "dim": 64 if is_implicit else 32 if rows > 20_000 else 16,
        "l2": _l2_range(graph, schema, is_implicit),
        "lr": 0.05,
        "batch_size": batch,
        "epochs": max(40, math.ceil(400 / math.ceil(rows / batch))),
        "patience": 4,
    }
    if any(isinstance(schema.types.get(node or ""), Record) for node in (graph.user, graph.item)):
        settings["feature_l2"] = "tune(0.5, 50)"
    if not calls.isdisjoint(("ranking", "rival")):
        settings["negatives"] = _rivals(graph, schema)
    lines = (f"{k} = {v}" for k, v in settings.items() if k not in graph.training.settings)
    return "train {\n" + "\n".join(lines) + "\n}"


def _batch_size(rows: int, *, is_deep: bool, has_ids: bool) -> int:
    """Networks need many small steps. Tables learn as well from few large ones, and sooner."""
    smallest, per_epoch = (16_384, 64) if has_ids and not is_deep else (1024, 256)
    return max(smallest, min(8 * smallest, 2 ** round(math.log2(max(1, rows / per_epoch)))))


def _l2_range(graph: Graph, schema: Schema, is_implicit: bool) -> str:
    """A factorisation keeps the directions of the data whose singular values exceed l2. Those of
    pure noise grow with the square roots of the rows per user and per item.
    """
    if not (graph.user and graph.item):
        return "tune(0.1, 10)"
    rows = schema.rows or ASSUMED_ROWS
    noise = sum(math.sqrt(rows / (ids or ASSUMED_IDS)) for ids in (schema.users, schema.items))
    middle = noise * (0.1 if is_implicit else 0.5)
    return f"tune({middle / 5:.2g}, {middle * 5:.2g})"


def _rivals(graph: Graph, schema: Schema) -> str:
    """A graded outcome is ranked against the user's own rows with a lower grade."""
    for name, mechanism in graph.mechanisms.items():
        kind = schema.types.get(name)
        is_ranked = any(
            isinstance(part, tree.Call) and part.function == "ranking"
            for part in graph.walk(mechanism.expr)
        )
        if is_ranked and isinstance(kind, Number) and not kind.binary:
            return f"log where rival({name}) < {name}"
    return "1"
