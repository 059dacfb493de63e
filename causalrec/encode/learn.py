"""From a graph and its training tables to everything that the encoder remembers."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from causalrec.diagnostics import DataError
from causalrec.encode.calls import Calls, column_name, is_call, is_position
from causalrec.encode.checks import missing_column
from causalrec.encode.expressions import Evaluator
from causalrec.encode.fields import FieldLearner
from causalrec.encode.frame import Frame
from causalrec.encode.ids import Ids, read_ids
from causalrec.encode.inputs import Input, Learned, Purpose
from causalrec.encode.joins import Joined, attach, owner_of
from causalrec.encode.values import Array
from causalrec.resolve.graph import Graph, Node, Role
from causalrec.schema import Owner, propensity_input
from causalrec.syntax import show
from causalrec.syntax.tree import Call, Expr, Name
from causalrec.tables import Table
from causalrec.tables.cells import folded


class Digest(NamedTuple):
    """For a log that stands for a longer one: how many rows each of its own is worth, and what
    makes an evaluator learn its statistics from them all.
    """

    events: Array
    widened: Callable[[Evaluator], Evaluator]


def learn(
    graph: Graph, training: Sequence[Table], tables: Sequence[Table], digest: Digest | None = None
) -> Learned:
    calls = Calls(graph)
    if not len(training[0]):
        raise DataError(f"{training[0].name} has no rows")
    id_columns = dict(id_columns_of(calls, graph, training[0]))
    owners = [owner_of(table, id_columns) for table in tables]
    ids, frames = _learn_ids(id_columns, training, tables)
    joins = [attach(table, owner, ids[owner]) for table, owner in zip(tables, owners, strict=True)]
    joined = Joined.settle(joins, frames[0], bound_columns(calls, graph))
    log, *random = (replace(frame, joins=joined.for_rows()) for frame in frames)

    evaluator = Evaluator(calls, ids, log=log, notes=list(joined.notes))
    if digest:
        evaluator, log = digest.widened(evaluator), replace(log, events=digest.events)
    learner = FieldLearner(evaluator, log, [frame for frame in random if frame.length], joined)
    inputs = [each for node in graph.nodes.values() for each in _inputs_of(node, learner)]
    for name, call in graph.derived.items():
        inputs.append(_input(learner, name, "feature", (call,)))
    return Learned(
        ids=ids,
        joins=tuple(log.joins),
        statistics=evaluator.statistics,
        inputs={each.name: each for each in inputs},
        bindings=bindings_of(graph),
        rows=log.length,
        random_rows=sum(frame.length for frame in random),
        notes=tuple(evaluator.notes),
    )


def bindings_of(graph: Graph) -> dict[str, str]:
    return {
        node.name: f"{node.role} from {', '.join(map(show, node.columns))}"
        for node in graph.nodes.values()
        if node.columns
    }


def id_columns_of(calls: Calls, graph: Graph, log: Table) -> Iterator[tuple[Owner, str]]:
    for node in graph.nodes.values():
        if not (owner := calls.owner_named(Name(node.name))):
            continue
        first = node.columns[0]
        if isinstance(first, Call) and first.function == "category":
            first = calls.subject(first)
        if (column := column_name(first)) is None:
            raise calls.refuse(first, f"the {owner}'s first column is its id, not an expression")
        if not log.has(column):
            cure = f"name the right column with --column {node.name}=..."
            raise missing_column(Frame(len(log), log), column, node.name, cure)
        yield owner, column


def _learn_ids(
    id_columns: Mapping[Owner, str], training: Sequence[Table], joins: Sequence[Table]
) -> tuple[dict[Owner, Ids], list[Frame]]:
    ids: dict[Owner, Ids] = {}
    frames = [Frame(len(table), table) for table in training]
    for owner, column in id_columns.items():
        tables = (table for table in (*training, *joins) if table.has(column))
        found = {table: read_ids(table, column) for table in tables}
        ids[owner] = Ids.learn(column, list(found.items()))
        for place, table in enumerate(training):
            if table in found:
                codes = {**frames[place].codes, owner: found[table].codes_in(ids[owner].texts)}
                frames[place] = Frame(len(table), table, codes)
    return ids, frames


def bound_columns(calls: Calls, graph: Graph) -> set[str]:
    exprs = [expr for node in graph.nodes.values() for expr in node.columns]
    needs = (calls.needs(expr, learning=True) for expr in (*exprs, *graph.derived.values()))
    return {folded(column) for each in needs for column in each.columns}


def _inputs_of(node: Node, learner: FieldLearner) -> Iterator[Input]:
    if owner := learner.evaluator.calls.owner_named(Name(node.name)):
        written = (learner.learn(node.name, "feature", expr, owner) for expr in node.columns[1:])
        joined = (
            learner.joined_feature(node.name, column, owner)
            for column in learner.joined.features(owner)
        )
        yield Input(node.name, "feature", (learner.id_field(owner), *written, *joined))
    elif node.role is Role.SELECTION:
        yield Input(node.name, "presence")
        if node.columns:
            yield _input(learner, propensity_input(node.name), "propensity", node.columns[:1])
    elif node.measured:
        purpose: Purpose = "outcome" if node.role is Role.OUTCOME else "feature"
        yield _input(learner, node.name, purpose, tuple(map(_counted_from_one, node.columns)))


def _input(learner: FieldLearner, name: str, purpose: Purpose, exprs: Sequence[Expr]) -> Input:
    if any(is_call(expr, "logged") for expr in exprs):
        return Input(name, "presence")
    return Input(name, purpose, tuple(learner.learn(name, purpose, expr) for expr in exprs))


def _counted_from_one(expr: Expr) -> Expr:
    """The bare column `position` means `position(position)`."""
    is_bare = is_position(expr) and not isinstance(expr, Call)
    return Call("position", (expr,), span=expr.span) if is_bare else expr
