"""Learns an encoder from a digest of the log, which gains each row that shows it to be wrong."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from causalrec.encode import Encoder
from causalrec.encode.learn import Digest, learn
from causalrec.encode.values import Array
from causalrec.resolve.graph import Graph
from causalrec.stream.pooling import PoolingEvaluator
from causalrec.stream.shards import Shards, source_rows
from causalrec.tables import Table
from causalrec.tables.cells import is_text, mask, plain, trimmed

MOST_REVISIONS = 4


def digest_of(shards: Shards, features: Mapping[str, Sequence[str]]) -> Table:
    """The sample, each id's last row, and its last row with each feature, whose value it keeps.

    `features` has the columns of those under the name of each id's column.
    """
    lasts: dict[tuple[str, str | None], list[Table]] = {
        (column, filled): [] for column, others in features.items() for filled in (None, *others)
    }
    for table in map(shards.table, shards.mine if features else ()):
        for (column, filled), tables in lasts.items():
            rows = table.take(_is_filled(table, filled)) if filled else table
            tables.append(_last_of_each(rows, column))
            if sum(map(len, tables)) > 2 * len(tables[0]):
                tables[:] = [_last_of_each(_merged(tables), column)]
    found = (
        _last_of_each(_merged(_from_all(shards, tables)), column)
        for (column, _), tables in lasts.items()
    )
    return _merged([shards.sample, *found])


def learn_checked(
    graph: Graph, shards: Shards, digest: Table, rows: int, others: Sequence[Sequence[Table]]
) -> tuple[Encoder, Table]:
    """Reads every row, so a bad one is refused here. Also gives the digest as it ended."""
    for _ in range(MOST_REVISIONS):
        encoder = learn_from(graph, shards, digest, rows, others)
        surprises = _from_all(shards, list(_surprises(encoder, shards)))
        if len(grown := _merged([digest, *surprises])) == len(digest):
            return encoder, digest
        digest = grown
    return learn_from(graph, shards, digest, rows, others), digest


def learn_from(
    graph: Graph, shards: Shards, digest: Table, rows: int, others: Sequence[Sequence[Table]]
) -> Encoder:
    """`others` are the random traffic and the joined tables. The log has so many `rows`."""
    random, joins = others
    is_sampled = np.isin(source_rows(digest), source_rows(shards.sample))
    events = np.where(is_sampled, (rows - np.count_nonzero(~is_sampled)) / len(shards.sample), 1)
    whole = Digest(events, partial(PoolingEvaluator.of, shards))
    return Encoder(graph, replace(learn(graph, [digest, *random], joins, whole), rows=rows))


def _surprises(encoder: Encoder, shards: Shards) -> Iterator[Table]:
    for frame in shards.frames(encoder.learned.ids, encoder.learned.joins):
        assert frame.table is not None
        yield frame.table.take(encoder.surprises(frame))


def _from_all(shards: Shards, own: list[Table]) -> list[Table]:
    parts = shards.team.gather([(table.arrow, table.source_rows) for table in own])
    return [replace(shards.sample, arrow=a, source_rows=rows) for part in parts for a, rows in part]


def _merged(tables: Sequence[Table]) -> Table:
    """Each row once, in the log's order."""
    rows: Array = np.concatenate([source_rows(table) for table in tables])
    arrow = pa.concat_tables(table.arrow for table in tables)
    return replace(tables[0], arrow=arrow, source_rows=rows).take(
        np.unique(rows, return_index=True)[1]
    )


def _last_of_each(table: Table, column: str) -> Table:
    distinct, codes = table.distinct(column)
    lasts = np.zeros(len(distinct), np.int64)
    np.maximum.at(lasts, codes, np.arange(len(codes)))
    return table.take(lasts)


def _is_filled(table: Table, column: str) -> Array:
    cells = plain(table.column(column))
    return ~mask((trimmed(cells) if is_text(cells) else cells).is_null(nan_is_null=True))
