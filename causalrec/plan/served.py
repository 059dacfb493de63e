"""The methods that answer queries, at full strength or less."""

from collections.abc import Collection
from dataclasses import replace

from causalrec.plan.algebra import ONE, apply, from_row, inlined, product, summands, total
from causalrec.plan.distributions import fan_out
from causalrec.plan.errors import BeyondCompiler, Refusal, at
from causalrec.plan.ir import (
    Attribute,
    Input,
    Layer,
    Value,
    bare,
    invoke,
    is_call,
    named,
    trainable_layers,
    variables,
    walk,
)
from causalrec.plan.learned import Site
from causalrec.plan.lower import Lowerer
from causalrec.plan.models import cite
from causalrec.plan.ordering import ranking_vectors
from causalrec.plan.plan import RowSet, Served
from causalrec.plan.recipes import Recipe
from causalrec.plan.statistics import WeightedRows, statistic
from causalrec.resolve.graph import SERVED, Contrast, Expectation, Query
from causalrec.schema import Vector
from causalrec.syntax import tree

MOST_FAN_OUT = 2**22


def served(lowerer: Lowerer, query: Query) -> Served:
    with at(query.span):
        body = bare(from_row(lowerer.closed(query.expr, Site(query.name))))
        if isinstance(body.type, Vector):
            raise Refusal("a query must give one number for each row, not a vector")
        parts = list(walk(inlined(body)))
        if any(is_call(part, "batch_statistic", "shuffle", "dcor") for part in parts):
            raise Refusal(
                "this score would depend on which other rows are scored with it",
                hint="give each statistic that it reads on=log",
            )
        cost = fan_out(body)
        if cost > MOST_FAN_OUT:
            raise BeyondCompiler(
                f"this query averages over {cost:,} combinations of values for each row",
                hint="merge some mediators, or leave them out of the graph",
            )
    name = None if query.name == SERVED else tree.Name(query.name)
    doc = cite(tree.Ask(name, query.expr, span=query.span))
    if name:
        method = lowerer.builder.method(query.name, doc, body, "query")
    else:
        method = lowerer.builder.method("forward", doc, body, exact=True)
    outcome = query.estimands[0].outcome if query.estimands else None
    vectors = ranking_vectors(lowerer.builder, body, printed=not name)
    return Served(method, cost, outcome, _on_outcome_scale(lowerer, query), vectors)


def adjustable(lowerer: Lowerer, full: Served, trained: Collection[Layer]) -> Served | None:
    """The served score, with as much of what it removes put back as `strength` leaves."""
    uncorrected = _uncorrected(lowerer, full)
    if uncorrected is None or not set(trainable_layers(uncorrected)) <= set(trained):
        return None
    corrected = named("corrected", invoke(full.method))
    removed = apply("-", named("uncorrected", uncorrected), corrected)
    difference = apply("-", uncorrected, full.method.body)
    if len(summands(difference)) < len(summands(uncorrected) + summands(full.method.body)):
        removed = named("removed", difference)  # what the two share has cancelled
    readable = {*lowerer.builder.schema.owners, *(each.name for each in full.method.parameters)}
    if not {each.name for each in variables(removed)} <= readable:
        # What the log's ranker did to a row, such as its position, is not known when serving.
        item = lowerer.graph.item
        assert item
        by = Input(item, type=lowerer.builder.schema.types[item])
        doc = "what the correction removes from each item, on average"
        removed = statistic(lowerer.builder, "mean", removed, (WeightedRows(RowSet.LOG),), by, doc)
    left = apply("-", ONE, Attribute("strength"))
    doc = "The served score at self.strength: 1 is the full correction, and 0 is none."
    method = lowerer.builder.method("at_strength", doc, total([corrected, product(left, removed)]))
    vectors = ranking_vectors(lowerer.builder, method.body, printed=False)
    return replace(full, method=method, vectors=vectors)


def _uncorrected(lowerer: Lowerer, full: Served) -> Value | None:
    """The same models with every path left in. None if the query takes none out of a ranking."""
    estimands = lowerer.graph.queries[0].estimands
    if not (lowerer.graph.item and estimands and estimands[0].treatments):
        return None
    first = estimands[0]
    if isinstance(first, Contrast):
        value = lowerer.queries.value(replace(first, kind="TE"))
    elif isinstance(recipe := lowerer.queries.recipes.recipe(first), Recipe):
        model = lowerer.models.distribution(recipe.outcome)
        value = model.score if first.before_link else model.mean(lowerer.builder)
    else:
        return None
    value = from_row(lowerer.models.eliminate(value))
    return None if bare(inlined(value)) == bare(inlined(full.method.body)) else value


def _on_outcome_scale(lowerer: Lowerer, query: Query) -> bool:
    if not query.estimands:
        return False
    mechanism = lowerer.graph.mechanisms.get(query.estimands[0].outcome)
    parts = list(lowerer.graph.walk(mechanism.expr)) if mechanism else []
    expr = query.expr
    while isinstance(expr, tree.Name) and expr.text in lowerer.graph.lets:
        expr = lowerer.graph.lets[expr.text].expr
    return (
        isinstance(expr, tree.Expect | tree.Conditional)
        and all(isinstance(each, Expectation) and not each.before_link for each in query.estimands)
        and not any(isinstance(part, tree.Call) and part.function == "ranking" for part in parts)
    )
