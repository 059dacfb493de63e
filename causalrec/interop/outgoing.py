"""A graph as a networkx DAG, whose attributes hold all that is needed to read it back."""

import networkx as nx

from causalrec.identify.wording import is_implicit
from causalrec.resolve.graph import Graph, Node, Role
from causalrec.syntax import show, tree


def to_networkx(graph: Graph) -> nx.DiGraph:
    """`A <-> B` stays a latent node, so that no tool can mistake it for `A -> B`."""
    exposures, outcomes = served_ends(graph)
    dag = nx.DiGraph(statements=_statements(graph))
    for name, node in graph.nodes.items():
        flags = {
            "exposure": name in exposures,
            "outcome": name in outcomes,
            "bidirected": is_implicit(name),
        }
        dag.add_node(name, **_declared(node), **{flag: True for flag, on in flags.items() if on})
    dag.add_edges_from(graph.dag.edges)
    return dag


def served_ends(graph: Graph) -> tuple[set[str], set[str]]:
    """The treatments and the outcomes of the served query."""
    estimands = graph.queries[0].estimands
    treatments = {node for each in estimands for node in each.treatments}
    return treatments, {each.outcome for each in estimands}


def _declared(node: Node) -> dict[str, str]:
    declared = {"role": node.role.value, "observed": "yes" if node.measured else "no"}
    implied = () if node.role in (Role.LATENT, Role.SELECTION) else (tree.Name(node.name),)
    if node.columns != implied:
        declared["columns"] = ", ".join(map(show, node.columns))
    return declared


def _statements(graph: Graph) -> str:
    """Mechanisms, queries and training, on one line."""
    drawn = tree.Declaration | tree.Edges
    rest = (show(each) for each in graph.program.statements if not isinstance(each, drawn))
    return "; ".join(line.strip() for statement in rest for line in statement.split("\n"))
