"""Every backbone word learns, serves and saves under a correction."""

from functools import cache

import numpy as np
import pytest
import torch
from methods import stories
from methods.market import rank_correlation
from torch import nn

import causalrec
from causalrec import UsageError


class Bilinear(nn.Module):
    def __init__(self):
        super().__init__()
        self.scale = nn.Parameter(torch.ones(()))

    def forward(self, user, item):
        return self.scale * (user * item).sum(1)


MODULES = {"bilinear": Bilinear()}
OWN = 'module("bilinear", U, I)'
WORDS = [f"{word}(U, I)" for word in ("fm", "mlp", "ncf", "dcn", "mmoe", "lightgcn")]
CASES = [
    *(("shallow_tower", match) for match in (*WORDS, OWN, "0.5 * batchnorm(dot(U, I))")),
    ("pal", "mlp(U, I, l2=0.5)"),
    ("macr", "lightgcn(U, I, unit=1)"),
    ("pd", "linear(ease(U, I, l2=50))"),
]


@cache
def fitted(graph, match):
    if graph in ("macr", "pd"):
        story = stories.hyped_clicks(0)
    else:
        story = stories.sponsored_lists(0, users=60, items=30, visits=15, decay=0.5)
    return story, story.fit(graph, settings={"match": match, "epochs": 60}, modules=MODULES)


@pytest.mark.parametrize(("graph", "match"), CASES)
def test_it_learns_each_users_own_taste(graph, match):
    """What all users share is taken out, since the biases beside the backbone would learn that."""
    story, model = fitted(graph, match)
    scores, truth = (each - each.mean(0) for each in (story.scores(model), story.truth))
    assert rank_correlation(scores, truth) > 0.5


@pytest.mark.parametrize(("graph", "match"), CASES)
def test_a_saved_run_scores_alike_in_rows_and_in_lists(graph, match, tmp_path):
    _, model = fitted(graph, match)
    model.save(tmp_path / "run")
    lists = causalrec.load_run(tmp_path / "run", modules=MODULES).recommend(k=3)
    assert len(lists) >= 3
    flat = model.predict(lists[["user_id", "item_id"]])
    assert lists.score.to_numpy() == pytest.approx(flat.score.to_numpy(), abs=1e-4)


def test_a_module_must_be_passed_each_time_and_is_left_as_it_was(tmp_path):
    story, model = fitted("shallow_tower", OWN)
    assert MODULES["bilinear"].scale == 1
    model.save(tmp_path / "run")
    with pytest.raises(UsageError, match="module of your own named bilinear"):
        causalrec.load_run(tmp_path / "run")
    with pytest.raises(UsageError, match="module of your own named bilinear"):
        story.fit("shallow_tower", settings={"match": OWN})


def test_outcomes_share_their_experts_and_keep_their_own_towers():
    story = stories.funnel(0)
    text = str(causalrec.load("esmm")).replace("dot(shopper, I)", "mmoe(U, I)")
    model = story.fit(
        causalrec.parse(text.replace("let shopper = embed(U)", "")), settings={"epochs": 8}
    )
    kinds = [type(layer).__name__ for layer in model.module.children()]
    assert (kinds.count("Experts"), kinds.count("Tower")) == (1, 2)
    scores, truth = (each - np.mean(each, 0) for each in (story.scores(model), story.truth))
    assert rank_correlation(scores, truth) > 0.3
