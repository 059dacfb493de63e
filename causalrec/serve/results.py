"""Predictions as a table, and the encoded requests that lists are made for."""

from collections.abc import Collection, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from causalrec.diagnostics import DataError, UsageError, did_you_mean
from causalrec.encode import Rows
from causalrec.plan.plan import Served
from causalrec.serve.catalogue import top_items
from causalrec.serve.explaining import Tell, part_columns
from causalrec.serve.fitted import Fit
from causalrec.serve.intervals import bounds
from causalrec.serve.running import inputs_of
from causalrec.serve.scoring import score_rows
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


def predictions(
    fit: Fit,
    table: Table,
    query: str,
    interval: float = 0.9,
    *,
    parts: bool = False,
    tell: Tell = lambda note: None,
) -> pa.Table:
    """A model with a posterior also gives `low` and `high`, with this share of it between them."""
    if not 0 < interval < 1:
        raise UsageError(f"interval must be between 0 and 1, not {interval}")
    served = query_named(fit, query)

    def rows_with(inputs: list[str]) -> Rows:
        return fit.encoder.encode(table, inputs).to(fit.runnable.device)

    scores = scores_of(fit, table, served)
    columns = {"score": scores}
    if fit.runnable.model.posterior is not None:
        rows = rows_with(inputs_of(served.method))
        low, high = bounds(fit.runnable, served, rows, interval).cpu()
        columns |= {"low": low.minimum(scores), "high": high.maximum(scores)}
    if parts:
        columns |= part_columns(fit.runnable, served, rows_with, tell)
    return with_columns(table.arrow, columns)


def with_columns(table: pa.Table, columns: Mapping[str, Tensor]) -> pa.Table:
    """An existing `score` column is kept, as `score_1` or the next free name."""
    for name, values in columns.items():
        names = table.column_names
        spare = next(f"{name}_{n}" for n in range(1, len(names) + 2) if f"{name}_{n}" not in names)
        renamed = table.rename_columns([spare if each == name else each for each in names])
        table = renamed.append_column(name, pa.array(values.numpy()))
    return table


def requests_of(
    fit: Fit, table: Table | None, served: Served, supplied: Collection[str] = ()
) -> Rows:
    """A row for each list that is asked for, with each input not the item's, nor `supplied`."""
    encoder, graph = fit.encoder, fit.runnable.plan.graph
    if not graph.item:
        raise UsageError("the graph has no item, so there is nothing to rank", "use predict")
    owners = encoder.schema.owners
    inputs = [name for name in inputs_of(served.method) if name not in supplied]
    needed = [name for name in inputs if owners.get(name) != "item"]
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
    check_scored(scores)
    return codes.cpu().numpy(), scores.cpu().numpy()


def check_scored(scores: Tensor) -> None:
    if scores.isnan().any():
        raise DataError(
            "some users or items have no score, because a value that the query reads is missing"
        )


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


def first_of_each(table: Table, columns: list[str]) -> np.ndarray:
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
