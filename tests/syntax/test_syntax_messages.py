import pytest
from syntax.snapshots import expected_output, wrong_graphs

from causalrec.diagnostics import GraphError
from causalrec.syntax import parse


@pytest.mark.parametrize("graph", wrong_graphs(__file__), ids=lambda path: path.stem)
def test_a_wrong_graph_gets_its_exact_message(graph):
    with pytest.raises(GraphError) as refused:
        parse(graph.read_text(encoding="utf-8"), graph.name)
    assert str(refused.value) == expected_output(graph, str(refused.value))
