"""What cannot train on a log in shards, since it needs all rows at once."""

from collections.abc import Iterator
from contextlib import suppress

from causalrec.defaults import assume_schema, complete
from causalrec.diagnostics import DataError, GraphError
from causalrec.encode.calls import is_call
from causalrec.encode.growing import column_syntax
from causalrec.plan import Plan, build_plan
from causalrec.plan.ir import Learned, variables, walk
from causalrec.plan.tunes import tunables, with_values
from causalrec.resolve.graph import Graph
from causalrec.syntax import show, tree

_OF_ALL_PAIRS = {"ItemRegression": "ease", "GraphConvolution": "lightgcn"}


def check_graph(graph: Graph, backend: str, why: str) -> None:
    """Before any row is read. `why` says why the log is in shards."""
    parts = (part for expr in column_syntax(graph) for part in tree.walk(expr))
    _refuse((show(part) for part in parts if is_call(part, "history")), why)
    _refuse(iter([] if backend == "torch" else [f"the {backend} back end"]), why)
    with suppress(GraphError):  # it may be wrong only for the types that were assumed
        schema, _ = assume_schema(graph)
        whole = complete(graph, schema).graph
        middle = {each: each.middle for each in tunables(whole) if not each.served}
        check_plan(build_plan(with_values(whole, middle), schema), why)


def check_plan(plan: Plan, why: str) -> None:
    _refuse(_whole_steps(plan), why)


def _whole_steps(plan: Plan) -> Iterator[str]:
    for layer in plan.layers:
        if layer.part.kind in _OF_ALL_PAIRS:
            yield _OF_ALL_PAIRS[layer.part.kind]
    ids = plan.graph.user, plan.graph.item
    for part in walk(*(each.method.body for each in plan.observations if each.whole)):
        if isinstance(part, Learned) and part.layer.part.kind == "Population":
            strata = variables(*part.arguments[1:2])  # most ids have no row in the sample
            yield from (
                f"an average within each {each.name}" for each in strata if each.name in ids
            )
    for stage in plan.stages:
        if stage.em:
            yield f"EM on {stage.em.comment}"
        if any(update.lookahead for update in stage.updates):
            yield "lookahead"


def _refuse(names: Iterator[str], why: str) -> None:
    if name := next(names, None):
        raise DataError(
            f"{name} needs the whole log in one process, and {why}",
            "take it out of the graph, or fit in one process with memory enough for the log",
        )
