"""Logs with a planted bias. Each is drawn from its story, and from no graph's mechanisms."""

from dataclasses import replace

import numpy as np
import pandas as pd
from methods.market import Market, rows
from scipy.special import expit

STAGES = 10


def sponsored_lists(
    seed,
    users=150,
    items=60,
    visits=20,
    length=10,
    boost=4.0,
    skill=0.2,
    decay=1.0,
    top=1,
    base=-0.5,
):
    """The ranker lifts sponsored items, and position k is looked at with chance 1 / k ^ decay."""
    market = Market(seed, users, items)
    sponsored = market.rng.permutation(items) < items // 5
    u, i, position = _reranked(market, skill * market.taste + boost * sponsored, visits, length)
    click = market.happens(expit(market.taste[u, i] + base) / position**decay)
    return market.story(rows(u, i, position=position - 1 + top, click=click))


def _reranked(market, preference, visits, length, candidates=0.0):
    """Lists drawn by softmax of `candidates`, each put in the ranker's noisy order."""
    u, i, position = market.lists(candidates, visits, length)
    preference = np.broadcast_to(preference, market.taste.shape)
    noisy = (preference[u, i] + market.rng.gumbel(size=len(u))).reshape(-1, length)
    return u, np.take_along_axis(i.reshape(-1, length), np.argsort(-noisy), 1).ravel(), position


def funnel(seed):
    """What draws a click has little to do with what is bought after one."""
    market = Market(seed)
    lure = 1.5 * market.rng.normal(size=market.items)
    u, i, _ = market.lists(0.0, visits=20, length=10)
    click = market.happens(expit(lure[i] + 0.2 * market.taste[u, i] - 0.5))
    bought = click * market.happens(expit(market.taste[u, i] - 0.5))
    return market.story(rows(u, i, click=click, conversion=bought))


def hyped_clicks(seed):
    """Clicks alone. Hype, which says nothing about quality, decides how often an item is met."""
    market = Market(seed, users=1000, items=100, quality=0.0)
    met = expit(1.5 * market.rng.normal(size=market.items) - 0.5)
    u, i = market.happens(met * expit(1.5 * market.taste - 1)).nonzero()
    return market.story(rows(u, i, timestamp=market.rng.permutation(len(u))))


def trending_clicks(seed):
    """Hype rises or falls through time. The truth is what will be clicked in the next stage."""
    market = Market(seed, users=600, items=100, quality=0.0)
    hype = _drifting_hype(market)
    stages = []
    for stage in range(STAGES):
        u, i, _ = market.lists(market.taste + hype[stage], visits=1, length=2)
        stages.append(rows(u, i, timestamp=stage + market.rng.random(len(u))))
    return market.story(pd.concat(stages, ignore_index=True), market.taste + hype[STAGES])


def _drifting_hype(market):
    start, end = 1.5 * market.rng.normal(size=(2, market.items))
    return np.linspace(start, end, STAGES + 1)


def _hyped_impressions(market, hype, decay):
    """Hyped items are shown more, and clicked more whoever sees them. Sponsored ones go on top."""
    sponsored = market.rng.permutation(market.items) < market.items // 5
    stages = []
    for stage in range(STAGES):
        u, i, position = _reranked(market, 3.0 * sponsored, 2, 10, candidates=hype[stage])
        click = market.happens(expit(market.taste[u, i] + hype[stage][i] - 1) / position**decay)
        time = stage + market.rng.random(len(u))
        stages.append(rows(u, i, position=position, click=click, timestamp=time))
    return pd.concat(stages, ignore_index=True)


def crowd_pleasers(seed):
    """Each item's hype stays as it is."""
    market = Market(seed)
    hype = np.tile(1.2 * market.rng.normal(size=market.items), (STAGES, 1))
    return market.story(_hyped_impressions(market, hype, decay=0))


def trends_worth_following(seed):
    """Hype drifts. The truth is taste, plus the next stage's hype for items of good quality."""
    market = Market(seed)
    hype, quality = _drifting_hype(market), market.rng.random(market.items)
    truth = market.taste + hype[STAGES] * (quality >= 0.5)
    return market.story(_hyped_impressions(market, hype, decay=0), truth, quality=quality)


def hyped_lists(seed):
    """Hype drifts, and low positions are seldom looked at."""
    market = Market(seed)
    return market.story(_hyped_impressions(market, _drifting_hype(market), decay=1))


def local_clicks(seed):
    """Clicks alone. Each user mostly meets the items of one topic, whatever their taste."""
    market = Market(seed, users=600, items=100, quality=0.0)
    topics = market.rng.dirichlet([0.2] * 3, size=market.items)
    home = market.rng.integers(3, size=market.users)
    met = 0.1 + 0.85 * topics.T[home]
    u, i = market.happens(met * expit(1.5 * market.taste - 1)).nonzero()
    return market.story(rows(u, i), **{f"topic_{n + 1}": topics[:, n] for n in range(3)})


