import pytest
from identify.large_graphs import LARGE
from identify.studies import checked


@pytest.mark.parametrize("name", LARGE)
def test_large_graphs_get_a_polynomial_formula_and_a_short_message(name):
    kind, text = LARGE[name]
    (verdict,) = checked(text).verdicts
    assert verdict.kind == kind
    assert len(verdict.formula) < 3_000_000 and len(verdict.explanation) < 400
