"""Each graph ranks closer to the truth than `naive` does, on a log with its bias planted."""

from functools import cache, partial

import numpy as np
import pytest
from methods import stories
from methods.market import rank_correlation

MARGIN = 0.08
CLICKS_ONLY, COMPLETION = "logged(U, I)", "watch / duration"
herded_videos = partial(stories.videos, herding=1.5)
long_videos = partial(stories.videos, tiring=1.5)

# The story, the naive model's label, and the graphs that are meant for it.
PLANTED = [
    (stories.funnel, "conversion", ["esmm"]),
    (stories.hyped_clicks, CLICKS_ONLY, ["popularity", "popularity_ease", "macr", "pd", "dice"]),
    (stories.hyped_clicks, CLICKS_ONLY, ["exmf"]),
    (stories.trending_clicks, CLICKS_ONLY, ["pda"]),
    (stories.crowd_pleasers, "click", ["dib"]),
    (stories.trends_worth_following, "click", ["pda_kuaishou"]),
    (stories.campaigns, "click", ["dmbr", "decrs"]),
    (herded_videos, COMPLETION, ["dice_kuaishou"]),
    (long_videos, COMPLETION, ["completion_rate"]),
    (stories.baited_clicks, CLICKS_ONLY, ["clickbait"]),
]


@cache
def with_naive_closeness(tell, label, seed):
    story = tell(seed)
    return story, story.closeness(story.fit("naive", columns={"Y": label}))


@pytest.mark.parametrize(
    ("graph", "tell", "label"),
    [pytest.param(g, tell, label, id=g) for tell, label, graphs in PLANTED for g in graphs],
)
def test_the_graph_beats_the_naive_model(graph, tell, label, seed):
    story, naive = with_naive_closeness(tell, label, seed)
    assert story.closeness(story.fit(graph)) > naive + MARGIN


def test_exposure_covariates_tell_appeal_from_being_met(seed):
    story, naive = with_naive_closeness(stories.local_clicks, CLICKS_ONLY, seed)
    model = story.fit("exmf_covariates")
    assert story.closeness(model, "appeal") > naive + MARGIN


@pytest.mark.parametrize("penalty", ["cosine", "projection", "club"])
def test_a_proxy_graph_removes_the_bias_and_its_gate_lets_it_back(penalty, seed):
    story, naive = with_naive_closeness(stories.styled_cards, "click", seed)
    model = story.fit(f"bias_proxy_{penalty}")
    removed, gated = story.scores(model), story.scores(model, "gated")
    assert rank_correlation(removed, story.truth) > naive + MARGIN
    pull, follows = story.hidden["pull"], story.hidden["follows"]
    assert rank_correlation(gated, pull) > rank_correlation(removed, pull) + MARGIN
    kept_order = [rank_correlation(gated[users], removed[users]) for users in (follows, ~follows)]
    assert kept_order[0] < kept_order[1]


def exposure_gap(story, model):
    """How unevenly lists of 10 share out attention, for each unit of the groups' true merit."""
    ranks = (-story.scores(model)).argsort().argsort() + 1
    attention = np.where(ranks <= 10, 1 / np.log2(1 + ranks), 0)
    major, merit = story.hidden["major"], story.hidden["merit"]
    ratios = [attention[:, group].mean() / merit[:, group].mean() for group in (major, ~major)]
    return abs(ratios[0] - ratios[1])


@pytest.mark.parametrize("graph", ["fairco", "fairco_loss"])
def test_a_fairness_graph_narrows_the_exposure_gap_and_still_ranks(graph, seed):
    story = stories.unequal_groups(seed)
    naive, fair = story.fit("naive"), story.fit(graph)
    assert exposure_gap(story, fair) < 0.7 * exposure_gap(story, naive)
    assert story.closeness(fair) > 0.7 * story.closeness(naive)