def campaigns(seed):
    """Unlogged rules push one genre at each user, with a discount that wins clicks."""
    market = Market(seed)
    genre = market.rng.integers(4, size=market.items)
    pushed = market.rng.integers(4, size=(market.users, 1)) == genre
    u, i, _ = market.lists(2.0 * pushed, visits=16, length=5)
    click = market.happens(expit(market.taste[u, i] + 2.5 * pushed[u, i] - 1.5))
    log = rows(u, i, click=click, timestamp=market.rng.permutation(len(u)))
    return market.story(log, genre=np.array(list("abcd"))[genre])


def videos(seed, herding=0.0, tiring=0.0):
    """Viewers watch more of what has many likes, if `herding`, and less of what is long."""
    market = Market(seed, users=300, items=100)
    fame, length = market.rng.normal(size=(2, market.items))
    duration = np.round(40 * np.exp(0.7 * length), 1)
    follows = herding * market.rng.uniform(0.3, 1.7, market.users)
    u, i, _ = market.lists(0.0, visits=1, length=40)
    pull = market.taste[u, i] + follows[u] * fame[i] - tiring * length[i]
    watch = duration[i] * expit(0.6 * (pull + market.rng.normal(size=len(u))))
    likes = np.round(500 * np.exp(1.5 * fame))
    return market.story(rows(u, i, watch=watch), duration=duration, likes=likes)


def baited_clicks(seed):
    """Clicks alone. Satisfaction follows the content, and a loud cover wins clicks without it."""
    market = Market(seed, users=400, items=150, quality=0.0)
    cover = market.rng.normal(size=(market.items, 2))
    gullible = market.rng.uniform(0.5, 2, size=(market.users, 1))
    u, i = market.happens(expit(market.taste + gullible * cover[:, 0] - 2.5)).nonzero()
    cover, content = (pd.Series(each.tolist()).to_numpy() for each in (cover, market.traits))
    return market.story(rows(u, i), cover=cover, content=content)


def styled_cards(seed):
    """Sponsored items get top places and large cards, and half the users are easily swayed."""
    market = Market(seed)
    sponsored = market.rng.permutation(market.items) < market.items // 4
    large = market.happens(np.where(sponsored, 0.9, 0.15))
    past_ctr = expit(market.rng.normal(size=market.items) - 2)
    follows = market.happens(np.full((market.users, 1), 0.5))
    pull = market.taste + (1 + 2 * follows) * (large + 3 * (past_ctr - 0.15))
    u, i, position = _reranked(market, 0.2 * market.taste + 3 * sponsored, visits=16, length=10)
    click = market.happens(expit(pull[u, i] - 0.5) / position**0.7)
    log = rows(u, i, position=position, click=click)
    hidden = {"pull": pull, "follows": follows[:, 0] == 1}
    styles = np.where(large, "large", "small")
    return market.story(log, hidden=hidden, card_style=styles, past_ctr=past_ctr)


def unequal_groups(seed):
    """One group of items is a little better, and the ranker gives it most of the attention."""
    market = Market(seed, quality=0.2)
    major = np.arange(market.items) % 2 == 0
    market.taste += 0.6 * major
    u, i, position = market.lists(0.5 * market.taste + 0.5 * major, visits=16, length=10)
    click = market.happens(expit(market.taste[u, i] - 0.5) / np.log2(1 + position))
    log = rows(u, i, position=position, click=click)
    hidden = {"major": major, "merit": expit(market.taste - 0.5)}
    return market.story(log, hidden=hidden, item_group=np.where(major, "major", "minor"))


def thinned_lists(seed):
    """Sponsored lists, where the logger keeps every click but only some items' other rows."""
    story = sponsored_lists(seed, visits=30)
    rng, log = np.random.default_rng(seed), story.log
    rate = rng.choice([0.15, 1.0], size=log.item_id.max() + 1)
    log = log.assign(propensity=np.where(log.click, 1.0, rate[log.item_id]))
    return replace(story, log=log[rng.random(len(log)) < log.propensity])


def seasons(seed):
    """People shop mostly in one season, when its items sell well. Some items are easy to miss."""
    market = Market(seed, quality=0.0)
    in_season = market.rng.integers(2, size=market.items) == np.arange(2)[:, None]
    noticed = market.rng.uniform(0.15, 1, market.items)
    usual = market.rng.integers(2, size=market.users)
    u, i, _ = market.lists(0.0, visits=20, length=10)
    season = usual[u] ^ market.happens(np.full(len(u), 0.1))
    appeal = expit(market.taste + 3 * (in_season[:, None] - 0.5))
    click = market.happens(noticed[i] * appeal[season, u, i])
    log = rows(u, i, season=np.array(["summer", "winter"])[season], click=click)
    return market.story(log, appeal.mean(0))
