"""Encoders that know all that an earlier one knew, and the ids and values of new tables too."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from causalrec.diagnostics import DataError
from causalrec.encode.calls import Calls
from causalrec.encode.codecs import NumberCodec
from causalrec.encode.ids import read_ids
from causalrec.encode.inputs import ColumnField, Field, Learned
from causalrec.encode.learn import learn
from causalrec.encode.matching import Match
from causalrec.encode.values import Array, Bags, pick_among
from causalrec.resolve.graph import Graph
from causalrec.schema import Owner
from causalrec.syntax import show, tree
from causalrec.tables import Table

WHOLE_LOG = "pass the whole log: the rows that the run was fitted on, and the new ones"


def learn_after(
    earlier: Learned, graph: Graph, training: Sequence[Table], joins: Sequence[Table]
) -> Learned:
    """Learns from these tables alone, but every earlier id keeps a code."""
    absent = []
    for ids in earlier.ids.values():
        is_absent = np.ones(ids.size, bool)
        for table in (each for each in (*training, *joins) if each.has(ids.column)):
            is_absent[read_ids(table, ids.column).codes_in(ids.texts)] = False
        if is_absent[1:].any():
            absent.append(Table("the run", pa.table({ids.column: ids.raw.filter(is_absent[1:])})))
    learned = learn(graph, [*training, *absent], joins)
    return replace(learned, random_rows=learned.random_rows - sum(map(len, absent)))


def id_matches(earlier: Learned, later: Learned) -> dict[Owner, Match]:
    return {
        owner: Match.of_labels(ids.texts, later.ids[owner].texts)
        for owner, ids in earlier.ids.items()
    }


def column_syntax(graph: Graph) -> list[tree.Expr]:
    columns = (expr for node in graph.nodes.values() for expr in node.columns)
    return [*columns, *graph.derived.values()]


def columns_beside_ids(learned: Learned, graph: Graph, joins: Sequence[Table]) -> list[str]:
    """The columns that only the log's own rows can give."""
    calls, ids = Calls(graph), {ids.column for ids in learned.ids.values()}
    read = (c for expr in column_syntax(graph) for c in calls.needs(expr, learning=True).columns)
    return [c for c in dict.fromkeys(read) if not (c in ids or any(t.has(c) for t in joins))]


def with_earlier_rows(earlier: Learned, codes: Mapping[Owner, Array], log: Table) -> Table:
    """The ids of the log's rows, and then those that these earlier codes stand for."""
    columns = {}
    for owner, ids in earlier.ids.items():
        new, old = log.column(ids.column).combine_chunks(), ids.raw
        if new.type != old.type:
            new, old = log.texts(ids.column), ids.texts
        columns[ids.column] = pa.concat_arrays([new, old.take(codes[owner] - 1)])
    return Table(f"{log.name} and the run's pairs", pa.table(columns), log.kind)


def extended(earlier: Learned, later: Learned) -> Learned:
    """`earlier`, with its scales and its ids' features, and what `later` adds to it."""
    ids, inputs = id_matches(earlier, later), {}
    for name, old in earlier.inputs.items():
        new = later.inputs[name]
        if len(old.fields) != len(new.fields):
            raise DataError(f"{name} has other columns than it had", "join the same columns")
        fields = (_extended(*each, ids) for each in zip(old.fields, new.fields, strict=True))
        inputs[name] = replace(old, fields=tuple(fields))
    rows = earlier.rows + later.rows
    random_rows = earlier.random_rows + later.random_rows
    return replace(
        later, inputs=inputs, statistics=earlier.statistics, rows=rows, random_rows=random_rows
    )


def _extended(old: Field, new: Field, ids: Mapping[Owner, Match]) -> Field:
    if not (isinstance(old, ColumnField) and isinstance(new, ColumnField)):
        return new
    if (old.expr, old.kind) != (new.expr, new.kind) or old.owner not in (None, new.owner):
        raise DataError(f"the new rows do not show {show(old.expr)} as the earlier did", WHOLE_LOG)
    codec, values = old.codec, new.profile.values if new.profile else None
    if not (isinstance(codec, NumberCodec) or isinstance(new.codec, NumberCodec)):
        labels = pc.unique(pa.concat_arrays([codec.labels, new.codec.labels]))
        codec, recoded = replace(codec, labels=labels), Match.of_labels(labels, new.codec.labels)
        if isinstance(values, Bags):
            values = replace(values, slots=recoded.sources[values.slots])
        elif values is not None:
            values = recoded.sources[values]
    if not old.profile or values is None:
        return replace(old, codec=codec)
    match = ids[old.profile.owner]
    rows = np.where(match.added, match.earlier_size + np.arange(len(values)), match.sources)
    profile = replace(old.profile, values=pick_among([old.profile.values, values], rows))
    return replace(old, codec=codec, profile=profile)
