import json

import numpy as np
import pandas as pd
import pytest
from api.logs import tables

import causalrec
from causalrec.evaluate.baselines import naive_text
from causalrec.evaluate.comparison import Difference
from causalrec.metrics import Estimate
from causalrec.train import Fitting

DATA = tables()
QUICK = {"settings": {"epochs": 4, "dim": 4}, "trials": 1, "seeds": 1, "ks": 5}
WEIGHTED = f"{causalrec.load('selection')}\ntrain {{ fit Y weight 1 / pred(O) }}"


def compare(graphs, **options):
    return causalrec.compare(graphs, **{"log": DATA["log"], "test": DATA["test"]} | QUICK | options)


@pytest.fixture(scope="module")
def watched():
    """A comparison, and every fit that it made."""
    fits, run = [], Fitting.run
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Fitting, "run", lambda fitting: fits.append(fitting) or run(fitting))
        graph = causalrec.parse(WEIGHTED, "<b>ips&.cgraph")
        found = compare(graph, random=DATA["random"], seeds=2, trials=2, random_shares=[0.5, 1])
    return found, fits


def test_a_graph_meets_three_baselines_with_one_sentence_each(watched):
    found, _ = watched
    baselines = ["naive", "naive on random", "naive on pooled"]
    assert [each.name for each in found.contenders] == ["<b>ips&", *baselines]
    assert [each.baseline for each in found.differences] == baselines
    gap = found["<b>ips&"].metrics["auc"].value - found["naive"].metrics["auc"].value
    assert found.differences[0].estimate.value == pytest.approx(gap)
    assert str(found).startswith("\n".join(found.sentences))


def test_every_fit_has_the_same_validation_rows_and_trials_and_no_test_row(watched):
    _, fits = watched
    assert len({(each.tables.valid.fingerprint(), each.trials) for each in fits}) == 1
    assert [len(each.tables.log) for each in fits[::2]] == [600, 600, 60, 660, 600, 30, 630]
    for own in (each.tables for each in fits):
        rows = [t.arrow.to_pandas() for t in (own.log, own.random) if t is not None]
        held = pd.concat([DATA["test"], own.valid.arrow.to_pandas()])
        assert pd.concat(rows).merge(held, on=["user_id", "item_id"]).empty


def test_the_json_has_weights_and_the_sweep(watched):
    written = json.loads(json.dumps(watched[0].to_json(), allow_nan=False))
    (weight,) = written["models"][0]["weights"]
    assert weight["low"] <= weight["high"] and 0 < weight["effective_sample_size"] <= 600
    assert [each["rows"] for each in written["random_shares"]] == [30] * 3 + [60] * 3
    assert written["seeds"] == [0, 1]


def test_the_sweep_of_random_traffic_is_plotted_by_rows(watched):
    found = watched[0]
    drawn = found.plots.random_shares().data.query("series == 'naive on pooled'")
    assert list(drawn.x) == [30, 60]
    assert drawn.y.iloc[-1] == found["naive on pooled"].metrics["auc"].value


def test_the_first_graph_sets_the_number_of_trials():
    found = compare("pal", trials=None, settings={"epochs": 1})
    assert found["pal"].trials == found["naive"].trials > 1


def test_graphs_with_other_outcomes_share_one_label_and_take_their_own_overrides():
    rated = causalrec.parse(str(causalrec.load("naive")).replace("from click", "from rating"), "r")
    log = DATA["log"].rename(columns={"position": "slot"})
    found = compare(["pal", rated], log=log, columns={"P": "slot"}, metric="ndcg@3")
    assert {each.evaluations[0].label for each in found.contenders} == {"click"}
    assert "mse" in found["pal"].metrics and "mse" not in found["r"].metrics
    assert [each.metric for each in found.differences] == ["ndcg@3"] * 2


def test_a_baseline_on_random_rows_ranks_the_same_catalogue():
    log, test = (DATA[name].query("click == 1") for name in ("log", "test"))
    found = compare("popularity", log=log, test=test, random=DATA["random"][:50])
    assert found.metric == "ndcg@5" and len(found.differences) == 3
    assert found["naive on random"].evaluations[0].unseen_items == 0


def test_an_effect_study_beats_the_plain_regression_on_a_randomised_test():
    def coupons(seed, chances):
        random = np.random.default_rng(seed)
        keen = random.integers(2, size=3000)
        coupon = random.random(3000) < np.array(chances)[keen]
        bought = random.random(3000) < 0.1 + 0.2 * coupon + 0.6 * keen
        return pd.DataFrame({"Z": keen, "X": coupon * 1, "Y": bought * 1})

    text = "observed Z, X; outcome Y; Z -> X, Y; X -> Y; serve E[Y | do(X)]"
    log, test = coupons(0, [0.9, 0.1]), coupons(1, [0.5, 0.5])
    found = compare(causalrec.parse(text, "study"), log=log, test=test, settings={"epochs": 20})
    assert found.sentences[0].startswith("study is better than naive: mse")


def test_the_naive_graph_is_its_own_baseline():
    assert [each.name for each in compare(["naive", "pal"]).contenders] == ["naive", "pal"]


@pytest.mark.parametrize(
    ("graph", "served"),
    [
        ("pda", "E[C | U, I]"),
        ("completion_rate", "E[Y | U, I]"),
        ("coupon", "E[Redeemed | Discount]"),
        ("frontdoor", "E[Y | X]"),
    ],
)
def test_the_naive_graph_keeps_the_bindings_and_drops_the_correction(graph, served):
    original = causalrec.load(graph).resolved
    naive = causalrec.parse(naive_text(original))
    assert str(naive).endswith(f"serve {served}\n") and naive.check().verdict == "association"
    assert all(n.columns == original.nodes[n.name].columns for n in naive.resolved.nodes.values())


@pytest.mark.parametrize(
    ("metric", "low", "high", "verdict"),
    [
        ("auc", 0.01, 0.03, "better"),
        ("auc", -0.03, -0.01, "worse"),
        ("mse/tail", 0.01, 0.03, "worse"),
        ("ndcg@5", -0.01, 0.03, "too close to call"),
    ],
)
def test_the_sentence_follows_the_interval(metric, low, high, verdict):
    difference = Difference("a", "b", metric, Estimate((low + high) / 2, low, high))
    assert difference.verdict == verdict and verdict in difference.sentence


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"test": DATA["log"][::-1]}, "copy of rows in the log"),
        ({"valid": DATA["test"]}, "copy of rows in the validation"),
        ({"columns": {"Q": "x"}}, "no node Q"),
        ({"random_shares": [0.5]}, "no random traffic"),
        ({"metric": "acu"}, "did you mean auc"),
        ({"seeds": 0}, "at least 1"),
    ],
)
def test_an_unfair_or_wrong_comparison_is_refused(options, message):
    with pytest.raises(causalrec.CausalrecError, match=message):
        compare("pal", **options)
