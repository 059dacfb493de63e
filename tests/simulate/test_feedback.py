import numpy as np
import pytest

import causalrec
from causalrec.api.simulating import world_of
from causalrec.simulate import Sizes
from causalrec.simulate.feedback import Marketplace

FAIR = """
user U from user_id; item I from item_id; observed X from exposure_so_far; outcome Y from click
U, I -> Y; I -> X
serve E[Y | U, I] - X
"""


def test_the_rich_get_richer_unless_popularity_is_corrected():
    found = causalrec.loop("popularity", rounds=4, users=200, items=200, progress=False)
    naive, corrected = found.rounds["naive"], found.rounds["popularity"]
    assert naive[-1].gini > naive[0].gini and naive[-1].coverage < naive[0].coverage
    assert naive[-1].log_gini > naive[0].log_gini + 0.1
    assert corrected[-1].log_gini < naive[-1].log_gini - 0.1
    assert corrected[-1].coverage > naive[-1].coverage + 0.3
    assert corrected[-1].utility > naive[-1].utility


def test_exposure_totals_reach_any_graph_that_binds_the_column():
    graph = causalrec.parse(FAIR).resolved
    market, seen = Marketplace(world_of(graph, Sizes.of(100, 20, 30), 0, 1, None)), []

    def always_the_same(known):
        assert "exposure_so_far" not in known.log
        seen.append(known.catalogue["exposure_so_far"])
        return np.tile([4, 9, 2], (20, 1))

    rounds = list(market.rounds(graph, always_the_same, 3))
    assert not seen[0].any() and np.count_nonzero(seen[2]) == 3
    assert seen[2][[4, 9, 2]] == pytest.approx(40 / np.log2([2, 3, 4]))
    assert [each.rows for each in rounds] == [160, 220, 280] and rounds[0].coverage == 0.1


def test_graphs_of_other_outcomes_share_a_world():
    found = causalrec.loop(
        ["naive", "fairco", "exmf"], world="fairco", rounds=2, users=60, items=60, progress=False
    )
    assert list(found.rounds) == ["naive", "fairco", "exmf"]
    assert all(each[-1].utility > 0.4 for each in found.rounds.values())


def test_a_query_that_reads_the_totals_moves_on_to_other_items():
    found = causalrec.loop(
        causalrec.parse(FAIR, "fair"), rounds=4, k=5, users=60, items=20, progress=False
    )
    assert found.rounds["fair"][-1].log_gini < 0.1 < 0.3 < found.rounds["naive"][-1].log_gini
