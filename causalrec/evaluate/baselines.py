"""What a graph has to beat, and the rows on which every model is trained and validated."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from causalrec.diagnostics import DataError, Diagnostic, UsageError
from causalrec.encode import Encoder
from causalrec.resolve.graph import Assignment, Expectation, Graph
from causalrec.schema import CLICK
from causalrec.syntax import show, tree
from causalrec.tables import Table
from causalrec.train import Tables
from causalrec.train.tables import check_not_copied
from causalrec.train.validation import choose_validation


def naive_text(graph: Graph) -> str:
    """The graph that reads the same columns for user, item and outcome, and corrects nothing."""
    if not graph.queries[0].estimands:
        raise UsageError("the served query has no outcome, so it has no naive counterpart")
    estimand = graph.queries[0].estimands[0]
    ids = [node for node in (graph.user, graph.item) if node]
    given = dict(zip(ids, ids, strict=True))
    if len(ids) < 2:
        asked = (
            (*estimand.do, *estimand.given)
            if isinstance(estimand, Expectation)
            else map(Assignment, estimand.treatments)
        )
        for each in (each for each in asked if graph.nodes[each.node].measured):
            if not isinstance(each.value, tree.Number | tree.Text):
                given[each.node] = each.node
            elif not ids:  # Beside an item, a fixed value such as do(P=1) is itself a correction.
                given[each.node] = f"{each.node}={show(each.value)}"
    outcome = estimand.outcome
    if not (given and graph.nodes[outcome].measured):
        raise UsageError("the served query has no measured outcome and causes to regress")
    nodes = (graph.nodes[name] for name in _with_those_read(graph, [*given, outcome]))
    lines = [f"{n.role} {n.name} from {', '.join(map(show, n.columns))}" for n in nodes]
    lines += [
        f"{', '.join(given)} -> {outcome}",
        f"serve E[{outcome} | {', '.join(given.values())}]",
    ]
    return "\n".join(lines) + "\n"


def _with_those_read(graph: Graph, names: list[str]) -> list[str]:
    """A binding may group by another node, as in mean(watch, by=B)."""
    for name in names:
        parts = (part for column in graph.nodes[name].columns for part in tree.walk(column))
        read = [show(p.value) for p in parts if isinstance(p, tree.Keyword) and p.name == "by"]
        names += [node for node in graph.nodes if node in read and node not in names]
    return names


def check_held_out(test: Table, tables: Tables) -> Iterator[Diagnostic]:
    """Refuses a test table that is a copy, and warns of one that contains another table."""
    for table in (each for each in (tables.log, tables.random, tables.valid) if each is not None):
        if _repeats(test, table):
            raise DataError(
                f"the test rows in {test.name} are a copy of rows in {table.name}",
                "pass rows that no model trains or validates on; `causalrec split` makes them",
            )
        if _repeats(table, test):
            message = f"nearly every row of {table.name} is also in {test.name}"
            yield Diagnostic(
                "warning", message, hint="if they are the same events, drop them there"
            )


def with_validation(tables: Tables, graph: Graph, seed: int) -> tuple[Tables, str]:
    """Left to itself each fit would hold back other rows, so here they are chosen once."""
    # Learning refuses an empty id or time, and names the cure for a missing column.
    log = tables.learn(graph).encode(tables.log, ())
    chosen = choose_validation(graph, tables, log, seed, trains_on_random=True)
    if chosen is None:
        message = f"{tables.log.name} is too small to hold validation rows back"
        raise DataError(message, "pass --valid")
    return replace(chosen.without_held(tables), valid=chosen.table), chosen.source


def with_share_of_random(tables: Tables, share: float, seed: int) -> Tables:
    """A smaller share is part of every larger one."""
    assert tables.random is not None
    order = np.random.default_rng(seed).permutation(len(tables.random))
    kept = np.sort(order[: max(1, round(share * len(order)))])
    return replace(tables, random=tables.random.take(kept))


def on_random_alone(tables: Tables, graph: Graph, encoder: Encoder) -> Tables:
    """Tables of bare ids keep the catalogue whole, so that all models rank the same items."""
    known = {encoder.user_column: encoder.user_ids, encoder.item_column: encoder.item_ids}
    ids = [Table("the ids", pa.table({name: cells})) for name, cells in known.items() if name]
    return Tables(_as_log(tables, graph), None, tables.valid, [*tables.joins, *ids])


def on_pooled_rows(tables: Tables, graph: Graph) -> Tables:
    parts = tables.log, _as_log(tables, graph)
    columns = {}
    for name in filter(parts[1].has, parts[0].arrow.column_names):
        cells = [part.column(name).combine_chunks() for part in parts]
        if cells[0].type != cells[1].type:
            cells = [part.texts(name) for part in parts]
        columns[name] = pa.chunked_array(cells)
    return replace(tables, log=Table("the pooled rows", pa.table(columns)))


def _as_log(tables: Tables, graph: Graph) -> Table:
    """Where being logged is the outcome, only the clicks of the random traffic are events."""
    random = tables.random
    assert random is not None
    if any(node.is_logged for node in graph.nodes.values()) and random.has(CLICK):
        return random.take(random.numbers(CLICK) > 0)
    return random


def _repeats(table: Table, other: Table) -> bool:
    try:
        check_not_copied(table, [other])
    except DataError:
        return True
    return False
