"""Which nodes and edges a finding singles out."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import pairwise

import networkx as nx

from causalrec.identify import Finding, Rule
from causalrec.identify.paths import Visit, between, on_paths, open_walks, without_edges_from
from causalrec.resolve.graph import Expectation, Graph
from causalrec.syntax import show

Link = tuple[str, str]


class NodeMark(StrEnum):
    TREATMENT = "treatment"
    ADJUSTED = "adjusted for"
    GIVEN = "given"
    FRONT_DOOR = "front door"
    SELECTED = "biases the log"
    REFERENCE = "at reference"


class EdgeMark(StrEnum):
    CAUSAL = "causal path"
    BACK_DOOR = "back-door path"
    OPEN = "open path"
    REFERENCE = "carries the reference *"


@dataclass(frozen=True)
class Marks:
    """`cut` holds the edges that the intervention removes, which may have another mark too.

    `titles` replace the names of the nodes that have a set value.
    """

    nodes: Mapping[str, NodeMark] = field(default_factory=dict)
    edges: Mapping[Link, EdgeMark] = field(default_factory=dict)
    cut: frozenset[Link] = frozenset()
    titles: Mapping[str, str] = field(default_factory=dict)
    heading: str = ""


def marks_of(graph: Graph, finding: Finding) -> Marks:
    dag, estimand = graph.dag, finding.estimand
    treatments, outcome = estimand.treatments, estimand.outcome
    front_door = finding.mediators if finding.rule is Rule.FRONTDOOR else ()
    selection = [graph.selection] if graph.selection and finding.selected else []
    assigned = estimand.do + estimand.given if isinstance(estimand, Expectation) else ()
    titles = {each.node: f"{each.node} = {show(each.value)}" for each in assigned if each.value}
    nodes = {
        **dict.fromkeys(selection, NodeMark.SELECTED),
        **dict.fromkeys(treatments, NodeMark.TREATMENT),
        **dict.fromkeys(finding.adjustment, NodeMark.ADJUSTED),
        **dict.fromkeys(estimand.conditions, NodeMark.GIVEN),
        **dict.fromkeys(front_door, NodeMark.FRONT_DOOR),
    }

    mediators = between(dag, treatments, outcome)
    carrying = {*mediators, outcome}
    causal = [edge for edge in dag.out_edges([*treatments, *mediators]) if edge[1] in carrying]
    if finding.open_path:
        steps = pairwise(finding.open_path)
        biasing = {(step if dag.has_edge(*step) else step[::-1]): EdgeMark.OPEN for step in steps}
    else:
        back_doors = _back_door_edges(dag, treatments, outcome, estimand.conditions)
        biasing = dict.fromkeys(back_doors, EdgeMark.BACK_DOOR)
    # A path that caused a refusal is drawn whole, even where it joins a causal one.
    edges = dict.fromkeys(causal, EdgeMark.CAUSAL)
    edges = edges | biasing if finding.open_path else biasing | edges
    return Marks(nodes, edges, frozenset(dag.in_edges(list(treatments))), titles)


def _back_door_edges(
    dag: nx.DiGraph, treatments: tuple[str, ...], outcome: str, given: tuple[str, ...]
) -> list[Link]:
    """The edges of the back-door paths that are open before any adjustment."""
    cut = without_edges_from(dag, treatments)
    from_treatments = open_walks(cut, treatments, given)
    from_outcome = open_walks(cut, [outcome], given)

    def crossed(edge: Link, falling: set[Visit], climbing: set[Visit]) -> bool:
        """Whether one walk can go down the edge and on along the other, backwards."""
        cause, effect = edge
        leaves = cause not in given and {Visit(cause, True), Visit(cause, False)} & falling
        enters = Visit(effect, False) if effect in given else Visit(effect, True)
        return bool(leaves) and enters in climbing

    walked = nx.Graph(
        edge
        for edge in cut.edges
        if crossed(edge, from_treatments, from_outcome)
        or crossed(edge, from_outcome, from_treatments)
    )
    paths = walked.subgraph(on_paths(walked, treatments, outcome))
    return [edge for edge in cut.edges if paths.has_edge(*edge)]
