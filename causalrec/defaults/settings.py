"""Default settings, which scale with the size and density of the log."""

import math

from causalrec.plan.structure import Structure
from causalrec.resolve import functions
from causalrec.resolve.graph import Graph, Role
from causalrec.schema import Number, Record, Schema
from causalrec.syntax import tree

NETWORKS = ("mlp", "ncf", "dcn", "mmoe", "module")
ASSUMED_ROWS, ASSUMED_IDS = 100_000, 2_000
IMPLICIT_ERROR = 0.25


def default_settings(structure: Structure) -> str:
    graph, schema = structure.graph, structure.schema
    calls = {part.function for part in tree.walk(graph.program) if isinstance(part, tree.Call)}
    rows = schema.rows or ASSUMED_ROWS
    is_implicit = any(node.is_logged for node in graph.nodes.values())
    is_ranked = not calls.isdisjoint(("ranking", "rival"))
    samples = is_ranked or "negatives" in graph.training.settings
    if graph.user and graph.item and calls.isdisjoint(NETWORKS):
        batch = _batch_size(rows, 4096 if samples else 16_384, 131_072, per_epoch=64)
    else:  # networks need many small steps
        batch = _batch_size(rows, 1024, 8192, per_epoch=64 if graph.item else 40)
    if "lightgcn" in calls and calls.isdisjoint(NETWORKS):  # each step passes over the whole log
        # An earlier stage, such as a direct path's, would get too few steps from so few batches.
        per_epoch = 32 if len(graph.training.stages) > 1 else 8
        batch = _batch_size(rows, batch, 2**21, per_epoch)
    is_trained = not calls.isdisjoint(set(functions.LEARNED) - {"ease"})
    settings: dict[str, object] = {
        "dim": 64 if is_implicit and rows > 200_000 else 32 if rows > 20_000 else 16,
        "l2": l2_range(structure, _error_size(structure)) if is_trained else 0,
        "lr": 0.03 if samples else 0.05,
        "batch_size": batch,
        "epochs": max(40, math.ceil(400 / math.ceil(rows / batch))),
        "patience": 4,
    }
    if any(isinstance(schema.types.get(node or ""), Record) for node in (graph.user, graph.item)):
        settings["feature_l2"] = "tune(4, 150)"
    if is_ranked:
        settings["negatives"] = _rivals(graph, schema)
    lines = (f"{k} = {v}" for k, v in settings.items() if k not in graph.training.settings)
    return "train {\n" + "\n".join(lines) + "\n}"


def _batch_size(rows: int, smallest: int, largest: int, per_epoch: int) -> int:
    return max(smallest, min(largest, 2 ** round(math.log2(max(1, rows / per_epoch)))))


def l2_range(structure: Structure, error: float) -> str:
    """A factorisation keeps the directions of the data whose singular values exceed l2. Those of
    pure noise grow with the size of an error and the roots of the rows per user and per item.
    """
    graph, schema = structure.graph, structure.schema
    if not (graph.user and graph.item):
        return "tune(0.1, 10)"
    rows = schema.rows or ASSUMED_ROWS
    noise = sum(math.sqrt(rows / (ids or ASSUMED_IDS)) for ids in (schema.users, schema.items))
    middle = 0.6 * error * noise
    return f"tune({middle / 4:.2g}, {middle * 4:.2g})"


def _error_size(structure: Structure) -> float:
    """The spread of the first outcome. One on a scale far from 1 is trained in units of its own."""
    for node in structure.graph.nodes.values():
        kind = structure.schema.types.get(node.name)
        if node.is_logged:
            return IMPLICIT_ERROR
        if node.role is Role.OUTCOME and isinstance(kind, Number):
            return max(kind.std, 0.05) if kind.binary or 0.5 <= kind.std <= 2 else 1.0
    return 1.0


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
