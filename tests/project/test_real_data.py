"""Quick forms of the figures in docs/results.md."""

import os
from pathlib import Path

import pytest

import causalrec

pytestmark = pytest.mark.skipif("CAUSALREC_DATA" not in os.environ, reason="needs CAUSALREC_DATA")


def measured(graph, data, *tables, **options):
    folder = Path(os.environ["CAUSALREC_DATA"], data)
    given = {name: folder / f"{name}.csv" for name in ("log", "valid", *tables)}
    found = causalrec.load(graph).fit(**given, **options).evaluate(folder / "test.csv")
    return {name: each.value for name, each in found.measured.items()}


@pytest.mark.parametrize(
    ("graph", "trials", "floors"),
    [("popularity", 1, (0.140, 0.109, 0.050)), ("popularity_ease", None, (0.220, 0.185, 0.090))],
)
def test_adressa(graph, trials, floors):
    found = measured(graph, "adressa", trials=trials)
    for name, floor in zip(("hr@20", "recall@20", "ndcg@20"), floors, strict=True):
        assert found[name] >= floor


def test_coat():
    found = measured("selection", "coat", "random")
    assert found["auc"] > 0.774
    assert found["ndcg@5"] > 0.548
