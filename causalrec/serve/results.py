"""Predictions and recommendations, as tables with the user's own ids."""

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from causalrec.diagnostics import DataError, UsageError, did_you_mean
from causalrec.encode import Rows
from causalrec.plan.plan import Served
from causalrec.serve.fitted import Fit
from causalrec.serve.running import inputs_of
from causalrec.serve.scoring import score_rows, top_items
from causalrec.tables import Table


def query_named(fit: Fit, name: str) -> Served:
    queries = fit.runnable.plan.queries
    if name not in queries:
        hint = did_you_mean(name, queries) or f"it has {', '.join(queries)}"
        raise UsageError(f"the graph has no query named {name}", hint)
    return queries[name]


def scores_of(fit: Fit, table: Table, served: Served) -> Tensor:
    inputs = inputs_of(served.method)
    rows = fit.encoder.encode(table, inputs).to(fit.runnable.device)
    scores = score_rows(fit.runnable, served, rows).cpu()
    for row in (~scores.isfinite()).nonzero()[:1, 0].tolist():
        values = {name: rows[name] for name in inputs}
        gaps = [
            name for name, v in values.items() if isinstance(v, Tensor) and v[row].isnan().any()
        ]
        cause = (
            f"{gaps[0]} is missing there" if gaps else "the query divides by 0 or overflows there"
        )
        raise DataError(f"data row {row + 1} of {table.name} has no score: {cause}")
    return scores


def predictions(fit: Fit, table: Table, query: str) -> pa.Table:
    """An existing `score` column is kept, as `score_1` or the next free name."""
    scores = pa.array(scores_of(fit, table, query_named(fit, query)).numpy())
    names = table.arrow.column_names
    spare = next(f"score_{n}" for n in range(1, len(names) + 2) if f"score_{n}" not in names)
    renamed = table.arrow.rename_columns([spare if name == "score" else name for name in names])
    return renamed.append_column("score", scores)


def requests_of(fit: Fit, table: Table | None, served: Served) -> Rows:
    """A row for each list that is asked for, with every input that the item does not supply."""
    encoder, graph = fit.encoder, fit.runnable.plan.graph
    if not graph.item:
        raise UsageError("the graph has no item, so there is nothing to rank", "use predict")
    owners = encoder.schema.owners
    needed = [name for name in inputs_of(served.method) if owners.get(name) != "item"]
    for name in (name for name in needed if name not in owners):
        if table is None or not encoder.encode(table, (), optional=[name]).has(name):
            raise DataError(
                f"the query reads {name}, which follows from neither the user nor the item",
                f"give its column in the --for table, or set it in the query, as in do({name}=1)",
            )
    if table is not None:
        return encoder.encode(table, [*needed, *filter(None, [graph.user])]).to(fit.runnable.device)
    if not graph.user:
        raise UsageError("the graph has no user, so say who to serve", "pass a table with --for")
    return encoder.pairs(_codes(encoder.schema.users, fit), None)


def catalogue_of(fit: Fit) -> Rows:
    return fit.encoder.pairs(None, _codes(fit.encoder.schema.items, fit))


def recommendations(fit: Fit, table: Table | None, k: int, query: str) -> pa.Table:
    if k < 1:
        raise UsageError(f"k must be at least 1, not {k}")
    encoder, served = fit.encoder, query_named(fit, query)
    requests = requests_of(fit, table, served)
    codes, scores = top_items(fit.runnable, served, requests, catalogue_of(fit), k, fit.seen)
    if scores.isnan().any():
        raise DataError(
            "some users or items have no score, because a value that the query reads is missing"
        )
    request, place = np.nonzero(codes.cpu().numpy())
    columns = _who(fit, table, served, request) | {
        encoder.item_column: encoder.item_ids.take(codes.cpu().numpy()[request, place] - 1),
        "rank": place + 1,
        "score": scores.cpu().numpy()[request, place],
    }
    return pa.table(columns)


def _who(
    fit: Fit, table: Table | None, served: Served, request: np.ndarray
) -> dict[str | None, object]:
    """The user's id or, where one id may ask for several lists, the whole row that asked."""
    encoder = fit.encoder
    if table is None:
        return {encoder.user_column: encoder.user_ids.take(request)}
    if encoder.user_column and set(inputs_of(served.method)) <= set(encoder.schema.owners):
        return {encoder.user_column: table.column(encoder.user_column).take(request)}
    kept = [n for n in table.arrow.column_names if n not in (encoder.item_column, "rank", "score")]
    return {name: table.arrow[name].take(request) for name in kept}


def _codes(count: int, fit: Fit) -> Tensor:
    return torch.arange(1, count + 1, device=fit.runnable.device)
