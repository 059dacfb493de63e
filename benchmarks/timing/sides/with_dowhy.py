"""DoWhy's own search for an estimand."""

import networkx as nx
from dowhy.causal_identifier import identify_effect

from timing.sides.clock import median_time


def identification(graphs: dict[str, list[list[str]]]) -> dict[str, float]:
    def search(graph: nx.DiGraph) -> None:
        found = identify_effect(graph, ["X"], ["Y"], [node for node in graph if node != "H"])
        assert any(found.estimands.values())

    return {name: median_time(search, [nx.DiGraph(edges)] * 3) for name, edges in graphs.items()}
