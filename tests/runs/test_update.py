"""An update learns new users and items, and forgets none of the earlier ones."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import causalrec
from causalrec import DataError
from causalrec.api.updating import update_model
from causalrec.cli import fitting
from causalrec.runs import checkpoints
from causalrec.train.update import Way

SAVED = Path(__file__).parent / "saved" / "format-1"
USERS, ITEMS = 240, 100
CLICKS = {"Y": "logged(U, I)"}
SHELVES = pd.DataFrame({"item_id": range(ITEMS), "shelf": [f"s{n % 7}" for n in range(ITEMS)]})


def planted():
    """Four tastes. Every seventh user and item is new, so the codes of the others all move."""
    random = np.random.default_rng(0)
    user, item = np.divmod(random.permutation(USERS * ITEMS), ITEMS)
    likes = user % 4 == item % 4
    rows = pd.DataFrame({"user_id": user, "item_id": item, "likes": likes})
    rows["click"] = (random.random(len(rows)) < np.where(likes, 0.8, 0.05)).astype(int)
    rows["position"] = random.integers(1, 4, len(rows))
    rows["is_new"] = (user % 7 == 0) | (item % 7 == 0)
    return rows[: len(rows) // 2], rows[len(rows) // 2 :]


LOG, TEST = planted()


def auc(likes, scores):
    return (scores.rank()[likes].mean() - (likes.sum() + 1) / 2) / (~likes).sum()


def quality(model):
    scored = model.predict(TEST)
    parts = {
        "old": ~TEST.is_new,
        "users": TEST.user_id % 7 == 0,
        "items": TEST.item_id % 7 == 0,
    }
    return {
        name: auc(TEST.likes[rows].to_numpy(), scored.score[rows.to_numpy()])
        for name, rows in parts.items()
    }


CASES = {
    "alternating": ("naive", CLICKS, {}),
    "stages": ("macr", None, {}),
    "lightgcn": ("macr", None, {"match": "lightgcn(U, I, unit=1)"}),
    "ease": ("popularity_ease", None, {}),
    "em": ("exmf", None, {}),
    "labels": ("naive", None, {}),
    "position": ("pal", None, {}),
    "features": ("naive", None, {}),
}


def log_of(case):
    return LOG if case in ("labels", "position", "features") else LOG[LOG.click == 1]


@cache
def earlier(case):
    graph, columns, settings = CASES[case]
    old = log_of(case).query("not is_new")
    join = SHELVES[SHELVES.item_id % 7 > 0] if case == "features" else ()
    settings = {"dim": 8} | settings
    return causalrec.load(graph).fit(old, join=join, columns=columns, settings=settings, trials=1)


def update(case, whole=False, model=None, **options):
    log = log_of(case) if whole else log_of(case).query("is_new")
    join = SHELVES if case == "features" else ()
    return update_model(model or earlier(case), log, join=join, **options)


@pytest.mark.parametrize(
    ("case", "way"),
    [
        *((case, Way.REBUILT) for case in ("alternating", "stages", "lightgcn", "ease", "em")),
        *((case, Way.FOLDED) for case in ("labels", "position", "features")),
        ("labels", Way.WHOLE),
    ],
)
def test_new_ids_are_learned_and_the_old_are_not_forgotten(case, way, tmp_path):
    earlier(case).save(tmp_path / "old")
    update(case, way is Way.WHOLE, causalrec.load_run(tmp_path / "old")).save(tmp_path / "new")
    model = causalrec.load_run(tmp_path / "new")
    before, after = quality(earlier(case)), quality(model)
    (done,) = model.record["updates"]
    assert (done["way"], done["users"], done["items"]) == (way, 35, 15)
    assert max(before["users"], before["items"]) < 0.6
    assert min(after["users"], after["items"]) > before["old"] - 0.04 > 0.8
    assert after["old"] > before["old"] - 0.01
    assert model.graph_text == earlier(case).graph_text
    assert model.recommend(10).merge(log_of(case)).empty
    counts = log_of(case).item_id.value_counts().sort_index()
    assert model.fit.item_counts[1:].tolist() == counts.tolist()
    if case != "ease":  # which is solved in one
        assert done["rounds"] <= len(model.record["rounds"]) / 2


@pytest.mark.parametrize("case", ["position", "features"])
def test_without_the_earlier_rows_no_earlier_score_moves(case):
    old = TEST[~TEST.is_new]
    scores = earlier(case).predict(old).score
    model = update_model(
        earlier(case),
        pd.concat([LOG.query("is_new and position > 1"), old[:9]]),
        join=SHELVES.replace("s0", "a new shelf") if case == "features" else (),
    )
    np.testing.assert_allclose(model.predict(old).score, scores, atol=1e-6)
    assert earlier(case).predict(old).score.equals(scores)
    assert any("9 rows" in note.message and "as seen" in note.message for note in model.notes)


def test_rebuilt_rows_give_the_popularity_and_history_of_the_whole_log(tmp_path):
    graph = causalrec.parse("""
        user U from user_id; item I from item_id; outcome Y from logged(U, I)
        observed Z from popularity(I); observed D from history(U)
        U, I, Z, D -> Y
        Y ~ ranking(dot(U, I) + dot(D, I) + 0.1 * log(Z))
        serve E[score(Y) | U, I, Z, D]
        train { dim = 4; epochs = 2 }
    """)
    log = log_of("ease")
    log = pd.concat([log, log[:300]])
    graph.fit(log.query("not is_new"), trials=1).save(tmp_path / "run")
    model = causalrec.load_run(tmp_path / "run")
    new = log.query("is_new").astype({"user_id": str})
    for rows in (new[:400], new[400:]):
        model = update_model(model, rows)
    codes = torch.arange(1, ITEMS + 1)
    ours, whole = (m.fit.encoder.pairs(codes, codes) for m in (model, graph.fit(log, trials=1)))
    torch.testing.assert_close((ours["Z"], *ours["D"]), (whole["Z"], *whole["D"]))


@pytest.mark.parametrize(
    ("run", "message"),
    [
        ("history", r"compute history\(U, genre\) again, and a run keeps .* not their genre"),
        ("stages", r"compute popularity\(I.* not their timestamp"),
        ("pyro", "compute its posterior"),
        ("features", "fitted with 2 joined tables, not 0"),
        ("effect", "does not have both"),
    ],
)
def test_what_cannot_be_right_is_refused_by_name(run, message):
    rows = pd.read_csv(SAVED / run / "scores.csv")
    with pytest.raises(DataError, match=message):
        update_model(causalrec.load_run(SAVED / run), rows)


def test_a_layer_that_holds_the_log_is_not_given_the_new_rows_alone():
    graph = causalrec.parse(f"{causalrec.load('naive')}\nY ~ bernoulli(logit=lightgcn(U, I))")
    model = graph.fit(LOG.query("not is_new")[:500], trials=1, settings={"epochs": 2})
    with pytest.raises(DataError, match="needs its earlier rows to learn y_lightgcn"):
        update_model(model, LOG.query("is_new"))


def test_an_interrupted_update_resumes(tmp_path, monkeypatch):
    write = checkpoints.Checkpoints._write

    def interrupted(*arguments):
        write(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(checkpoints, "SHORTEST_WAIT", 0)
        patch.setattr(checkpoints.Checkpoints, "_write", interrupted)
        update("labels", checkpoints=tmp_path)
    resumed = update("labels", checkpoints=tmp_path, resume=True)
    assert resumed.predict(TEST).equals(update("labels").predict(TEST))


def test_the_command_replaces_its_run_only_when_asked(tmp_path, capsys):
    run, log = tmp_path / "run", str(tmp_path / "new.csv")
    earlier("ease").save(run)
    log_of("ease").query("is_new").to_csv(log, index=False)
    with pytest.raises(DataError, match="already holds a run"):
        fitting.update(run, log, run)
    fitting.update(run, log, run, overwrite=True, as_json=True)
    assert json.loads(capsys.readouterr().out)["updates"][0]["users"] == 35
    assert quality(causalrec.load_run(run)) == pytest.approx(quality(update("ease")))
