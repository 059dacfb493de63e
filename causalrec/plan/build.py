"""From a graph with its defaults written out to the plan."""

from collections.abc import Sequence

from causalrec.plan.algebra import ONE, from_row, total
from causalrec.plan.errors import Refusal, reported
from causalrec.plan.ir import (
    Apply,
    Invoke,
    Layer,
    Method,
    Value,
    layers_of,
    trainable_layers,
    trained_layers,
    walk,
)
from causalrec.plan.learned import Site
from causalrec.plan.lower import Lowerer
from causalrec.plan.plan import Observation, Plan, RowSet, Selection, Served, Stage
from causalrec.plan.served import adjustable, served
from causalrec.plan.stages import StageLowering
from causalrec.plan.terms import Terms
from causalrec.resolve.graph import SERVED, Graph
from causalrec.schema import Schema
from causalrec.syntax import tree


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
    queries = {query.name: served(lowerer, query) for query in graph.queries}
    trained = _trained(stages)
    _check_trained(graph, trained, queries)
    weaker = adjustable(lowerer, queries[SERVED], trained)
    likelihood, selection = _likelihood(lowerer, stages), _selection(lowerer)
    roots = [
        *(each.method for each in (*queries.values(), weaker) if each),
        *(each.test for each in terms.negatives),
        *(method for stage in stages for method in stage.methods),
        *(method for _, method in (selection.metrics.values() if selection else ())),
        likelihood,
        *((vectors.users, vectors.items) if (vectors := queries[SERVED].vectors) else ()),
    ]
    bodies = [method.body for method in roots if method]
    observations = observations_for(lowerer.builder.observations, *bodies)
    bodies += [each.method.body for each in observations]
    used = {*layers_of(*bodies), *trained}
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
        mechanisms=lowerer.models.mechanisms,
        queries=queries,
        adjustable=weaker,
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


def _trained(stages: tuple[Stage, ...]) -> set[Layer]:
    gates = (stage.em.gate.body for stage in stages if stage.em)
    return {*layers_of(*gates), *(update.layer for stage in stages for update in stage.updates)}


def _check_trained(graph: Graph, trained: set[Layer], queries: dict[str, Served]) -> None:
    for query in graph.queries:
        body = queries[query.name].method.body
        for layer in (each for each in trainable_layers(body) if each not in trained):
            raise Refusal(
                f"this query reads the parameters {layer.name}, which no term trains",
                hint="written terms replace the default ones: add a fit for the node that has them",
                span=query.span,
            )
