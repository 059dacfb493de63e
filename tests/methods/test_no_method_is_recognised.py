"""The model follows from a graph's edges, mechanisms and queries, and never from a name."""

import re
import tokenize
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import causalrec
from causalrec.resources import shipped_graphs

PAPERS = """autodebias club cvib decrs dib dice dmbr eib esmm exmf expomf fairco kdcrec kuaishou
macr mdi pal pda pfdr relmf sste clickbait youtube airbnb tencent""".split()


def table(seed, size):
    """Every column that a shipped graph binds."""
    rng = np.random.default_rng(seed)
    item, click = rng.integers(12, size=size), rng.integers(2, size=size)
    of_item = "cover content topic_1 topic_2 topic_3 past_ctr quality likes duration".split()
    binary = "coupon visited bought redeemed discount engagement rule_tier season".split()
    return pd.DataFrame(
        {
            "user_id": rng.integers(15, size=size),
            "item_id": item,
            "click": click,
            "conversion": click * rng.integers(2, size=size),
            "position": rng.integers(1, 4, size=size),
            "timestamp": rng.permutation(size),
            **{name: rng.uniform(0.1, 1, size) for name in ("watch", "propensity")},
            **{name: (1 + item * (n + 2) % 13) / 14 for n, name in enumerate(of_item)},
            **{name: [f"g{i % 3}" for i in item] for name in ("genre", "item_group", "card_style")},
            **{name: rng.integers(2, size=size) for name in binary},
        }
    )


LOG, RANDOM = table(0, 120), table(1, 30)


def renamed(graph):
    """No comments, and new names for the nodes that sort the other way round."""
    old = sorted(graph.resolved.nodes, reverse=True)
    new = {name: f"node_{place:02}" for place, name in enumerate(old)}
    text = re.sub(r"#.*", "", str(graph))
    return re.sub(r"\b\w+\b(?!\[)", lambda word: new.get(word[0], word[0]), text)


def scores(text, name):
    brief = re.sub(r"\b(steps|epochs|repeat) ?= ?\d+", r"\1=2", text)
    model = causalrec.parse(brief, name).fit(
        LOG, random=RANDOM, settings={"epochs": 2}, trials=1, progress=False
    )
    return model.predict(LOG).score.to_numpy()


@pytest.mark.parametrize("name", shipped_graphs())
def test_a_renamed_copy_trains_to_the_same_scores(name):
    graph = causalrec.load(name)
    original = scores(str(graph), f"{name}.cgraph")
    assert original.std() > 0
    assert scores(renamed(graph), "mine.cgraph") == pytest.approx(original, abs=1e-5)


def test_no_identifier_names_a_paper():
    words = {}
    for path in Path(causalrec.__file__).parent.rglob("*.py"):
        with tokenize.open(path) as file:
            tokens = tokenize.generate_tokens(file.readline)
            names = {path.stem, *(each.string for each in tokens if each.type == tokenize.NAME)}
        for name in names:
            parts = [*name.split("_"), *re.findall(r"[A-Z][a-z]+|[A-Z]+(?![a-z])", name)]
            words |= {part.lower(): f"{name} in {path.name}" for part in parts}
    assert "embedding" in words
    assert not [words[paper] for paper in PAPERS if paper in words]
