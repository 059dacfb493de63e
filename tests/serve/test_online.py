"""One user's list from what is kept ready, against the lists of everybody."""

import subprocess
import sys

import pandas as pd
import pyarrow as pa
import pytest
import torch
from serve.untrained import PAIRS, best_by_predict, shared, untrained

import causalrec
from causalrec import FittedModel


def assert_current(model, user=2, **options):
    plain = best_by_predict(model, PAIRS[PAIRS.user_id == user], 5, **options)
    items, scores = model.top(user, 5, **options)
    assert items.tolist() == plain.item_id.tolist()
    assert scores == pytest.approx(plain.score, abs=1e-5)


@pytest.mark.parametrize(
    "graph",
    [
        "serve E[Y | U, I]",
        "popularity",
        "macr",
        "position_popularity",
        "Y ~ bernoulli(logit=mlp(U, I, hidden=4)); serve E[Y | U, I]",
    ],
)
@pytest.mark.parametrize("user", [0, 2, 99])
def test_top_agrees_with_predict(graph, user):
    pairs = PAIRS[PAIRS.user_id == 0].assign(user_id=user)
    plain = best_by_predict(shared(graph), pairs, 5)
    items, scores = shared(graph).top(user, 5)
    assert items.tolist() == plain.item_id.tolist()
    assert scores == pytest.approx(plain.score, abs=1e-5)


@pytest.mark.parametrize("kind", ["pandas", "polars", "arrow"])
@pytest.mark.parametrize("ids", [int, str])
def test_one_id_gives_the_frame_that_several_do(kind, ids):
    model = FittedModel(shared("serve E[Y | U, I]", ids=ids).fit, kind)
    one, several = (model.recommend(4, users) for users in ([ids(2)], [ids(2), ids(2)]))
    assert type(one) is type(several)
    frames = (each if kind == "pandas" else pa.table(each).to_pandas() for each in (one, several))
    pd.testing.assert_frame_equal(*frames, atol=1e-6)


def test_changing_a_result_leaves_the_next_one_alone():
    model = shared("popularity")
    first = model.recommend(3, [2])
    before = first.copy(deep=True)
    first.loc[0, "item_id"], first.columns.name = -1, "changed"
    pd.testing.assert_frame_equal(model.recommend(3, [2]), before)


def test_nothing_that_is_kept_goes_stale():
    model = untrained("macr")
    module = model.module
    changes = [
        lambda: module.traits.weight.neg_(),
        lambda: module.load_state_dict(
            {k: v.flip(0) if v.ndim else v for k, v in module.state_dict().items()}
        ),
        lambda: setattr(module.traits, "weight", torch.nn.Parameter(-module.traits.weight)),
        lambda: setattr(module, "tuned_k_reference", 3.0),
        lambda: model.module.traits.weight.data.neg_(),
        lambda: setattr(model, "fit", shared("popularity").fit),
    ]
    for change in [lambda: None, *changes]:
        with torch.no_grad():
            change()
        for strength in (1, 0.5):
            assert_current(model, strength=strength)


def test_each_query_keeps_its_own_vectors():
    for query in ("serve", "deconfounded", "serve"):
        assert_current(shared("pda"), query=query)


def test_a_weight_that_is_not_a_number_is_refused():
    model = FittedModel(untrained("serve E[Y | U, I]").fit)
    model.module.y_i_embedding.weight.data[7] = torch.nan
    with pytest.raises(causalrec.DataError, match="no score"):
        model.top(2)


def test_serving_from_the_shell_loads_no_library_that_it_has_no_use_for(tmp_path):
    shared("popularity").save(tmp_path / "run")
    PAIRS[:2].to_csv(tmp_path / "rows.csv", index=False)
    line = "-X importtime -m causalrec predict run rows.csv -o scores.csv".split()
    result = subprocess.run([sys.executable, *line], cwd=tmp_path, capture_output=True, text=True)
    imported = {row.rpartition("|")[2].strip() for row in result.stderr.splitlines()}
    assert result.returncode == 0 and "torch" in imported
    assert not imported & {"dowhy", "matplotlib", "numba", "onnx", "optuna", "pyro", "scipy"}


def test_an_updated_model_leaves_out_what_was_logged_since():
    model = shared("serve E[Y | U, I]")
    before = model.top(2, 40)[0]
    new_rows = pd.DataFrame({"user_id": 2, "item_id": before, "click": [0, 1] * 20})
    assert not set(model.update(new_rows).top(2, 40)[0]) & set(before)
    assert model.top(2, 40)[0].tolist() == before.tolist()
