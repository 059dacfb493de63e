import pytest
from syntax.snapshots import expected_output, wrong_graphs

from causalrec.diagnostics import GraphError
from causalrec.resolve import resolve
from causalrec.syntax import parse


@pytest.mark.parametrize("graph", wrong_graphs(__file__), ids=lambda path: path.stem)
def test_a_wrong_graph_gets_its_exact_message(graph):
    program = parse(graph.read_text(encoding="utf-8"), graph.name)
    try:
        found = resolve(program).warnings
    except GraphError as refused:
        found = refused.diagnostics
    output = "\n\n".join(each.render(program.source) for each in found)
    assert output
    assert output == expected_output(graph, output)
