"""Predictions and recommendations, as tables with the user's own ids."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from causalrec.diagnostics import DataError, UsageError, did_you_mean
from causalrec.encode import Rows
from causalrec.plan.plan import Served
from causalrec.serve.fitted import Fit
from causalrec.serve.intervals import bounds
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
        place = table.locate(row if table.source_rows is None else int(table.source_rows[row]))
        raise DataError(f"{table.name}, {place} has no score: {cause}")
    return scores


def predictions(fit: Fit, table: Table, query: str, interval: float = 0.9) -> pa.Table:
    """A model with a posterior also gives `low` and `high`, with this share of it between them."""
    if not 0 < interval < 1:
        raise UsageError(f"interval must be between 0 and 1, not {interval}")
    served = query_named(fit, query)
    scores = scores_of(fit, table, served)
    result = _with_column(table.arrow, "score", scores)
    if fit.runnable.model.posterior is None:
        return result
    rows = fit.encoder.encode(table, inputs_of(served.method)).to(fit.runnable.device)
    low, high = bounds(fit.runnable, served, rows, interval).cpu()
    result = _with_column(result, "low", low.minimum(scores))
    return _with_column(result, "high", high.maximum(scores))


def _with_column(table: pa.Table, name: str, values: Tensor) -> pa.Table:
    """An existing `score` column is kept, as `score_1` or the next free name."""
    names = table.column_names
    spare = next(f"{name}_{n}" for n in range(1, len(names) + 2) if f"{name}_{n}" not in names)
    renamed = table.rename_columns([spare if each == name else each for each in names])
    return renamed.append_column(name, pa.array(values.numpy()))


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


def best_items(
    fit: Fit, served: Served, requests: Rows, k: int, *, skip_logged: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """Each request's item codes and scores, best first, with code 0 where the items run out."""
    seen = fit.seen if skip_logged else None
    codes, scores = top_items(fit.runnable, served, requests, catalogue_of(fit), k, seen)
    if scores.isnan().any():
        raise DataError(
            "some users or items have no score, because a value that the query reads is missing"
        )
    return codes.cpu().numpy(), scores.cpu().numpy()


def recommendations(fit: Fit, table: Table | None, k: int, query: str) -> pa.Table:
    if k < 1:
        raise UsageError(f"k must be at least 1, not {k}")
    encoder, served = fit.encoder, query_named(fit, query)
    requests = requests_of(fit, table, served)
    if table is None:
        askers = {encoder.user_column: encoder.user_ids}
    else:
        columns = _columns_that_ask(fit, table, served)
        first = _first_of_each(table, columns)
        requests = requests.take(torch.from_numpy(first))
        askers = {name: table.column(name).take(first) for name in columns}
    codes, scores = best_items(fit, served, requests, k)
    request, place = np.nonzero(codes)
    lists = {
        encoder.item_column: encoder.item_ids.take(codes[request, place] - 1),
        "rank": place + 1,
        "score": scores[request, place],
    }
    return pa.table({name: cells.take(request) for name, cells in askers.items()} | lists)


def unseen_ids(fit: Fit, table: Table) -> dict[str, int]:
    """How many distinct users and items of the table are new to the model."""
    encoder = fit.encoder
    rows = encoder.encode(table, ())
    sides = {"user": (encoder.user_column, rows.users), "item": (encoder.item_column, rows.items)}
    return {
        owner: len(pc.unique(table.take(codes.numpy() == 0).texts(column)))
        for owner, (column, codes) in sides.items()
        if column and codes is not None
    }


def _columns_that_ask(fit: Fit, table: Table, served: Served) -> list[str]:
    """The user's id or, where one id may ask for several lists, the whole row that asked."""
    encoder = fit.encoder
    if encoder.user_column and set(inputs_of(served.method)) <= set(encoder.schema.owners):
        return [encoder.user_column]
    item = encoder.item_column or ""
    taken = (table.header(item) if table.has(item) else item, "rank", "score")
    return [name for name in table.arrow.column_names if name not in taken]


def _first_of_each(table: Table, columns: list[str]) -> np.ndarray:
    """The rows that do not repeat an earlier one in these columns."""
    groups = np.zeros(len(table), np.intp)
    for name in columns:
        cells = table.column(name)
        is_nested = pa.types.is_nested(cells.type)
        texts = pa.array(map(repr, cells.to_pylist())) if is_nested else table.texts(name)
        codes = texts.dictionary_encode(null_encoding="encode").indices.to_numpy()
        groups = np.unique(groups * len(table) + codes, return_inverse=True)[1]
    return np.sort(np.unique(groups, return_index=True)[1])


def _codes(count: int, fit: Fit) -> Tensor:
    return torch.arange(1, count + 1, device=fit.runnable.device)
