"""Which training steps can be read as likelihoods. Every other one is refused by name."""

from collections.abc import Collection

from causalrec.diagnostics import Span
from causalrec.plan.build import build_plan
from causalrec.plan.errors import Refusal, at, reported
from causalrec.plan.ir import (
    Apply,
    Attribute,
    Constant,
    Invoke,
    Layer,
    Learned,
    Value,
    is_call,
    layers_of,
    trainable_layers,
    walk,
)
from causalrec.plan.plan import Plan, Stage, Summand
from causalrec.plan.tunes import at_middle
from causalrec.resolve import resolve, with_settings
from causalrec.resolve.graph import Graph
from causalrec.schema import Schema
from causalrec.syntax import show, tree

SCHEDULES = ("every", "warmup", "repeat")
OF_THE_BATCH = {
    "batch_statistic": "a statistic of the batch",
    "shuffle": "shuffle",
    "dcor": "dcor",
    "mask": "mask",
}


def without_em(graph: Graph, schema: Schema) -> Graph:
    """The complete graph, set to train its gates by gradient unless it asks for EM itself."""
    stages = build_plan(at_middle(graph), schema).stages
    if "solver" in graph.training.settings or not any(stage.em for stage in stages):
        return graph
    return resolve(with_settings(graph.program, {"solver": "gradient"}))


def check_bayesian(plan: Plan) -> None:
    """Later stages may hold earlier ones fixed: that is a cut, with a posterior for each stage."""
    with reported(plan.graph.source):
        for written, stage in zip(plan.graph.training.stages, plan.stages, strict=True):
            # A lookahead's own line says more than that of the term whose weight it trains.
            for term in sorted(written.terms, key=lambda term: not term.lookahead):
                with at(_place(term, plan.graph)):
                    _check_clauses(term, {*plan.graph.training.settings, *written.options})
                    _check_solver(term, stage)
            moving = {update.layer for update in stage.updates}
            for summand in (each for o in stage.objectives for each in o.summands):
                assert summand.term
                with at(_place(summand.term, plan.graph)):
                    _check_summand(summand, summand.term, moving)


def _place(term: tree.Term, graph: Graph) -> Span | None:
    """A default step has no line, but the mechanism that it fits may."""
    fitted = (graph.mechanisms.get(node) for node in graph.nodes_read(term.subject))
    return term.span or next((each.span for each in fitted if each), None)


def _refusal(what: str, term: tree.Term, why: str) -> Refusal:
    where = "" if term.span else f", in the default step `{show(term)}`"
    return Refusal(f"{what} has no Bayesian reading{where}: {why}", hint="use --backend torch")


def _check_clauses(term: tree.Term, settings: Collection[str]) -> None:
    if term.lookahead:
        raise _refusal("lookahead", term, "it learns through the optimiser's next step")
    if term.verb == "minimize":
        raise _refusal("minimize", term, "it adds a penalty that is no distribution's likelihood")
    for name in SCHEDULES:
        if name in settings or any(option.name == name for option in term.options):
            raise _refusal(name, term, "a posterior does not depend on a schedule")


def _check_solver(term: tree.Term, stage: Stage) -> None:
    if stage.em:
        raise _refusal('solver="em"', term, "Pyro enumerates the gate and fits by SVI")
    if not stage.objectives:
        raise _refusal("ease", term, "it is solved in closed form, with no weights to draw")


def _check_summand(summand: Summand, term: tree.Term, moving: Collection[Layer]) -> None:
    if summand.label is not None and trainable_layers(summand.label):
        raise _refusal("a pseudo-label", term, "a model's own output is not evidence")
    if isinstance(summand.weight, Constant) and summand.weight.value < 0:
        raise _refusal("a negative weight", term, "a likelihood cannot count less than not at all")
    if not set(moving).isdisjoint(layers_of(summand.weight)):
        raise _refusal("a learned weight", term, "it must be fitted in an earlier stage")
    for part in walk(summand.value, into_methods=True):
        if isinstance(part, Invoke) and part.past:
            raise _refusal("snapshot", term, "it reads an earlier state of training")
        if part == Attribute("epoch"):
            raise _refusal("epoch", term, "a posterior does not depend on a schedule")
        if isinstance(part, Apply) and part.function in OF_THE_BATCH:
            raise _refusal(OF_THE_BATCH[part.function], term, "it differs from batch to batch")
        if isinstance(part, Learned) and part.layer.part.kind == "BatchNorm":
            raise _refusal("batchnorm", term, "it differs from batch to batch")
        if any(layer in moving for layer in _held(part)):
            clause = "for" if term.only else "stop"
            raise _refusal(clause, term, "it holds parameters still that the same stage trains")


def _held(value: Value) -> tuple[Layer, ...]:
    if isinstance(value, Learned) and value.held:
        return (value.layer,)
    return layers_of(value) if is_call(value, "stop") else ()
