"""A plan's stages as probabilistic programs: sample sites, in a plate for each set of rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import networkx as nx

from causalrec.plan.algebra import ONE, factors, substitute, transform
from causalrec.plan.ir import ONCE, Free, Input, Invoke, Value, bare, is_call, variables, walk
from causalrec.plan.plan import Objective, Plan, RowSet, Stage
from causalrec.plan.sites import Site, sites_of
from causalrec.plan.structure import Factor, Structure
from causalrec.schema import Record
from causalrec.syntax import show


@dataclass(frozen=True)
class Plate:
    """`given` nodes are read but not modelled. An `optional` one is drawn if it is left out.

    `as_logged` maps a stand-in to the treatment whose logged value it keeps under an intervention.
    Two `objectives` are the logged and the unlogged pairs, which are sampled apart.
    """

    rows: RowSet
    objectives: tuple[Objective, ...]
    sites: tuple[Site, ...]
    required: tuple[Free | Input, ...]
    optional: tuple[Free | Input, ...]
    given: tuple[Free | Input, ...]
    as_logged: dict[Input, Input]


def plates_of(stage: Stage, plan: Plan) -> tuple[Plate, ...]:
    if pairs := _over_pairs(stage, plan):
        return (_plate(RowSet.PAIRS, pairs, plan, can_enumerate=True),)
    plates: list[Plate] = []
    for objective in stage.objectives:
        # Pyro wants one scale for all that it enumerates, and each plate has its own.
        is_taken = any(site.latents for plate in plates for site in plate.sites)
        plates.append(_plate(objective.rows, (objective,), plan, can_enumerate=not is_taken))
    return tuple(plates)


def _over_pairs(stage: Stage, plan: Plan) -> tuple[Objective, Objective] | None:
    """The stage's two objectives, if they are the halves of the same terms over all pairs."""
    by_rows = {objective.rows: objective for objective in stage.objectives}
    if set(by_rows) != {RowSet.LOG, RowSet.UNLOGGED}:
        return None
    log, unlogged = by_rows[RowSet.LOG], by_rows[RowSet.UNLOGGED]
    graph = plan.graph
    known = {ONCE, graph.selection, *plan.schema.owners}
    known |= {name for name, node in graph.nodes.items() if node.is_logged}
    is_whole = (
        [each.term for each in log.summands] == [each.term for each in unlogged.summands]
        and all(Input(ONCE) in factors(each.value) for each in log.summands)
        and all(each.name in known for each in log.method.parameters)
    )
    return (log, unlogged) if is_whole else None


def _plate(
    rows: RowSet, objectives: tuple[Objective, ...], plan: Plan, *, can_enumerate: bool
) -> Plate:
    parameters = objectives[0].method.parameters
    if len(objectives) > 1:
        parameters = tuple(each for each in parameters if each.name != ONCE)
    as_logged: dict[Input, Input] = {}
    found = list(_sites(objectives, plan, can_enumerate))
    sites = [
        replace(site, parameter=_keeping_logged(site.parameter, plan, as_logged))
        if site.family
        else site
        for site in _in_causal_order(found, plan)
    ]
    modelled: set[Value] = set()
    needed: set[Value] = set(as_logged.values())
    for site in sites:
        needed |= set(variables(*site.causes)) - modelled
        needed |= set(variables(site.weight))
        if site.family and site.label in parameters:
            modelled.add(site.label)
        else:
            needed |= set(variables(site.label))
    optional = modelled - needed if needed & {*parameters} else set()
    causes = variables(*(cause for site in sites for cause in site.causes))
    return Plate(
        rows,
        objectives,
        tuple(_with_drawn_sd(site, plan) if site.label in optional else site for site in sites),
        required=tuple(each for each in parameters if each not in optional),
        optional=tuple(each for each in parameters if each in optional),
        given=tuple(
            each
            for each in parameters
            if each in causes
            and each not in modelled
            and each == Input(each.name)
            and each.name in plan.graph.nodes
            and not isinstance(each.type, Record)
            and rows is not RowSet.FACTORED
        ),
        as_logged=as_logged,
    )


def _sites(objectives: tuple[Objective, ...], plan: Plan, can_enumerate: bool) -> Iterator[Site]:
    for summand in objectives[0].summands:
        assert summand.term
        loss = summand.value
        if len(objectives) > 1:
            loss = substitute(loss, {Input(ONCE): ONE})
        for site in sites_of(loss, plan.mechanisms, can_enumerate=can_enumerate):
            label, name = bare(site.label), show(summand.term.subject)
            if isinstance(label, Input) and label.name in plan.graph.nodes:
                site, name = replace(site, label=label), label.name
            yield replace(site, name=name, comment=summand.comment)


def _with_drawn_sd(site: Site, plan: Plan) -> Site:
    mean = bare(site.parameter)
    for part in walk(*(each.method.body for each in plan.queries.values())):
        if is_call(part, "normal_draws") and isinstance(mean, Invoke):
            drawn, sd = map(bare, part.arguments)
            is_same = isinstance(drawn, Invoke) and drawn.method is mean.method
            if is_same and sd != site.sd and not variables(sd):
                return replace(site, drawn_sd=sd)
    return site


def _in_causal_order(sites: list[Site], plan: Plan) -> list[Site]:
    """Causes first. A node's name goes to its mechanism, or else to its fullest regression."""
    order = Structure(plan.graph, plan.schema).order

    def place(site: Site) -> tuple[int, int]:
        factor = _factor(site, plan)
        rank = 1 if factor is None else -len(order if factor.given is None else factor.given)
        return order.get(site.name, len(order)), rank

    ordered: list[Site] = []
    for site in sorted(sites, key=place):
        factor = _factor(site, plan)
        if factor and factor.given and any(each.name == site.name for each in ordered):
            site = replace(site, name=f"{site.name} | {', '.join(factor.given)}")
        ordered.append(site)
    return ordered


def _factor(site: Site, plan: Plan) -> Factor | None:
    calls = (part for part in walk(site.parameter) if isinstance(part, Invoke))
    found = (plan.mechanisms.get(call.method) for call in calls)
    return next((factor for factor in found if factor and factor.node == site.name), None)


def _keeping_logged(value: Value, plan: Plan, as_logged: dict[Input, Input]) -> Value:
    """A regression may read a treatment that cannot reach its node but through the others that it
    reads, as in the front door. There it stands for a hidden cause, which `do` must not move.
    """
    graph = plan.graph
    treatments = {node for q in graph.queries for each in q.estimands for node in each.treatments}

    def change(part: Value) -> Value | None:
        factor = plan.mechanisms.get(part.method) if isinstance(part, Invoke) else None
        if not (factor and factor.given):
            return None
        kept: dict[Value, Value] = {}
        for each in variables(part):
            if isinstance(each, Input) and each.name in treatments & {*factor.given}:
                unblocked = nx.restricted_view(graph.dag, {*factor.given} - {each.name}, ())
                if not nx.has_path(unblocked, each.name, factor.node):
                    kept[each] = stand_in = replace(each, name=f"logged {each.name}")
                    as_logged[stand_in] = each
        return substitute(part, kept)

    return transform(value, change)
