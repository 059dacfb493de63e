"""From a graph with its defaults written out to the plan."""

import math
from collections.abc import Sequence

from causalrec.plan.algebra import ONE, from_row, inlined, total
from causalrec.plan.errors import BeyondCompiler, Refusal, at, reported
from causalrec.plan.ir import (
    Apply,
    Invoke,
    Layer,
    Learned,
    Method,
    Value,
    bare,
    is_call,
    layers_of,
    trainable_layers,
    trained_layers,
    variables,
    walk,
)
from causalrec.plan.learned import Site
from causalrec.plan.lower import Lowerer
from causalrec.plan.models import cite
from causalrec.plan.plan import Observation, Plan, RowSet, Selection, Served, Stage
from causalrec.plan.stages import StageLowering
from causalrec.plan.terms import Terms
from causalrec.resolve.graph import SERVED, Expectation, Graph, Query
from causalrec.schema import Schema, Vector
from causalrec.syntax import tree

MOST_FAN_OUT = 2**22


def build_plan(graph: Graph, schema: Schema) -> Plan:
    """The graph must be complete, with a number for each `tune` that training reads."""
    with reported(graph.source):
        return _build(graph, schema)


def _build(graph: Graph, schema: Schema) -> Plan:
    lowerer = Lowerer(graph, schema)
    terms = Terms(lowerer)
    count = len(graph.training.stages)
    stages = tuple(
        StageLowering(terms, stage, f"stage_{number}_" if count > 1 else "").stage()
        for number, stage in enumerate(graph.training.stages, 1)
    )
    queries = {query.name: _served(lowerer, query) for query in graph.queries}
    likelihood, selection = _likelihood(lowerer, stages), _selection(lowerer)
    roots = [
        *(served.method for served in queries.values()),
        *(each.test for each in terms.negatives),
        *(method for stage in stages for method in stage.methods),
        *(method for _, method in (selection.metrics.values() if selection else ())),
        likelihood,
    ]
    bodies = [method.body for method in roots if method]
    observations = observations_for(lowerer.builder.observations, *bodies)
    bodies += [each.method.body for each in observations]
    _check_trained(lowerer, stages, queries)
    used = {*layers_of(*bodies), *(update.layer for stage in stages for update in stage.updates)}
    called = [part.method for part in walk(*bodies, into_methods=True) if isinstance(part, Invoke)]
    mechanisms = [m for m in lowerer.models.methods if m in called or used & {*layers_of(m.body)}]
    used |= {*layers_of(*(method.body for method in mechanisms))}
    settings = graph.training.settings
    return Plan(
        graph=graph,
        schema=schema,
        dim=lowerer.dim,
        batch_size=round(lowerer.number(settings["batch_size"])),
        patience=round(lowerer.number(settings["patience"])),
        feature_l2=lowerer.number(settings.get("feature_l2", tree.Number(1))),
        layers=tuple(layer for layer in lowerer.builder.layers if layer in used),
        ranges=lowerer.ranges,
        methods=tuple(
            dict.fromkeys(
                [
                    *mechanisms,
                    *(m for m in called if m not in roots),
                    *filter(None, roots),
                    *(each.method for each in observations),
                ]
            )
        ),
        queries=queries,
        stages=stages,
        observations=observations,
        negatives=terms.negatives,
        likelihood=likelihood,
        selection=selection,
    )


def observations_for(
    observations: Sequence[Observation], *values: Value
) -> tuple[Observation, ...]:
    """Those that the values rest on, each after the ones that it reads itself."""
    needed = set(layers_of(*values))
    for each in reversed(observations):
        if each.layer in needed:
            needed |= set(layers_of(each.method.body))
    return tuple(each for each in observations if each.layer in needed)


def _served(lowerer: Lowerer, query: Query) -> Served:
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
        fan_out = _fan_out(body)
        if fan_out > MOST_FAN_OUT:
            raise BeyondCompiler(
                f"this query averages over {fan_out:,} combinations of values for each row",
                hint="merge some mediators, or leave them out of the graph",
            )
    name = None if query.name == SERVED else tree.Name(query.name)
    doc = cite(tree.Ask(name, query.expr, span=query.span))
    if name:
        method = lowerer.builder.method(query.name, doc, body, "query")
    else:
        method = lowerer.builder.method("forward", doc, body, exact=True)
    outcome = query.estimands[0].outcome if query.estimands else None
    return Served(method, fan_out, outcome, _on_outcome_scale(lowerer, query))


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


def _fan_out(body: Value) -> int:
    """How many values one row becomes. An average that no row takes part in costs nothing."""
    widest: dict[object, int] = {}
    for part in walk(body):
        if is_call(part, "average") and variables(part):
            draws = part.arguments[0]
            assert isinstance(draws, Apply | Learned)
            options = dict(draws.options)
            known = dict(draws.layer.part.options) if isinstance(draws, Learned) else options
            count = known.get("draws") or known["count"]
            assert isinstance(count, int)
            widest[options["depth"]] = max(count, widest.get(options["depth"], 1))
    return math.prod(widest.values())


def _likelihood(lowerer: Lowerer, stages: tuple[Stage, ...]) -> Method | None:
    """The unweighted loss of each fitted measured node, by which held-out rows judge it."""
    graph, models = lowerer.graph, lowerer.models
    trained = {update.layer for stage in stages for update in stage.updates}
    nodes = dict.fromkeys([*graph.mechanisms, *(each.node.text for each in graph.regressions)])
    losses = []
    for node in (name for name in nodes if graph.nodes[name].measured):
        for model in map(models.distribution, filter(models.is_built, models.factors_of(node))):
            if graph.nodes[node].is_logged or model.family == "ranking":
                return None
            loss = from_row(models.loss(model, models.node(node)))
            losses += [loss] if trained & {*trained_layers(loss)} else []
    if not losses:
        return None
    body = total(losses)
    for objective in stages[-1].objectives:
        if objective.rows is RowSet.LOG and objective.method.body == body:
            return objective.method
    doc = "Each row's unweighted loss under the fitted nodes, for validation."
    return lowerer.builder.method("held_out_loss", doc, body)


def _selection(lowerer: Lowerer) -> Selection | None:
    expr = lowerer.graph.training.select
    if expr is None:
        return None
    score = from_row(lowerer.closed(expr, Site("select")))
    metrics: dict[Value, tuple[str, Method | None]] = {}
    for part in walk(score):
        if isinstance(part, Apply) and part.function == "metric":
            (weight,) = part.arguments
            doc = "How much each validation row counts in a metric of `select`."
            method = None if weight == ONE else lowerer.builder.method("select_weight", doc, weight)
            metrics[part] = (str(dict(part.options)["name"]), method)
    outside = walk(score, skip=lambda part: part in metrics)
    if not metrics or any(not part.arguments and not hasattr(part, "value") for part in outside):
        raise Refusal(
            "select takes arithmetic on auc(valid), ndcg(valid) and mse(valid)", span=expr.span
        )
    return Selection(score, metrics)


def _check_trained(lowerer: Lowerer, stages: tuple[Stage, ...], queries: dict[str, Served]) -> None:
    trained: set[Layer] = {update.layer for stage in stages for update in stage.updates}
    trained |= {layer for stage in stages if stage.em for layer in layers_of(stage.em.gate.body)}
    for query in lowerer.graph.queries:
        body = queries[query.name].method.body
        for layer in (each for each in trainable_layers(body) if each not in trained):
            raise Refusal(
                f"this query reads the parameters {layer.name}, which no term trains",
                hint="written terms replace the default ones: add a fit for the node that has them",
                span=query.span,
            )
