import pytest

import causalrec


@pytest.fixture(scope="module")
def fitted():
    graph = causalrec.load("naive")
    world = graph.simulate(rows=2000)
    return graph.fit(world.log, trials=1, settings={"epochs": 2}), world.test


@pytest.mark.parametrize("levels", [None, ["user_id"], ["user_id", "item_id"]])
def test_scores_that_are_assigned_to_a_shuffled_frame_land_on_their_rows(fitted, levels):
    model, test = fitted
    rows = test.assign(expected=model.predict(test).score.to_numpy()).sample(
        frac=0.5, random_state=0
    )
    rows = rows.set_index(levels) if levels else rows
    scored = model.predict(rows)
    rows["score"] = scored.score
    assert rows.score.tolist() == pytest.approx(rows.expected.tolist())
    assert len(scored.groupby("user_id").score.mean()) > 1


def test_both_sides_of_a_split_keep_their_labels(fitted):
    rows = fitted[1].sample(frac=1, random_state=0)
    for side in causalrec.split(rows):
        assert side.truth.equals(rows.truth[side.index])
