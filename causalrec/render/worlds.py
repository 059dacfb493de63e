"""The panels of a query's picture: one, or one for each world that natural effects compare."""

from dataclasses import replace
from typing import NamedTuple

from causalrec.identify import Finding, Kind, Verdict
from causalrec.identify.paths import between
from causalrec.identify.wording import listed
from causalrec.render.marks import EdgeMark, Marks, NodeMark, marks_of
from causalrec.resolve.graph import Contrast, Graph
from causalrec.syntax import show


class World(NamedTuple):
    """Whether the outcome, and the mediators, see the treatments or else their references."""

    name: str
    direct: bool
    mediated: bool


_WORLDS = {
    "TE": World("TE: every path acts", direct=True, mediated=True),
    "NDE": World("NDE: only direct edges act", direct=True, mediated=False),
    "NIE": World("NIE: only mediated paths act", direct=False, mediated=True),
}
_BASELINE = World("baseline: no path acts", direct=False, mediated=False)


def panels_of(graph: Graph, verdict: Verdict) -> list[Marks]:
    """Every effect is one world less the baseline, so two effects differ by their two worlds."""
    if not (weakest := verdict.weakest):
        return [Marks()]
    estimands = [each.estimand for each in verdict.findings]
    kinds = dict.fromkeys(each.kind for each in estimands if isinstance(each, Contrast))
    ends = {(type(each), frozenset(each.treatments), each.outcome) for each in estimands}
    mediators = between(graph.dag, weakest.estimand.treatments, weakest.estimand.outcome)
    natural = kinds.keys() - {"TE"} and len(ends) == 1 and mediators
    if not natural or verdict.kind is Kind.UNIDENTIFIED:
        return [marks_of(graph, weakest)]
    worlds = [_WORLDS[kind] for kind in kinds] + [_BASELINE] * (len(kinds) == 1)
    return [_panel(graph, weakest, mediators, world) for world in worlds]


def _panel(graph: Graph, finding: Finding, mediators: tuple[str, ...], world: World) -> Marks:
    marks = marks_of(graph, finding)
    treatments, outcome = finding.estimand.treatments, finding.estimand.outcome
    resting = () if world.mediated else mediators
    held = [node for node in resting if node in graph.references]
    starred = resting if world.direct or world.mediated else (*treatments, *resting)

    def mark(cause: str, effect: str) -> EdgeMark:
        acts = world.direct if cause in treatments and effect == outcome else world.mediated
        return EdgeMark.CAUSAL if acts else EdgeMark.REFERENCE

    causal = (edge for edge, found in marks.edges.items() if found is EdgeMark.CAUSAL)
    read = [
        node + "*" * (not world.direct if node in treatments else node in resting)
        for node in (*treatments, *mediators)
        if graph.dag.has_edge(node, outcome)
    ]
    return replace(
        marks,
        nodes={**marks.nodes, **dict.fromkeys(starred, NodeMark.REFERENCE)},
        edges={**marks.edges, **{edge: mark(*edge) for edge in causal}},
        cut=marks.cut.union(graph.dag.in_edges(held)),
        titles={node: f"{node}*" for node in starred}
        | {node: f"{node}* = {show(graph.references[node])}" for node in held},
        heading=f"{world.name}\n{outcome} reads {listed(read)}",
    )
