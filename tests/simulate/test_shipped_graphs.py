import numpy as np
import pytest
from scipy.stats import spearmanr

import causalrec
from causalrec.evaluate.baselines import naive_text
from causalrec.resources import shipped_graphs

BASELINES = ("naive", "unawareness")


def scores(graph, drawn):
    model = graph.fit(drawn.log, random=drawn.random, valid=drawn.valid, trials=1, progress=False)
    return model.predict(drawn.test)["score"]


@pytest.mark.parametrize("name", shipped_graphs())
def test_scores_follow_the_truth(name, tmp_path):
    graph = causalrec.load(name)
    files = graph.simulate().save(tmp_path)
    model = graph.fit(
        files["log"], random=files["random"], valid=files["valid"], trials=1, progress=False
    )
    scored = model.predict(files["test"])
    correlation = spearmanr(scored["score"].astype(float), scored["truth"].astype(float)).statistic
    assert correlation >= (0 if name in BASELINES else 0.5)


def squared_error(found, truth):
    return np.square(found - truth).mean()


def disorder(found, truth):
    return 1 - spearmanr(found, truth).statistic


@pytest.mark.parametrize(
    ("name", "error", "most"),
    [
        ("coupon", squared_error, 0.1),
        ("frontdoor", squared_error, 0.1),
        ("pal", squared_error, 0.8),
        ("selection", disorder, 0.8),
        ("popularity", disorder, 0.8),
    ],
)
def test_the_correction_beats_its_naive_counterpart(name, error, most):
    graph = causalrec.load(name)
    drawn, naive = graph.simulate(), causalrec.parse(naive_text(graph.resolved))
    ours, theirs = (error(scores(each, drawn), drawn.test["truth"]) for each in (graph, naive))
    assert ours < most * theirs
